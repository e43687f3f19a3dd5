import { correctionButtons } from './act.js';
import { get } from './api.js';
import { chartWidth, trafficCard } from './chart.js';
import { clientOf, isStandIn } from './clients.js';
import { h } from './dom.js';
import { count, counted, estimate, RANGES, roughShare, untrusted } from './format.js';
import { card, clientName, heading, networkOwner, nothing, notice, ranges, searchLink, signalsTable, table } from './parts.js';
import { to } from './route.js';
import { adviceCard, ruleCard } from './rule.js';
import { NAMES, SIGNALS, value } from './signals.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const TOPS = ['agents', 'paths', 'networks', 'countries', 'addresses', 'hosts', 'statuses'];

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function fingerprint({ path, query, hub }) {
  const ja4 = path.split('/')[1];
  const [it, traffic] = await Promise.all([
    get(`fingerprints/${encodeURIComponent(ja4)}`, { range: query.range, action: query.action, path: query.path }),
    get('traffic', { range: query.range, ja4, width: chartWidth() }),
  ]);
  const all = () => h('a', { href: to('fingerprints', { q: it.ja4.split('_')[1] }) }, `All ${count(it.sibling_total)}`);
  const hasJa4 = !isStandIn(it.ja4);
  const siblings = hasJa4
    ? 'The same ciphers. One program makes several JA4s: by resuming, for WebSockets, without SNI. '
    : 'The same agent, with its headers in another order. A rule on the agent hits these too. ';
  const client = clientOf(it.ja4);
  const detail = () => (hasJa4 ? h('span.ja4', {}, it.ja4) : client?.agent && untrusted(client.agent));
  const draw = () => [
    heading([clientName(it.ja4), ' ', h('small', {}, detail())], hasJa4 && correctionButtons(it.ja4), hub.has_clickhouse && ranges(it.range)),
    notice(it.notice ?? traffic.notice),
    notice(it.signals?.partial ? 'Partial: it came in after the hub had shed fingerprints, so its counts may be too low.' : null),
    it.advice
      ? h('div.pair.lead', {}, adviceCard(it.advice, !it.rule), it.rule && ruleCard(it.rule, it.advice, query.for))
      : h('p.banner', {}, 'It was not seen in the last hour, so it has no signals.'),
    trafficCard(traffic),
    h('div.pair', {}, signalsCard(it, hasJa4 ? counted(hub.fingerprints, 'fingerprint') : counted(hub.agents, 'agent')), hasJa4 ? handshakeCard(it) : withoutJa4Card(it)),
    h('p.muted', {}, `The next lists are estimates, from ${counted(it.samples, 'sample')} of the last ${RANGES[it.range]}.`),
    h('div.pair', {}, TOPS.map((name) => topCard(name, it))),
    card('Siblings', [siblings, it.sibling_total > it.siblings.length && all()], signalsTable(it.siblings, 'It had none in the last hour.')),
  ];
  return { title: client?.name ?? it.ja4, draw, ofFilter: 'This view shows all of the fingerprint\'s requests, since a rule would hit them all.' };
}

/** @param {Schemas['Fingerprint']} it @param {string} peers */
function signalsCard({ signals, places }, peers) {
  /** @param {import('./signals.js').Name} name */
  const place = (name) => {
    const rank = signals?.[/** @type {import('./signals.js').Name} */ (name.replace('_1h', '_rank_1h'))];
    return name in places ? [rank ? `#${count(rank)} · ` : '', places[name] ? `above ${Math.floor(places[name] * 1000) / 10}%` : 'lowest'] : '–';
  };
  const rows = table(signals ? NAMES.filter((name) => !/rank|quantile/.test(name)) : [], (name) => name, [
    { title: 'Signal', cell: (name) => [h('span', { title: name }, SIGNALS[name][0]), h('div.muted.wrap', {}, SIGNALS[name][1])] },
    { title: 'Value', kind: 'number', cell: (name) => h('strong', {}, value(signals, name)) },
    { title: 'Place', kind: 'number', hint: 'Its rank, and the share of fingerprints with a smaller value', cell: place },
  ], 'None.');
  return card('Signals', `Among ${peers} in the last hour`, rows);
}

/** @param {Schemas['Fingerprint']} it */
function handshakeCard({ pieces }) {
  return card('Handshake', null, table(pieces, (piece) => piece.meaning, [
    { title: 'Part', cell: (piece) => h('code', {}, piece.text) },
    { title: 'Meaning', cell: (piece) => h('div.wrap', {}, piece.meaning) },
  ], ''));
}

/** @param {Schemas['Fingerprint']} it */
function withoutJa4Card({ header_order: order }) {
  return card('No JA4', null,
    h('p', {}, 'These requests came with no TLS fingerprint, so they are grouped by their agent. Anyone can send any agent.'),
    order.length > 0 && h('p', {}, 'They also share the order of these headers: ', h('code', {}, order.join(', ')), '.'),
    h('p', {}, 'A JA4 would tell a script from the browser that it claims to be. docs/recipes.md says how to get one.'));
}

/** @param {string} name @param {Schemas['Fingerprint']} it */
function topCard(name, { top, networks, requests }) {
  const bars = (name === 'networks' ? networks : top[name]).map((part, index) =>
    h('li', { key: part.value, style: { '--share': part.requests / requests } },
      h('span', {}, ['statuses', 'countries'].includes(name) ? untrusted(part.value) : searchLink(part.value), name === 'networks' && networkOwner(networks[index])),
      h('span.number', { title: counted(part.samples, 'sample') }, estimate(part.requests)),
      h('span.number.muted', {}, roughShare(part.requests / requests))));
  return card(`Top ${name}`, 'Estimated', bars.length ? h(`ol.bars.${name}`, {}, bars) : nothing('Not known.'));
}
