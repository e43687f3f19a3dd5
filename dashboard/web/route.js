// All that a view shows follows from its URL.

import { queryString } from './api.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @typedef {{path: string, query: Record<string, string>}} Route */
/** @typedef {Route & {hub: Schemas['Hub'], control: Schemas['Control'] | null}} Context */
/**
 * A view asks the hub once, and is then drawn any number of times. It may say how the filter bears on it.
 * @typedef {{title: string, draw: () => import('./dom.js').Child, ofFilter?: string}} View
 */

/** The parameters of the filter, each with its label. */
export const FILTERS = { kind: 'Kind', client: 'Client', agent: 'Agent', network: 'Network', country: 'Country', host: 'Host', pages: 'Pages' };

/** @returns {Route} */
export function current() {
  const [path, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  return { path, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

/** @param {Record<string, string>} query */
export function filterIn(query) {
  return Object.fromEntries(Object.entries(query).filter(([name, value]) => value && Object.hasOwn(FILTERS, name)));
}

/** The time range and the filter go along. @param {string} path @param {import('./api.js').Query} query */
export function to(path, query = {}) {
  const here = current().query;
  return `#/${path}${queryString({ range: here.range, ...filterIn(here), ...query })}`;
}

/** The current view, with some parameters changed. @param {import('./api.js').Query} changes */
export function changed(changes) {
  const { path, query } = current();
  return to(path, { ...query, ...changes });
}

export function isPaused() {
  return document.querySelector('#pause')?.getAttribute('aria-pressed') === 'true';
}
