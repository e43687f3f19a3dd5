import { get } from './api.js';
import { comparison, fingerprintRises } from './changes.js';
import { fetchTraffic, trafficCard } from './chart.js';
import { h } from './dom.js';
import { count, counted, duration, untrusted } from './format.js';
import { card, heading, notice, ranges, signalsTable, table } from './parts.js';
import { raidBanners } from './protection.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas['Hub']} Hub */

const EDGES = 12;

/** @param {import('./route.js').Route} route @param {Hub} hub @returns {Promise<import('./route.js').View>} */
export async function overview({ query }, hub) {
  const [traffic, changes, busiest, protection] = await Promise.all([
    fetchTraffic(query.range), get('changes'), get('fingerprints', { limit: 5 }), get('/v1/protection'),
  ]);
  const top = [heading('Overview', ranges(hub, traffic.range)), notice(traffic.notice), raidBanners(protection)];
  if (!hub.fingerprints && !hub.agents && !traffic.requests) return { title: 'Overview', content: [top, howToSend(), skipped(hub)] };

  const newest = Math.min(...hub.edges.map((edge) => edge.newest_event_seconds_ago));
  const figures = [
    [count(traffic.last_minute), 'requests in the last whole minute'],
    clients(hub),
    [hub.edges.length ? duration(newest) : '–', `since the newest event; signals are ${duration(hub.age_seconds)} old`],
    [count(hub.skipped.reduce((sum, it) => sum + it.count, 0)), 'records skipped in the last hour'],
  ];
  const rising = changes.recent_minutes ? fingerprintRises(changes.fingerprints.slice(0, 5), 'No fingerprint is rising.') : null;
  return {
    title: 'Overview',
    content: [
      top,
      h('div.figures', {}, figures.map(([figure, label]) => h('div.card', {}, h('strong', {}, figure), h('span.muted', {}, label)))),
      h('p.banner.info', { hidden: hub.fingerprints > 0 || !hub.agents },
        'No request has had a JA4, so clients are grouped by their agents. A JA4 would tell a script from the browser that it claims to be: see docs/recipes.md.'),
      trafficCard(traffic),
      card('Rising now', [comparison(changes), ' ', h('a', { href: to('changes') }, 'All changes')], rising),
      card('Busiest', h('a', { href: to('fingerprints') }, 'All fingerprints'), signalsTable(busiest.rows, 'None in the last hour.')),
      h('div.pair', {}, edges(hub), skipped(hub)),
    ],
  };
}

/** @param {Hub} hub */
function clients({ fingerprints, agents }) {
  if (!fingerprints && agents) return [count(agents), 'agents in the last hour'];
  return [count(fingerprints), `fingerprints in the last hour${agents ? `, and ${counted(agents, 'agent')} with none` : ''}`];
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
  const rows = table(quietest.slice(0, EDGES), [
    { title: 'Edge', kind: 'wide', cell: (edge) => (edge.name ? untrusted(edge.name) : h('i.muted', {}, 'unnamed')) },
    { title: 'Last heard', kind: 'number', cell: (edge) => `${duration(edge.heard_seconds_ago)} ago` },
    { title: 'Newest event', kind: 'number', cell: (edge) => `${duration(edge.newest_event_seconds_ago)} ago` },
  ], 'None in the last hour.');
  return card('Edges', hub.edges.length > EDGES && `The ${EDGES} quietest of ${count(hub.edges.length)}`, rows);
}

/** @param {Hub} hub */
function skipped(hub) {
  const rows = table(hub.skipped, [
    { title: 'Reason', cell: (it) => [h('code', {}, it.reason), h('div.muted.wrap', {}, it.meaning)] },
    { title: 'Records', kind: 'number', cell: (it) => count(it.count) },
  ], 'The hub skipped nothing in the last hour. A shipper logs what it skips itself.');
  return card('Skipped records', null, rows);
}
