// The pieces that several views are made of.

import { clientOf, isStandIn } from './clients.js';
import { h } from './dom.js';
import { count, RANGES, untrusted } from './format.js';
import { changed, to } from './route.js';
import { SIGNALS, value } from './signals.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./signals.js').Signals} Signals */
/**
 * @template Row
 * @typedef {{title: Child, cell: (row: Row) => Child, kind?: 'number' | 'wide', hint?: string, sort?: string}} Column
 */

/** @param {string} title @param {Child} aside @param {Child[]} content */
export function card(title, aside, ...content) {
  const head = h('div.head', {}, h('h2', {}, title), h('div.muted', {}, aside));
  return h('section.card', { 'aria-label': title }, head, content);
}

/** @param {string} text */
export function nothing(text) {
  return h('p.muted', {}, text);
}

/**
 * Keys for Preact, which must differ even where the rows do not.
 * @template Row @param {Row[]} rows @param {(row: Row) => unknown} keyOf
 */
export function keysOf(rows, keyOf) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return rows.map((row) => {
    const key = JSON.stringify(keyOf(row));
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return `${key} ${seen.get(key)}`;
  });
}

/** @template Row @param {Row[]} rows @param {(row: Row) => unknown} keyOf @param {Column<Row>[]} columns @param {string} ifEmpty */
export function table(rows, keyOf, columns, ifEmpty) {
  if (!rows.length) return nothing(ifEmpty);
  const keys = keysOf(rows, keyOf);
  const titles = columns.map((it) => h('th', { class: it.kind, scope: 'col', title: it.hint, 'aria-sort': it.sort }, it.title));
  const body = rows.map((row, index) => h('tr', { key: keys[index] }, columns.map((it) => h('td', { class: it.kind }, it.cell(row)))));
  // With the focus, the arrow keys scroll it.
  return h('div.scroll', { tabindex: 0 }, h('table', {}, h('thead', {}, h('tr', {}, titles)), h('tbody', {}, body)));
}

/**
 * @param {{offset: number, shown: number, total: number, size: number}} page
 * @param {import('./api.js').Query} onward more parameters, for pages after the first
 */
export function pager({ offset, shown, total, size }, onward = {}) {
  const cleared = Object.fromEntries(Object.keys(onward).map((name) => [name, null]));
  /** @param {string} text @param {boolean} exists @param {number} start */
  const turn = (text, exists, start) => {
    const href = changed({ offset: start || null, ...(start ? onward : cleared) });
    return h('a.button', exists ? { href } : { role: 'link', 'aria-disabled': 'true' }, text);
  };
  return h('div.heading', {},
    h('span.muted', {}, shown ? `${count(offset + 1)}–${count(offset + shown)} of ${count(total)}` : `${count(total)} in all`),
    (offset > 0 || total > size) && [
      turn('Previous', offset > 0, Math.max(0, Math.min(offset, total) - size)),
      turn('Next', offset + size < total, offset + size),
    ]);
}

/**
 * @template Row
 * @param {import('./signals.js').Name[]} names
 * @param {(row: Row) => Signals | null} signals
 * @returns {Column<Row>[]}
 */
export function signalColumns(names, signals) {
  return names.map((name) => {
    const [title, hint] = SIGNALS[name];
    return { title, hint, kind: 'number', cell: (row) => value(signals(row), name) };
  });
}

/** @param {Signals[]} rows @param {string} ifEmpty */
export function signalsTable(rows, ifEmpty) {
  /** @type {Column<Signals>[]} */
  const columns = signalColumns(
    ['reqs_1h', 'ips_1h', 'uas_1h', 'paths_1h', 'h2h3_ratio_1h', 'browser_ratio_1h', 'error_ratio_1h'],
    (row) => row,
  );
  return table(rows, (row) => row.ja4, [{ title: 'Fingerprint', cell: (row) => fingerprintLink(row.ja4) }, ...columns], ifEmpty);
}

/** @param {string} ja4 @param {import('./api.js').Query} query */
export function fingerprintLink(ja4, query = {}) {
  const client = clientOf(ja4);
  const detail = isStandIn(ja4) ? client?.agent && untrusted(client.agent) : h('span.ja4', {}, ja4);
  return h('a.client', { href: to(`fingerprints/${ja4}`, query) }, clientName(ja4), ' ', detail && h('small', {}, detail));
}

/** @param {string} ja4 */
export function clientName(ja4) {
  const name = clientOf(ja4)?.name;
  return name ? untrusted(name) : h('i', {}, 'Unknown client');
}

/** @param {{name: string | null, hosting: boolean | null}} network */
export function networkOwner({ name, hosting }) {
  return [name && [' ', untrusted(name)], hosting && [' ', h('span.badge', {}, 'hosting')]];
}

/** @param {string} text */
export function searchLink(text) {
  return text ? h('a', { href: to('search', { q: text }) }, untrusted(text)) : untrusted(text);
}

/**
 * Links that each set one parameter of the URL.
 * @param {string} label @param {string} name @param {string} chosen @param {[string, string][]} options
 */
export function choices(label, name, chosen, options) {
  const links = options.map(([key, text]) => h('a', { href: changed({ [name]: key, offset: null, until: null }), 'aria-current': key === chosen ? 'true' : null }, text));
  return h('div.choices', { role: 'group', 'aria-label': label }, links);
}

/** @param {string} chosen */
export function ranges(chosen) {
  return choices('Time range', 'range', chosen, Object.keys(RANGES).map((range) => [range, range]));
}

/** @param {Child} title @param {Child[]} controls */
export function heading(title, ...controls) {
  return h('div.heading', {}, h('h1', {}, title), controls);
}

/** @param {string | null} text */
export function notice(text) {
  return text && h('p.banner.warn', {}, text);
}
