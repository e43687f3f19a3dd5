// The last hour's traffic by client, agent, network, country, host or group of pages.

import { get } from './api.js';
import { h } from './dom.js';
import { filterValue } from './filter.js';
import { estimate, roughShare, time } from './format.js';
import { KIND_NAMES, KINDS, kindsBar, stopped } from './kinds.js';
import { choices, heading, networkOwner, pager, table } from './parts.js';
import { changed, filterIn, FILTERS, to } from './route.js';

const PAGE = 50;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function breakdown({ query }) {
  const { by = 'client', sort = 'requests' } = query;
  const filter = filterIn(query);
  const { total, totals, rows } = await get('breakdown', { ...filter, by, sort, offset: query.offset });
  // A click on a row narrows the filter, and goes on to a grouping that is not in it yet.
  const next = ['pages', 'client', 'network', 'country', 'host', 'agent'].find((name) => name !== by && !filter[name]) ?? by;
  const label = (/** @type {typeof rows[number]} */ { value }) => {
    if (value === null) return h('i.muted', {}, 'not known');
    return value ? h('a', { href: to('traffic', { [by]: value, by: next, sort: query.sort }) }, filterValue(by, value)) : filterValue(by, value);
  };
  /** @param {string} name @param {string} title */
  const sorted = (name, title) => ({ title: h('a', { href: changed({ sort: name, offset: null }) }, title), sort: name === sort ? 'descending' : undefined });
  const share = (/** @type {number} */ part, /** @type {number} */ whole) => (part ? roughShare(part / whole) : '–');
  const draw = () => [
    heading('Traffic', choices('By', 'by', by, Object.entries(FILTERS).filter(([name]) => name !== 'kind'))),
    h('p.muted', {}, `${estimate(totals.requests)} requests in the last hour, estimated from samples. Choose a row to filter all views by it.`),
    h('section.card', { 'aria-label': 'Groups' },
      h('div.controls', {}, KIND_NAMES.map((kind) => h(`a.key.${kind}`, { href: changed({ kind, offset: null }), title: KINDS[kind][1] }, KINDS[kind][0]))),
      table(rows, (row) => row.value, [
        { title: FILTERS[/** @type {keyof typeof FILTERS} */ (by)], kind: 'wide', cell: (row) => [label(row), networkOwner(row)] },
        { ...sorted('requests', 'Requests'), kind: 'number', cell: (row) => estimate(row.totals.requests) },
        { title: 'Who', cell: (row) => kindsBar(row.totals) },
        { title: 'Stopped', kind: 'number', cell: (row) => share(stopped(row.totals), row.totals.requests) },
        { title: 'Failed', hint: 'Answers of 500 or above', kind: 'number', cell: (row) => share(row.totals.failed, row.totals.answered) },
        { title: 'Origin\'s time', hint: 'On average, until it began to answer', kind: 'number', cell: ({ totals: it }) => (it.timed ? time(it.origin_ms / it.timed) : '–') },
        { ...sorted('origin_ms', 'Share of its time'), kind: 'number', cell: (row) => share(row.totals.origin_ms, totals.origin_ms) },
      ], 'No sampled request in the last hour.')),
    pager({ offset: Number(query.offset ?? 0), shown: rows.length, total, size: PAGE }),
  ];
  return { title: 'Traffic', draw };
}
