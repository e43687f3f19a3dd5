import { act } from './act.js';
import { fetchFile, get, queryString } from './api.js';
import { h } from './dom.js';
import { fingerprintLink, heading, pager, signalColumns, table } from './parts.js';
import { changed, filterIn, isPaused } from './route.js';
import { NAMES } from './signals.js';
import { searchBox } from './typing.js';

/** @typedef {import('./signals.js').Signals} Signals */

const PAGE = 50;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function fingerprints({ query }) {
  const { q, sort = 'reqs_1h' } = query;
  /** @param {string} name */
  const usual = (name) => (/ja4|rank/.test(name) ? 'asc' : 'desc');
  const order = query.order ?? usual(sort);
  const selection = { ...filterIn(query), q, sort, order };
  const { total, rows } = await get('fingerprints', { ...selection, offset: query.offset, limit: PAGE });

  /** @type {import('./parts.js').Column<Signals>[]} */
  const columns = [{ title: 'Fingerprint', cell: (row) => fingerprintLink(row.ja4) }];
  columns.push(...signalColumns(NAMES, (/** @type {Signals} */ row) => row));
  ['ja4', ...NAMES].forEach((name, index) => {
    const next = name !== sort ? usual(name) : order === 'asc' ? 'desc' : 'asc';
    columns[index].title = h('a', { href: changed({ sort: name, order: next, offset: null }) }, columns[index].title);
    if (name === sort) columns[index].sort = `${order}ending`;
  });

  // The hub has moved on from what a paused view shows.
  const onclick = () => (isPaused() ? download(csvOf(rows)) : act(async () => download(await fetchFile(`ui/fingerprints.csv${queryString(selection)}`))));
  const draw = () => [
    heading('Fingerprints',
      searchBox('Start of a JA4, or of one of its hashes', q, (text) => changed({ q: text, offset: null })),
      h('button', { type: 'button', onclick }, isPaused() ? 'Export CSV of these rows' : 'Export CSV')),
    h('section.card.dense', {}, table(rows, (row) => row.ja4, columns, 'No such fingerprint was seen in the last hour.')),
    pager({ offset: Number(query.offset ?? 0), shown: rows.length, total, size: PAGE }),
  ];
  return { title: 'Fingerprints', draw, ofFilter: 'These had such a request among the samples. Their figures are of all their requests.' };
}

/** With the hub's columns. A JA4 and a number need no quotes. @param {Signals[]} rows */
function csvOf(rows) {
  const lines = [['ja4', ...NAMES], ...rows.map((row) => [row.ja4, ...NAMES.map((name) => row[name])])];
  return new Blob(lines.map((line) => `${line.join(',')}\n`), { type: 'text/csv' });
}

/** @param {Blob} file */
function download(file) {
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement('a'), { href, download: 'fingerprints.csv' }).click();
  URL.revokeObjectURL(href);
}
