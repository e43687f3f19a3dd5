import { get } from './api.js';
import { h } from './dom.js';
import { count, estimate, moment, rate } from './format.js';
import { card, choices, fingerprintLink, heading, searchLink, signalColumns, signalsTable, table } from './parts.js';
import { filterIn, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function changes({ query }) {
  const found = await get('changes', { ...filterIn(query), minutes: query.minutes });
  const paths = () => table(found.paths, (row) => row.path, [
    { title: 'Path', kind: 'wide', cell: (row) => searchLink(row.path) },
    ...riseColumns(true),
    { title: 'Mostly from', cell: (row) => (row.ja4 ? fingerprintLink(row.ja4) : h('span.muted', {}, 'many fingerprints')) },
  ], 'No path is rising.');
  const draw = () => [
    heading('What changed', choices('Compare the last', 'minutes', query.minutes ?? '15', ['2', '5', '15', '30'].map((it) => [it, `${it} min`]))),
    h('p.muted', {}, comparison(found)),
    found.recent_minutes
      ? [
        card('Rising fingerprints', 'Requests a minute', fingerprintRises(found.fingerprints, 'No fingerprint is rising.')),
        card('Rising paths', 'Requests a minute, estimated from samples', paths()),
        card('Rising errors', 'Responses of 400 and above a minute', fingerprintRises(found.errors, 'Errors are not rising.')),
        card('New fingerprints', `The busiest of ${count(found.new_total)} not seen earlier in the hour`, signalsTable(found.new, 'None.')),
      ]
      : h('p', {}, h('a', { href: to('fingerprints') }, 'Meanwhile, sort the fingerprints by addresses, paths or errors.')),
  ];
  return { title: 'What changed', draw, ofFilter: 'A fingerprint\'s figures are of all its requests.' };
}

/** @param {Schemas['Changes']} found */
export function comparison({ recent_minutes: recent, before_minutes: before, gaps }) {
  const times = gaps.slice(-3).map(({ from, to }) => `from ${from.slice(11, 16)} to ${moment(to).slice(11)}`).join(', ');
  const ofGaps = gaps.length ? ` The data has ${gaps.length > 1 ? `${gaps.length} gaps, lately` : 'a gap'} ${times}. Those minutes are left out.` : '';
  if (!recent) return `There is nothing to compare with until traffic has come for three minutes.${ofGaps}`;
  return `The last ${Math.ceil(recent)} minutes against the ${Math.round(before)} before.${ofGaps}`;
}

/** @param {Schemas['FingerprintRise'][]} rows @param {string} ifEmpty */
export function fingerprintRises(rows, ifEmpty) {
  /** @type {import('./parts.js').Column<Schemas['FingerprintRise']>[]} */
  const signals = signalColumns(['ips_1h', 'uas_1h', 'h2h3_ratio_1h', 'browser_ratio_1h'], (row) => row.signals);
  return table(rows, (row) => row.signals.ja4, [
    { title: 'Fingerprint', cell: (row) => fingerprintLink(row.signals.ja4) },
    ...riseColumns(false),
    { title: 'Mostly on', kind: 'wide', cell: (row) => (row.path ? searchLink(row.path) : h('span.muted', {}, 'many paths')) },
    ...signals,
  ], ifEmpty);
}

/** @param {boolean} isEstimated @returns {import('./parts.js').Column<{rise: Schemas['Rise']}>[]} */
function riseColumns(isEstimated) {
  const shown = isEstimated ? estimate : rate;
  /** @param {Schemas['Rise']} rise */
  const growth = ({ before_per_minute: before, now_per_minute: now }) => {
    if (!before) return 'new';
    return (isEstimated ? '≈' : '') + (now < 2 * before ? `+${Math.round((now / before - 1) * 100)}%` : `×${rate(now / before)}`);
  };
  return [
    { title: 'Change', kind: 'number', cell: ({ rise }) => h('span.badge', {}, growth(rise)) },
    { title: 'Before', kind: 'number', hint: 'A minute, on average', cell: ({ rise }) => shown(rise.before_per_minute) },
    { title: 'Lately', kind: 'number', hint: 'A minute, on average', cell: ({ rise }) => shown(rise.now_per_minute) },
  ];
}
