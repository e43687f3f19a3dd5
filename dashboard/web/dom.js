// Describes elements for Preact, which updates the page in place. Text only ever becomes a text node.
//
// Give each row of a list a `key`. A refresh then never puts another row under the focus.

import { h as element, render } from './preact.js';

/** @typedef {import('./preact.js').VNode<any> | string | null | undefined | false | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {Record<string, string | number | boolean | null | undefined | Record<string, number> | ((event: any) => void)>} Attributes */

/**
 * @param {string} tag such as `p` or `p.note.muted`
 * @param {Attributes} attributes
 * @param {Children} children
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split('.');
  return element(name, classes.length ? { class: classes.join(' '), ...attributes } : attributes, ...children);
}

/** @param {Element} parent @param {Child} content */
export function show(parent, content) {
  render(content, parent);
}

/** Draws the view again, from the answers that it has. */
export function repaint() {
  dispatchEvent(new Event('repaint'));
}

/** Asks the hub again, and then draws the view. */
export function refresh() {
  dispatchEvent(new Event('refresh'));
}
