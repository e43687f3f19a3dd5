import { correctionButtons } from './act.js';
import { get } from './api.js';
import { fetchTraffic, trafficCard } from './chart.js';
import { h } from './dom.js';
import { count, counted, estimate, percent, RANGES } from './format.js';
import { card, heading, nothing, notice, ranges, searchLink, signalsTable, table } from './parts.js';
import { to } from './route.js';
import { adviceCard, ruleCard } from './rule.js';
import { NAMES, SIGNALS, value } from './signals.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const TOPS = ['agents', 'paths', 'networks', 'addresses', 'hosts', 'statuses'];

/** @param {import('./route.js').Route} route @param {Schemas['Hub']} hub @returns {Promise<import('./route.js').View>} */
export async function fingerprint({ path, query }, hub) {
  const ja4 = path.split('/')[1];
  const [it, traffic] = await Promise.all([
    get(`fingerprints/${encodeURIComponent(ja4)}`, { range: query.range, action: query.action, path: query.path }),
    fetchTraffic(query.range, ja4),
  ]);
  const all = h('a', { href: to('fingerprints', { q: it.ja4.split('_')[1] }) }, `All ${count(it.sibling_total)}`);
  return {
    title: it.ja4,
    content: [
      heading(h('span.ja4', {}, it.ja4), correctionButtons(it.ja4), ranges(hub, it.range)),
      notice(it.notice ?? traffic.notice),
      notice(it.signals?.partial ? 'Partial: it came in after the hub had shed fingerprints, so its counts may be too low.' : null),
      it.advice && it.rule
        ? h('div.pair.lead', {}, adviceCard(it.advice), ruleCard(it.rule, it.advice, query.for))
        : h('p.banner', {}, 'It was not seen in the last hour, so it has no signals.'),
      trafficCard(traffic),
      h('div.pair', {}, signalsCard(it, hub), handshakeCard(it)),
      h('p.muted', {}, `The next six are estimates, from ${counted(it.samples, 'sample')} of the last ${RANGES[it.range]}.`),
      h('div.pair', {}, TOPS.map((name) => topCard(name, it))),
      card('Siblings', ['The same ciphers. One program makes several JA4s: by resuming, for WebSockets, without SNI. ', it.sibling_total > it.siblings.length && all],
        signalsTable(it.siblings, 'No other fingerprint had these ciphers in the last hour.')),
    ],
  };
}

/** @param {Schemas['Fingerprint']} it @param {Schemas['Hub']} hub */
function signalsCard({ signals, places }, hub) {
  /** @param {import('./signals.js').Name} name */
  const place = (name) => {
    const rank = signals?.[/** @type {import('./signals.js').Name} */ (name.replace('_1h', '_rank_1h'))];
    return name in places ? [rank ? `#${count(rank)} · ` : '', places[name] ? `above ${Math.floor(places[name] * 1000) / 10}%` : 'lowest'] : '–';
  };
  const rows = table(signals ? NAMES.filter((name) => !/rank|quantile/.test(name)) : [], [
    { title: 'Signal', cell: (name) => [h('span', { title: name }, SIGNALS[name][0]), h('div.muted.wrap', {}, SIGNALS[name][1])] },
    { title: 'Value', kind: 'number', cell: (name) => h('strong', {}, value(signals, name)) },
    { title: 'Place', kind: 'number', hint: 'Its rank, and the share of fingerprints with a smaller value', cell: place },
  ], 'None.');
  return card('Signals', `Among ${counted(hub.fingerprints, 'fingerprint')} in the last hour`, rows);
}

/** @param {Schemas['Fingerprint']} it */
function handshakeCard({ pieces }) {
  return card('Handshake', null, table(pieces, [
    { title: 'Part', cell: (piece) => h('code', {}, piece.text) },
    { title: 'Meaning', cell: (piece) => h('div.wrap', {}, piece.meaning) },
  ], ''));
}

/** @param {string} name @param {Schemas['Fingerprint']} it */
function topCard(name, { top, requests, range }) {
  const bars = top[name].map((part) =>
    h('li', { '--share': part.requests / requests },
      h('span', {}, name === 'statuses' ? part.value : searchLink(part.value, range)),
      h('span.number', { title: counted(part.samples, 'sample') }, estimate(part.requests)),
      h('span.number.muted', {}, percent(part.requests / requests))));
  return card(`Top ${name}`, 'Estimated', bars.length ? h(`ol.bars.${name}`, {}, bars) : nothing('Not known.'));
}
