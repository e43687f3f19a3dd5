// Raids by swarms: their pages, the evidence, and what the challenges have done.

import { button, change } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { count, counted, moment, percent, rate, untrusted } from './format.js';
import { card, heading, nothing, notice, table } from './parts.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @template Row @typedef {import('./parts.js').Column<Row>} Column */

const LEVELS = {
  ration: 'Programs share a small allowance of these pages. Browsers are not challenged.',
  check: 'Newcomers to these pages get a quick check that needs no JavaScript.',
  proof: 'Newcomers to these pages get a proof of work.',
  queue: 'Newcomers to these pages get a proof of work, and then queue. Known visitors go first.',
};
/** @type {[Schemas['ProtectSwitch'], string][]} */
const SWITCH = [[null, 'As each edge is set'], ['off', 'Off'], ['auto', 'During raids'], ['always', 'Always']];
const OTHER_GROUPS = 20;

/** @returns {Promise<import('./route.js').View>} */
export async function protection() {
  const [it, current] = await Promise.all([get('/v1/protection'), get('/v1/rules')]);
  const choices = () => SWITCH.map(([mode, text]) => button(text, () => change({ protect: mode }), { 'aria-pressed': String(current.protect === mode) }));
  const rules = () => table(it.rules, (rule) => rule.name, [{ title: 'Rule', kind: 'wide', cell: (rule) => untrusted(rule.name) }, ...OUTCOME_COLUMNS], 'No rule has set one in the last hour.');
  const others = () => table(it.groups.filter((group) => !group.raided).slice(0, OTHER_GROUPS), groupKey, [
    PAGES_COLUMN,
    { title: 'Kind', cell: (group) => (group.throttled ? h('span.badge', {}, 'overloading') : group.spared ? 'spared' : 'pages') },
    ...EVIDENCE_COLUMNS,
    { title: 'Origin now', kind: 'number', cell: (group) => load(group.origin_now) },
  ], 'None in the last minute.');
  const draw = () => [
    heading('Protection', h('span.buttons.switch', { role: 'group', 'aria-label': 'Challenge newcomers' }, choices())),
    h('p.muted', {}, modes(it.edges), current.observe_only && ' Nobody is challenged while observe-only is on.'),
    notice(it.passes_are_shared ? null : 'The edges do not honour each other\'s passes. Give them all the same WHORL_CHALLENGE_SECRET.'),
    raidBanners(it),
    it.raids.length ? it.raids.map(raidCard) : card('Raids', null, nothing('There is no raid.')),
    card('Challenges by rules', 'The load is that of the whole origin', rules()),
    card('Other pages', 'The busiest groups of the last minute', others()),
  ];
  return { title: 'Protection', draw, ofFilter: 'The edges count these figures, so the filter has no bearing on them.' };
}

/** One for each raid that is on. @param {Schemas['Protection']} protection */
export function raidBanners({ raids, edges }) {
  const banners = raids.filter((raid) => !raid.ended).map((raid) => {
    const what = raidInWords(raid);
    if (raid.enforced) return h('p.banner.good', {}, what, LEVELS[raid.level]);
    if (edges.every((edge) => edge.mode !== 'off')) return h('p.banner.danger', {}, what, 'This is a dry run, so nobody is challenged.');
    return h('p.banner.danger', {}, what, button('Protect the site', () => change({ protect: 'auto', why: `a raid on ${raid.host}` }), { class: 'primary' }));
  });
  return banners.length > 0 && h('div.stack.raids', {}, banners);
}

/** @param {Schemas['Raid']} raid @returns {import('./dom.js').Child} */
export function raidInWords({ host, pages: [page], reason }) {
  return [h('a', { href: to('protection') }, 'A raid'), ' on ', hostName(host), page && [' ', h('code', {}, untrusted(page.shape))], `: ${reason}. `];
}

/** @param {Schemas['Protection']['edges']} edges */
function modes(edges) {
  if (!edges.length) return 'No edge or sidecar reports to this hub. Only they see raids; for a log, run whorl score LOG --protect.';
  const words = { off: 'only reporting raids', auto: 'challenging during raids', always: 'challenging always' };
  const parts = Object.entries(words).map(([mode, text]) => /** @type {const} */ ([edges.filter((edge) => edge.mode === mode).length, text]));
  return `${parts.filter(([number]) => number).map(([number, text]) => `${counted(number, 'edge')} ${text}`).join(', ')}.`;
}

/** @param {Schemas['Raid']} raid */
function raidCard(raid) {
  const when = raid.ended ? `${moment(raid.since)} to ${moment(raid.ended)}` : `Since ${moment(raid.since)}`;
  const { set, passed, rationed, queued } = raid.challenges;
  const figures = [
    [raid.ended ? 'over' : raid.enforced ? raid.level : 'off', raid.enforced || raid.ended ? 'the level' : `protection; its level would be ${raid.level}`],
    [count(set - Math.min(set, passed) + rationed + queued), 'requests kept from the origin'],
    [count(passed), `of ${counted(set, 'challenge')} passed`],
    [rate(raid.origin_now.requests_per_second), `requests a second reach the origin, from ${rate(raid.origin_before?.requests_per_second ?? 0)}`],
  ];
  const caveat = 'With protection off there is no beacon, so visitors who get their assets from a CDN look the same.';
  return card(`Raid on ${raid.host === '*' ? 'several hosts' : raid.host}`, when,
    h('div.figures', {}, figures.map(([figure, label]) => h('div.card', {}, h('strong', {}, figure), h('span.muted', {}, label)))),
    !raid.enforced && !raid.ended && raid.cause === 'strays' && nothing(caveat),
    table(raid.pages, groupKey, [PAGES_COLUMN, ...EVIDENCE_COLUMNS, ...OUTCOME_COLUMNS], 'None yet.'));
}

/** @param {Schemas['PageGroup']} group */
function groupKey({ host, shape }) {
  return [host, shape];
}

/** @param {string} host */
function hostName(host) {
  return host === '*' ? 'several hosts' : untrusted(host);
}

/** @param {Schemas['OriginLoad'] | null} it */
function load(it) {
  if (!it) return '–';
  const details = [it.mean_ms !== null && `${count(it.mean_ms)} ms`, it.error_ratio && `${percent(it.error_ratio)} errors`];
  return [`${rate(it.requests_per_second)}/s`, ...details].filter(Boolean).join(', ');
}

/** @type {Column<Schemas['PageGroup']>} */
const PAGES_COLUMN = { title: 'Pages', cell: (group) => [h('code', {}, untrusted(group.shape)), h('div.muted', {}, hostName(group.host))] };

/** @type {Column<Schemas['PageGroup']>[]} */
const EVIDENCE_COLUMNS = [
  { title: 'Newcomers', hint: 'Their page views in the last minute', kind: 'number', cell: ({ evidence }) => count(evidence.newcomers) },
  { title: 'Followed through', hint: 'Fetched the beacon or an asset, as browsers do', kind: 'number', cell: ({ evidence }) => percent(evidence.follow_ratio) },
  { title: 'Programs', hint: 'Their requests for different pages in the last minute', kind: 'number', cell: ({ evidence }) => count(evidence.tool_pages) },
];

/** @type {Column<Pick<Schemas['PageGroup'], 'challenges' | 'origin_before' | 'origin_now'>>[]} */
const OUTCOME_COLUMNS = [
  { title: 'Challenges', kind: 'number', cell: ({ challenges }) => count(challenges.set) },
  { title: 'Passed', kind: 'number', cell: ({ challenges }) => count(challenges.passed) },
  { title: 'Abandoned', kind: 'number', cell: ({ challenges }) => count(challenges.abandoned) },
  { title: 'To pass', hint: 'On average', kind: 'number', cell: ({ challenges: { mean_seconds_to_pass: seconds } }) => (seconds === null ? '–' : `${rate(seconds)} s`) },
  { title: 'Origin before', kind: 'number', cell: (row) => load(row.origin_before) },
  { title: 'Origin now', kind: 'number', cell: (row) => load(row.origin_now) },
];
