import { correctionButtons } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { count, counted, estimate, RANGES, roughShare, untrusted } from './format.js';
import { card, fingerprintLink, heading, notice, ranges, searchLink, signalColumns, table } from './parts.js';
import { noRefusal, refusalList } from './refusals.js';
import { filterIn, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const KINDS = {
  ja4: 'with this fingerprint',
  address: 'from this address',
  anonymized: 'from this address\'s network (addresses are anonymized)',
  network: 'from this network',
  host: 'for this host',
  path: 'for exactly this path',
  path_start: 'for paths that start so',
  text: 'with this host, URL, request id, rule or client, or with this in their agent',
};
const REFUSALS = 10;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function search({ query, hub }) {
  const wanted = { ...filterIn(query), q: query.q };
  const [found, refused] = await Promise.all([get('search', { ...wanted, range: query.range }), get('requests', { ...wanted, limit: REFUSALS })]);
  if (found.kind === 'ja4') location.replace(to(`fingerprints/${found.value}`));
  const where = `${KINDS[found.kind]} in the last ${RANGES[found.range]}`;
  const all = () => h('a', { href: to('refusals', { q: query.q }) }, `All ${counted(refused.total, 'refusal')}`);
  const draw = () => [
    heading(['Behind ', untrusted(query.q)], hub.has_clickhouse && ranges(found.range)),
    notice(found.notice),
    card('Refusals', refused.total > REFUSALS ? all() : 'Of the last 7 days', refused.total ? refusalList(refused.rows, hub, query) : noRefusal(query)),
    found.total ? samples(found, where) : card(`No sampled request ${where}`, null, hints(found, query.q)),
  ];
  return { title: 'Search', draw };
}

/** @param {Schemas['Found']} found @param {string} where */
function samples(found, where) {
  /** @type {import('./parts.js').Column<Schemas['Found']['fingerprints'][number]>[]} */
  const signals = signalColumns(['reqs_1h', 'ips_1h', 'uas_1h', 'h2h3_ratio_1h', 'browser_ratio_1h', 'error_ratio_1h'], (row) => row.signals);
  signals[0].title = 'All its requests';
  const path = found.kind === 'path' && found.value.length < 300 ? found.value : null;
  const fingerprints = table(found.fingerprints, ({ part }) => part.value, [
    { title: 'Fingerprint', cell: ({ part }) => fingerprintLink(part.value, { path }) },
    { title: 'Matching', kind: 'number', cell: ({ part }) => estimate(part.requests) },
    { title: 'Share', kind: 'number', cell: ({ part }) => roughShare(part.requests / found.requests) },
    { title: 'Samples', kind: 'number', cell: ({ part }) => count(part.samples) },
    ...signals,
  ], '');
  const examples = table(found.examples.map(({ key, event }) => ({ ...event, key })), (it) => [it.request_id, it.ts, it.ip, it.path], [
    { title: 'UTC', cell: (it) => String(it.ts).slice(found.range === '1h' ? 11 : 5, 19).replace('T', ' ') },
    { title: 'Fingerprint', cell: (it) => fingerprintLink(it.key) },
    { title: 'Address', cell: (it) => (it.ip ? searchLink(it.ip) : '–') },
    { title: 'Request', kind: 'wide', cell: (it) => (it.path ? untrusted(`${it.method ?? ''} ${it.host ?? ''}${it.path}`) : '–') },
    { title: 'Status', kind: 'number', cell: (it) => count(it.status) },
    { title: 'Agent', kind: 'wide', cell: (it) => (it.ua === undefined ? '–' : untrusted(it.ua)) },
    { title: 'Verdict', cell: ({ verdict }) => (verdict ? [`${verdict.score ?? '–'}, ${verdict.action} `, verdict.rule ? untrusted(String(verdict.rule)) : null] : '–') },
    { title: 'For training', hint: 'It marks the request, or with no id its address', cell: (it) => correctionButtons(it.request_id ?? it.ip ?? it.key) },
  ], '');
  return [
    h('p.muted', {}, `${estimate(found.requests)} requests ${where}, estimated from samples.`),
    card(counted(found.total, 'fingerprint'), found.total > found.fingerprints.length && `The top ${found.fingerprints.length}`, fingerprints),
    card('Newest samples', null, examples),
  ];
}

/** @param {Schemas['Found']} found @param {string} q */
function hints({ kind, value }, q) {
  const address = value.split('/')[0];
  const octets = /^(\d+\.){1,3}\*?$/.test(value) ? (value.match(/\d+/g) ?? []) : [];
  const wider = {
    path: `${value}*`,
    address: `${address}/${address.includes(':') ? 64 : 24}`,
    text: octets.length ? `${[...octets, 0, 0, 0].slice(0, 4).join('.')}/${8 * octets.length}` : `/${value}*`,
  }[/** @type {string} */ (kind)];
  return [
    h('p', {}, 'Apart from refusals, a hub keeps 2,000 requests a minute. On a busier site a single request, or a quiet client, is usually not among them.'),
    wider && h('p', {}, 'Try ', searchLink(wider), '.'),
    kind === 'text' && h('p', {}, h('a', { href: to('fingerprints', { q }) }, 'Is it a part of a JA4?')),
  ];
}
