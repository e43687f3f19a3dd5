import { button, change, correct } from './act.js';
import { get } from './api.js';
import { author } from './caller.js';
import { h } from './dom.js';
import { estimate, percent, roughShare, untrusted } from './format.js';
import { card, fingerprintLink, heading, nothing, pager, searchLink, table } from './parts.js';
import { filterIn, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const CORRECTIONS = 100;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function verdicts({ query }) {
  const [it, current, protection] = await Promise.all([get('verdicts', { ...filterIn(query), offset: query.offset }), get('/v1/rules'), get('/v1/protection')]);
  const bands = () => it.scores.map(({ from, to, requests }) =>
    h('li', { style: { '--share': requests / it.requests } },
      h('span', {}, from === 1 ? '1 ' : `${from}–${to} `, h('span.muted', {}, from === 1 ? 'automated' : to < 30 ? 'likely automated' : to < 60 ? 'not clear' : 'likely human')),
      h('span.number', {}, requests ? estimate(requests) : '–'),
      h('span.number.muted', {}, roughShare(requests / it.requests))));
  const actions = () => table(it.actions, (row) => [row.rule, row.action, row.withheld], [
    { title: 'Rule', kind: 'wide', cell: (row) => untrusted(row.rule) },
    { title: 'Action', cell: (row) => (row.withheld ? `would ${row.action}` : row.action) },
    { title: 'Requests', kind: 'number', cell: (row) => estimate(row.requests) },
    { title: 'Were they people?', kind: 'number', cell: (row) => peopleAmong(row, protection) },
  ], 'No rule decided a request in the last hour.');
  const corrections = () => table(it.corrections, (row) => row.subject, [
    { title: 'Subject', kind: 'wide', cell: (row) => searchLink(row.subject) },
    { title: 'Is', cell: (row) => (row.label === 'bot' ? 'a missed bot' : 'really a person') },
    { title: 'Who', cell: author },
    { title: 'Change', cell: (row) => button('Take back', () => correct(row.subject, null)) },
  ], 'None. Mark a fingerprint on its page, or a request among a search\'s samples.');
  const byHub = it.requests - it.from_edges > 0.5 && ` ${roughShare(1 - it.from_edges / it.requests)} came from logs, and were scored by the hub.`;
  const page = { offset: Number(query.offset ?? 0), shown: it.corrections.length, total: it.correction_total, size: CORRECTIONS };
  const draw = () => [
    heading('Verdicts'),
    h('p.muted', {}, `${estimate(it.requests)} requests in the last hour, estimated from samples.`, byHub),
    h('div.pair', {},
      card('Bot scores', null, it.requests ? h('ol.bars', {}, bands()) : nothing('No requests.')),
      card('Actions by rule', it.solved_challenge > 0 && `${estimate(it.solved_challenge)} requests had passed a challenge`, actions())),
    modelsCard(it.shadows, current),
    card('Corrections', 'For scripts/train --hub', corrections(), page.total > 0 && pager(page)),
  ];
  return { title: 'Verdicts', draw };
}

/**
 * A swarm has a person's score, so for a challenge only its outcome tells.
 * @param {Schemas['Verdicts']['actions'][number]} row @param {Schemas['Protection']} protection
 */
function peopleAmong(row, { rules, raids }) {
  const isProtection = row.rule === 'protection';
  if (row.action !== 'challenge' && !isProtection) return `${roughShare(row.human / row.requests)} scored 30 or more`;
  const sources = row.action !== 'challenge' || row.withheld ? [] : isProtection ? raids : rules.filter((it) => it.name === row.rule);
  const sum = (/** @type {'set' | 'passed'} */ name) => sources.reduce((total, it) => total + it.challenges[name], 0);
  return sum('set') ? h('a', { href: to('protection') }, `${percent(Math.min(1, sum('passed') / sum('set')))} passed`) : 'not known';
}

/** @param {Schemas['Verdicts']['shadows']} shadows @param {Schemas['Version']} current */
function modelsCard(shadows, { model, shadow_model: candidate }) {
  const waiting = candidate && !shadows.some((it) => it.name === candidate) ? [{ name: candidate, scored: 0, stricter: 0, milder: 0, examples: [] }] : [];
  const share = (/** @type {number} */ part, /** @type {number} */ whole) => (whole ? `${estimate(part)} (${roughShare(part / whole)})` : '–');
  const rows = table([...waiting, ...shadows], (it) => it.name, [
    { title: 'Shadow', cell: (it) => untrusted(it.name) },
    { title: 'Scored', kind: 'number', cell: (it) => (it.scored ? estimate(it.scored) : 'nothing yet') },
    { title: 'Stricter', hint: 'Only it scored under 30', kind: 'number', cell: (it) => share(it.stricter, it.scored) },
    { title: 'Milder', hint: 'Only the live model scored under 30', kind: 'number', cell: (it) => share(it.milder, it.scored) },
    {
      title: 'Change',
      cell: (it) => it.name === candidate && h('span.buttons', {},
        button('Make it live', () => change({ model: candidate, shadow_model: null }), { disabled: !it.scored }),
        button('Drop it', () => change({ shadow_model: null }))),
    },
  ], 'No shadow model runs. The command whorl model push starts one.');
  const examples = shadows.flatMap(({ name, examples }) => examples.map((it) => ({ name, ...it })));
  return card('Models', `Live: ${model ?? 'the starter model'}, unless an edge has its own`, rows, examples.length > 0 && table(examples, (it) => it, [
    { title: 'Differs on', cell: (it) => fingerprintLink(it.ja4) },
    { title: 'Address', cell: (it) => it.ip && searchLink(it.ip) },
    { title: 'Path', kind: 'wide', cell: (it) => it.path && untrusted(it.path) },
    { title: 'Live', kind: 'number', cell: (it) => String(it.live) },
    { title: 'Shadow', kind: 'number', cell: (it) => [`${it.shadow} `, h('span.muted', {}, untrusted(it.name))] },
  ], ''));
}
