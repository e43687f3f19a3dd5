// What has been typed into a search box and not sent. It outlives a refresh, but not a change of the address.

import { h } from './dom.js';

/** @type {Map<string, string>} */
const typed = new Map();

addEventListener('hashchange', () => typed.clear());

/** @param {string} label @param {string | undefined} current @param {(text: string) => string} addressFor */
export function searchBox(label, current, addressFor) {
  const text = () => typed.get(label) ?? current ?? '';
  const onsubmit = (/** @type {Event} */ event) => {
    event.preventDefault();
    location.hash = addressFor(text().trim());
  };
  return h('form', { onsubmit }, h('input', {
    type: 'search',
    value: text(),
    'aria-label': label,
    placeholder: label,
    spellcheck: false,
    oninput: (event) => typed.set(label, event.currentTarget.value),
  }));
}
