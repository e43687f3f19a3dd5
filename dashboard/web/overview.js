import { originCard, stoppedCard, whoCard } from './answers.js';
import { get } from './api.js';
import { comparison, fingerprintRises } from './changes.js';
import { chartWidth, trafficCard } from './chart.js';
import { h } from './dom.js';
import { count, counted, duration, untrusted } from './format.js';
import { nextCard } from './next.js';
import { card, heading, notice, ranges, signalsTable, table } from './parts.js';
import { raidBanners } from './protection.js';
import { refusalList } from './refusals.js';
import { filterIn, to } from './route.js';

/** @typedef {import('./api.js').Schemas['Hub']} Hub */

const EDGES = 12;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function overview({ query, hub, control }) {
  const filter = filterIn(query);
  const chart = { ...filter, range: query.range, width: chartWidth() };
  const [answers, traffic, changes, busiest, blocks, protection] = await Promise.all([
    get('overview', chart),
    get('traffic', chart),
    get('changes', filter),
    get('fingerprints', { ...filter, limit: 5 }),
    get('requests', { ...filter, action: 'block', limit: 3 }),
    get('/v1/protection'),
  ]);
  const isIdle = !hub.fingerprints && !hub.agents;
  const draw = () => [
    heading('Overview', ranges(answers.range)),
    notice(answers.notice),
    isIdle ? howToSend() : nextCard({ overview: answers, changes, protection, control }),
    raidBanners({ ...protection, raids: protection.raids.filter((raid) => raid.enforced) }),
    skippedNotice(hub),
    (!isIdle || traffic.requests > 0) && [
      whoCard(answers),
      h('p.banner.info', { hidden: hub.fingerprints > 0 || !hub.agents },
        'No request has had a JA4, so clients are grouped by their agents. A JA4 would tell a script from the browser that it claims to be: see docs/recipes.md.'),
      h('div.pair', {}, stoppedCard(answers), originCard(answers)),
      blocks.total > 0 && card('Latest blocks', h('a', { href: to('refusals') }, 'All refusals'), refusalList(blocks.rows, hub, query)),
      trafficCard(traffic),
      card('Rising now', [comparison(changes), ' ', h('a', { href: to('changes') }, 'All changes')],
        changes.recent_minutes > 0 && fingerprintRises(changes.fingerprints.slice(0, 5), 'No fingerprint is rising.')),
      card('Busiest', h('a', { href: to('fingerprints') }, `All ${clients(hub)}`), signalsTable(busiest.rows, 'None in the last hour.')),
    ],
    h('div.pair', {}, edges(hub), skipped(hub)),
  ];
  return { title: 'Overview', draw };
}

/** @param {Hub} hub */
function clients({ fingerprints, agents }) {
  return [fingerprints && counted(fingerprints, 'fingerprint'), agents && counted(agents, 'agent')].filter(Boolean).join(' and ');
}

/** @param {Hub} hub */
function skippedNotice(hub) {
  const total = hub.skipped.reduce((sum, it) => sum + it.count, 0);
  return total > 0 && h('p.banner.info', {}, `These figures lack ${counted(total, 'record')} that could not be counted in the last hour. The reasons are at the end of this page.`);
}

function howToSend() {
  const hub = new URL('.', location.href).href.replace(/\/$/, '');
  const event = '{"ja4":"t13d1516h2_8daaf6152771_e5627efa2ab1","ip":"192.0.2.1","path":"/hello"}';
  const ways = [
    ['Follow an access log:', `whorl ship /var/log/nginx/access.log --follow --to ${hub}`],
    ['Or send one event:', `curl ${hub}/v1/events -d '${event}'`],
    ['Or look around on simulated traffic, in a hub of its own:', 'whorl up --demo --listen 127.0.0.1:8090'],
  ];
  return card('No events in the last hour', null, ways.map(([how, command]) => [h('p', {}, how), h('pre', {}, command)]));
}

/** @param {Hub} hub */
function edges(hub) {
  const quietest = hub.edges.toSorted((a, b) => Math.floor(b.heard_seconds_ago / 60) - Math.floor(a.heard_seconds_ago / 60));
  const rows = table(quietest.slice(0, EDGES), (edge) => edge.name, [
    { title: 'Edge', kind: 'wide', cell: (edge) => (edge.name ? untrusted(edge.name) : h('i.muted', {}, 'unnamed')) },
    { title: 'Last heard', kind: 'number', cell: (edge) => `${duration(edge.heard_seconds_ago)} ago` },
    { title: 'Newest event', kind: 'number', cell: (edge) => `${duration(edge.newest_event_seconds_ago)} ago` },
  ], 'None in the last hour.');
  return card('Edges', hub.edges.length > EDGES && `The ${EDGES} quietest of ${count(hub.edges.length)}`, rows);
}

/** @param {Hub} hub */
function skipped(hub) {
  const rows = table(hub.skipped, (it) => it.reason, [
    { title: 'Reason', cell: (it) => [h('code', {}, it.reason), h('div.muted.wrap', {}, it.meaning)] },
    { title: 'Records', kind: 'number', cell: (it) => count(it.count) },
  ], 'Neither the hub nor whorl ship skipped any in the last hour.');
  return card('Skipped records', null, rows);
}
