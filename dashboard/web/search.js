import { correctionButtons } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { count, counted, estimate, percent, RANGES, untrusted } from './format.js';
import { card, fingerprintLink, heading, notice, ranges, searchLink, signalColumns, table } from './parts.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const KINDS = {
  ja4: 'with this fingerprint',
  address: 'from this address',
  network: 'from this network',
  path: 'for exactly this path',
  path_start: 'for paths that start so',
  text: 'with this host or request id, or with this in their agent',
};

/** @param {import('./route.js').Route} route @param {Schemas['Hub']} hub @returns {Promise<import('./route.js').View>} */
export async function search({ query }, hub) {
  const found = await get('search', { q: query.q, range: query.range });
  if (found.kind === 'ja4') location.replace(to(`fingerprints/${found.value}`));
  const where = `${KINDS[found.kind]} in the last ${RANGES[found.range]}`;
  const top = [heading(['Behind ', untrusted(query.q)], ranges(hub, found.range)), notice(found.notice)];
  if (!found.total) return { title: 'Search', content: [top, card(`No sampled request ${where}`, null, hints(found, query))] };

  /** @type {import('./parts.js').Column<Schemas['Found']['fingerprints'][number]>[]} */
  const signals = signalColumns(['reqs_1h', 'ips_1h', 'uas_1h', 'h2h3_ratio_1h', 'browser_ratio_1h', 'error_ratio_1h'], (row) => row.signals);
  signals[0].title = 'All its requests';
  const path = found.kind === 'path' && found.value.length < 300 ? found.value : null;
  const fingerprints = table(found.fingerprints, [
    { title: 'Fingerprint', cell: ({ part }) => fingerprintLink(part.value, { path, range: query.range }) },
    { title: 'Matching', kind: 'number', cell: ({ part }) => estimate(part.requests) },
    { title: 'Share', kind: 'number', cell: ({ part }) => percent(part.requests / found.requests) },
    { title: 'Samples', kind: 'number', cell: ({ part }) => count(part.samples) },
    ...signals,
  ], '');
  const examples = table(found.examples.map(({ key, event }) => ({ ...event, key })), [
    { title: 'UTC', cell: (it) => String(it.ts).slice(found.range === '1h' ? 11 : 5, 19).replace('T', ' ') },
    { title: 'Fingerprint', cell: (it) => fingerprintLink(it.key) },
    { title: 'Address', cell: (it) => (it.ip ? searchLink(it.ip) : '–') },
    { title: 'Request', kind: 'wide', cell: (it) => (it.path ? untrusted(`${it.method ?? ''} ${it.path}`) : '–') },
    { title: 'Status', kind: 'number', cell: (it) => count(it.status) },
    { title: 'Agent', kind: 'wide', cell: (it) => (it.ua === undefined ? '–' : untrusted(it.ua)) },
    { title: 'Verdict', cell: ({ verdict }) => (verdict ? [`${verdict.score ?? '–'}, ${verdict.action} `, verdict.rule ? untrusted(String(verdict.rule)) : null] : '–') },
    { title: 'For training', hint: 'It marks the request, or with no id its address', cell: (it) => correctionButtons(it.request_id ?? it.ip ?? it.key) },
  ], '');
  return {
    title: 'Search',
    content: [
      top,
      h('p.muted', {}, `${estimate(found.requests)} requests ${where}, estimated from samples.`),
      card(counted(found.total, 'fingerprint'), found.total > found.fingerprints.length && `The top ${found.fingerprints.length}`, fingerprints),
      card('Newest samples', null, examples),
    ],
  };
}

/** @param {Schemas['Found']} found @param {Record<string, string>} query */
function hints({ kind, value }, { q, range }) {
  const address = value.split('/')[0];
  const octets = /^(\d+\.){1,3}\*?$/.test(value) ? (value.match(/\d+/g) ?? []) : [];
  const wider = {
    path: `${value}*`,
    address: `${address}/${address.includes(':') ? 48 : 24}`,
    text: octets.length ? `${[...octets, 0, 0, 0].slice(0, 4).join('.')}/${8 * octets.length}` : `/${value}*`,
  }[/** @type {string} */ (kind)];
  return [
    h('p', {}, 'A hub keeps 2,000 requests a minute. On a busier site a single request, or a quiet client, is usually not among them.'),
    wider && h('p', {}, 'Try ', searchLink(wider, range), '.'),
    kind === 'text' && h('p', {}, h('a', { href: to('fingerprints', { q }) }, 'Is it a part of a JA4?')),
  ];
}
