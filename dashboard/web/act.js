// Changes that are made from the page, and what came of the last one.

import { send } from './api.js';
import { h } from './dom.js';

/** @type {[string, string] | false} */
export let outcome = false;

export function forgetOutcome() {
  outcome = false;
}

export function redraw() {
  dispatchEvent(new Event('redraw'));
}

/** The name that the history shows. */
export function who() {
  return localStorage.getItem('whorl-name') ?? '';
}

/** Runs `work`, and shows its words or its failure. @param {() => Promise<string | void>} work */
export async function act(work) {
  try {
    const words = await work();
    outcome = words ? ['good', words] : false;
  } catch (error) {
    outcome = ['danger', `Not done: ${error instanceof Error ? error.message : error}`];
  }
  redraw();
}

/** @param {import('./api.js').Schemas['Change']} wanted */
export async function change(wanted) {
  const { version, changes } = await send('PATCH', 'v1/rules', { who: who() || 'dashboard', ...wanted });
  return `The hub is at version ${version}: ${changes.join(', ') || 'no rules'}.`;
}

/** @param {string} text @param {() => Promise<string | void>} work @param {import('./dom.js').Attributes} attributes */
export function button(text, work, attributes = {}) {
  return h('button', { type: 'button', onclick: () => act(work), ...attributes }, text);
}

/** @param {string} subject @param {'bot' | 'human' | null} label */
export async function correct(subject, label) {
  await send('POST', 'v1/corrections', { subject, label, who: who() || 'dashboard' });
  return label ? `The next training takes ${subject} for ${label === 'bot' ? 'a bot' : 'a person'}. No rule changes.` : 'Taken back.';
}

/** @param {string} subject a request id, an address or a JA4 */
export function correctionButtons(subject) {
  const title = `For training: ${subject}`;
  return h('span.buttons', {}, button('Missed bot', () => correct(subject, 'bot'), { title }),
    button('Really a person', () => correct(subject, 'human'), { title }));
}
