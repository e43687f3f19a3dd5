// All that a view shows follows from its URL.

import { queryString } from './api.js';

/** @typedef {{path: string, query: Record<string, string>}} Route */
/** @typedef {{title: string, content: import('./dom.js').Children}} View */

/** @returns {Route} */
export function current() {
  const [path, ...query] = location.hash.replace(/^#\/?/, '').split('?');
  return { path, query: Object.fromEntries(new URLSearchParams(query.join('?'))) };
}

/** @param {string} path @param {import('./api.js').Query} query */
export function to(path, query = {}) {
  return `#/${path}${queryString(query)}`;
}

/** The current view, with some parameters changed. @param {import('./api.js').Query} changes */
export function changed(changes) {
  const { path, query } = current();
  return to(path, { ...query, ...changes });
}
