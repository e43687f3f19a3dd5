// The filter that all views share.

import { h } from './dom.js';
import { untrusted } from './format.js';
import { KINDS } from './kinds.js';
import { changed, filterIn, FILTERS } from './route.js';

/** @param {string} name @param {string} value */
export function filterValue(name, value) {
  const kind = name === 'kind' && Object.entries(KINDS).find(([kind]) => kind === value);
  return kind ? kind[1][0] : untrusted(value);
}

/** @param {Record<string, string>} query @param {string | undefined} note */
export function filterBar(query, note) {
  const chips = Object.entries(filterIn(query)).map(([name, value]) => {
    const label = FILTERS[/** @type {keyof typeof FILTERS} */ (name)];
    const remove = h('a', { href: changed({ [name]: null, offset: null }), 'aria-label': `Remove the filter on ${label.toLowerCase()}` }, '×');
    return h('span.chip', { key: name }, `${label}: `, filterValue(name, value), remove);
  });
  return chips.length > 0 && h('div.controls', { role: 'group', 'aria-label': 'Filter' }, h('strong', {}, 'Only'), chips, note && h('span.muted', {}, note));
}
