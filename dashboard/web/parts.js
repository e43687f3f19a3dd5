// The pieces that several views are made of.

import { agentOf, isStandIn } from './agents.js';
import { h } from './dom.js';
import { RANGES, untrusted } from './format.js';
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

/** @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {string} ifEmpty */
export function table(rows, columns, ifEmpty) {
  if (!rows.length) return nothing(ifEmpty);
  const titles = columns.map((it) => h('th', { class: it.kind, scope: 'col', title: it.hint, 'aria-sort': it.sort }, it.title));
  const body = rows.map((row) => h('tr', {}, columns.map((it) => h('td', { class: it.kind }, it.cell(row)))));
  return h('div.scroll', {}, h('table', {}, h('thead', {}, h('tr', {}, titles)), h('tbody', {}, body)));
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
  return table(rows, [{ title: 'Fingerprint', cell: (row) => fingerprintLink(row.ja4) }, ...columns], ifEmpty);
}

/** @param {string} ja4 @param {import('./api.js').Query} query */
export function fingerprintLink(ja4, query = {}) {
  const href = to(`fingerprints/${ja4}`, query);
  return isStandIn(ja4) ? h('a.agent', { href }, agentName(ja4)) : h('a.ja4', { href }, ja4.split(/(?<=_)/).map((part) => h('span', {}, part)));
}

/** @param {string} standIn */
export function agentName(standIn) {
  const agent = agentOf(standIn);
  if (agent === undefined) return standIn;
  return agent ? untrusted(agent) : h('i', {}, agent === null ? 'agent not logged' : 'no agent');
}

/** @param {string} text @param {string} [range] */
export function searchLink(text, range) {
  return text ? h('a', { href: to('search', { q: text, range }) }, untrusted(text)) : untrusted(text);
}

/**
 * Links that each set one parameter of the URL.
 * @param {string} label @param {string} name @param {string} chosen @param {[string, string][]} options
 */
export function choices(label, name, chosen, options) {
  const links = options.map(([key, text]) => h('a', { href: changed({ [name]: key }), 'aria-current': key === chosen && 'true' }, text));
  return h('div.choices', { role: 'group', 'aria-label': label }, links);
}

/** @param {import('./api.js').Schemas['Hub']} hub @param {string} chosen */
export function ranges(hub, chosen) {
  return hub.has_history && choices('Time range', 'range', chosen, Object.keys(RANGES).map((range) => [range, range]));
}

/** @param {Child} title @param {Child[]} controls */
export function heading(title, ...controls) {
  return h('div.heading', {}, h('h1', {}, title), controls);
}

/** It always takes a place, so that its coming and going moves no other node. @param {string | null} text */
export function notice(text) {
  return h('p.banner.warn', { hidden: !text }, text);
}
