import { get } from './api.js';
import { h } from './dom.js';
import { count, estimate, rate } from './format.js';
import { card, choices, fingerprintLink, heading, searchLink, signalColumns, signalsTable, table } from './parts.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** @param {import('./route.js').Route} route @returns {Promise<import('./route.js').View>} */
export async function changes({ query }) {
  const found = await get('changes', { minutes: query.minutes });
  const spans = choices('Compare the last', 'minutes', query.minutes ?? '15', ['2', '5', '15', '30'].map((it) => [it, `${it} min`]));
  const top = [heading('What changed', spans), h('p.muted', {}, comparison(found))];
  const meanwhile = h('p', {}, h('a', { href: to('fingerprints') }, 'Meanwhile, sort the fingerprints by addresses, paths or errors.'));
  if (!found.recent_minutes) return { title: 'What changed', content: [top, meanwhile] };

  const paths = table(found.paths, [
    { title: 'Path', kind: 'wide', cell: (row) => searchLink(row.path) },
    ...riseColumns(estimate),
    { title: 'Mostly from', cell: (row) => (row.ja4 ? fingerprintLink(row.ja4) : h('span.muted', {}, 'many fingerprints')) },
  ], 'No path is rising.');
  return {
    title: 'What changed',
    content: [
      top,
      card('Rising fingerprints', 'Requests a minute', fingerprintRises(found.fingerprints, 'No fingerprint is rising.')),
      card('Rising paths', 'Requests a minute, estimated from samples', paths),
      card('Rising errors', 'Responses of 400 and above a minute', fingerprintRises(found.errors, 'Errors are not rising.')),
      card('New fingerprints', `The busiest of ${count(found.new_total)} not seen earlier in the hour`, signalsTable(found.new, 'None.')),
    ],
  };
}

/** @param {Schemas['Changes']} found */
export function comparison(found) {
  if (!found.recent_minutes) return 'There is nothing to compare with until traffic has come for three minutes.';
  return `The last ${Math.ceil(found.recent_minutes)} minutes against the ${Math.round(found.before_minutes)} before.`;
}

/** @param {Schemas['FingerprintRise'][]} rows @param {string} ifEmpty */
export function fingerprintRises(rows, ifEmpty) {
  /** @type {import('./parts.js').Column<Schemas['FingerprintRise']>[]} */
  const signals = signalColumns(['ips_1h', 'uas_1h', 'h2h3_ratio_1h', 'browser_ratio_1h'], (row) => row.signals);
  return table(rows, [
    { title: 'Fingerprint', cell: (row) => fingerprintLink(row.signals.ja4) },
    ...riseColumns(rate),
    { title: 'Mostly on', kind: 'wide', cell: (row) => (row.path ? searchLink(row.path) : h('span.muted', {}, 'many paths')) },
    ...signals,
  ], ifEmpty);
}

/** @param {(value: number) => string} shown @returns {import('./parts.js').Column<{rise: Schemas['Rise']}>[]} */
function riseColumns(shown) {
  /** @param {Schemas['Rise']} rise */
  const growth = ({ before_per_minute: before, now_per_minute: now }) => {
    if (!before) return 'new';
    return now < 2 * before ? `+${Math.round((now / before - 1) * 100)}%` : `×${rate(now / before)}`;
  };
  return [
    { title: 'Change', kind: 'number', cell: ({ rise }) => h('span.badge', {}, growth(rise)) },
    { title: 'Before', kind: 'number', hint: 'A minute, on average', cell: ({ rise }) => shown(rise.before_per_minute) },
    { title: 'Lately', kind: 'number', hint: 'A minute, on average', cell: ({ rise }) => shown(rise.now_per_minute) },
  ];
}
