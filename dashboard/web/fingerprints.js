import { button } from './act.js';
import { download, get, queryString } from './api.js';
import { h } from './dom.js';
import { count } from './format.js';
import { fingerprintLink, heading, signalColumns, table } from './parts.js';
import { changed } from './route.js';
import { NAMES } from './signals.js';

const PAGE = 50;

/** @param {import('./route.js').Route} route @returns {Promise<import('./route.js').View>} */
export async function fingerprints({ query }) {
  const { q, sort = 'reqs_1h' } = query;
  /** @param {string} name */
  const usual = (name) => (/ja4|rank/.test(name) ? 'asc' : 'desc');
  const order = query.order ?? usual(sort);
  const { total, rows } = await get('fingerprints', { q, sort, order, offset: query.offset, limit: PAGE });
  const offset = Number(query.offset ?? 0);

  /** @type {import('./parts.js').Column<import('./signals.js').Signals>[]} */
  const columns = [{ title: 'Fingerprint', cell: (row) => fingerprintLink(row.ja4) }];
  columns.push(...signalColumns(NAMES, (/** @type {import('./signals.js').Signals} */ row) => row));
  ['ja4', ...NAMES].forEach((name, index) => {
    const next = name !== sort ? usual(name) : order === 'asc' ? 'desc' : 'asc';
    columns[index].title = h('a', { href: changed({ sort: name, order: next, offset: null }) }, columns[index].title);
    if (name === sort) columns[index].sort = `${order}ending`;
  });

  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const typed = new FormData(/** @type {HTMLFormElement} */ (event.currentTarget)).get('q');
    location.hash = changed({ q: String(typed).trim(), offset: null });
  };
  const label = 'Start of a JA4, or of one of its hashes';
  const filter = h('input', { name: 'q', type: 'search', value: q, 'aria-label': label, placeholder: label, spellcheck: 'false' });
  const csv = button('Export CSV', () => download(`ui/fingerprints.csv${queryString({ q, sort, order })}`, 'fingerprints.csv'));
  /** @param {string} text @param {boolean} exists @param {number} start */
  const turn = (text, exists, start) => h('a.button', exists ? { href: changed({ offset: start || null }) } : { 'aria-disabled': 'true' }, text);
  const pager = h(
    'div.heading',
    {},
    h('span.muted', {}, rows.length ? `${count(offset + 1)}–${count(offset + rows.length)} of ${count(total)}` : `${count(total)} in all`),
    turn('Previous', offset > 0, Math.max(0, Math.min(offset, total) - PAGE)),
    turn('Next', offset + PAGE < total, offset + PAGE),
  );
  return {
    title: 'Fingerprints',
    content: [
      heading('Fingerprints', h('form', { onsubmit }, filter), csv),
      h('section.card.dense', {}, table(rows, columns, 'No such fingerprint was seen in the last hour.')),
      pager,
    ],
  };
}
