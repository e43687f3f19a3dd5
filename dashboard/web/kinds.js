// The kinds of visitor.

import { h } from './dom.js';
import { roughShare } from './format.js';

/** @typedef {import('./api.js').Schemas['Totals']} Totals */
/** @typedef {keyof typeof KINDS} Kind */

/** Each with its label and its meaning. */
export const KINDS = {
  people: ['people', 'Browsers with nothing against them'],
  verified: ['verified bots', 'Known bots, from their own addresses'],
  declared: ['declared bots', 'Crawlers and tools that say what they are'],
  disguised: ['disguised bots', 'They claim to be a browser or a known bot, and the evidence is against it'],
  unknown: ['not yet known', 'Apps, and browsers with too little evidence, such as newcomers in a raid'],
};
export const KIND_NAMES = /** @type {Kind[]} */ (Object.keys(KINDS));

/** @param {Totals} totals @param {Kind} kind */
export function shareOf(totals, kind) {
  return totals[kind] / (KIND_NAMES.reduce((sum, name) => sum + totals[name], 0) || 1);
}

/** @param {Totals} totals */
export function stopped(totals) {
  return totals.blocked + totals.challenged + totals.limited;
}

/** Such as "≈60% people, ≈40% declared bots". @param {Totals} totals */
export function kindsInWords(totals) {
  const present = KIND_NAMES.filter((kind) => totals[kind]).toSorted((a, b) => totals[b] - totals[a]);
  return present.map((kind) => `${roughShare(shareOf(totals, kind))} ${KINDS[kind][0]}`).join(', ');
}

/** @param {Totals} totals */
export function kindsBar(totals) {
  const words = kindsInWords(totals);
  const parts = KIND_NAMES.map((kind) => h(`span.${kind}`, { style: { '--share': shareOf(totals, kind) } }));
  return h('div.kinds', { role: 'img', 'aria-label': words, title: words }, parts);
}
