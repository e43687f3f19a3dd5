// Changes that are made from the page, and what came of the last one.

import { causeOf, get, Refusal, send } from './api.js';
import { h, refresh, repaint } from './dom.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @typedef {() => Promise<string | void>} Work */

/** @type {[string, string] | false} */
export let outcome = false;
/** How many actions are running or waiting. */
export let pending = 0;
/** The versions that this page has made. @type {Set<number>} */
export const ownVersions = new Set();

let queue = Promise.resolve();

/** The hub may or may not have done it. */
class Unanswered extends Error {}

export function forgetOutcome() {
  outcome = false;
}

/** The name that the history shows. */
export function who() {
  return localStorage.getItem('whorl-name') ?? '';
}

/** Runs `work` after all that was asked for before it, and shows its words or its failure. @param {Work} work */
export function act(work) {
  pending++;
  repaint();
  queue = queue.then(async () => {
    try {
      const words = await work();
      if (words || outcome && outcome[0] !== 'good') outcome = words ? ['good', words] : false;
    } catch (error) {
      outcome = error instanceof Unanswered ? ['warn', error.message] : ['danger', `Not done: ${causeOf(error)}`];
    }
    pending--;
    repaint();
    refresh();
  });
}

/** @param {Schemas['Change']} wanted @returns {Promise<Schemas['Version']>} */
export async function makeVersion(wanted) {
  const made = await send('PATCH', 'v1/rules', { who: who() || 'dashboard', ...wanted }).catch((error) => lookInto(error, wanted));
  ownVersions.add(made.version);
  return made;
}

/** An answer can be lost after the hub has done what it was asked. @param {unknown} error @param {Schemas['Change']} wanted */
async function lookInto(error, wanted) {
  const isRefusal = error instanceof Refusal;
  if (isRefusal && error.status !== 409) throw error;
  const current = await get('/v1/rules').catch(() => null);
  if (isRefusal) {
    throw current && ownVersions.has(current.version) ? new Error(`your own version ${current.version} came in between. Look at it, and try again.`) : error;
  }
  /** @type {Record<string, unknown>} */
  const now = { ...current, rollback_to: Number(current?.changes[0]?.match(/^back to version (\d+)/)?.[1]) };
  const settings = Object.entries(wanted).filter(([name]) => !['base', 'why'].includes(name));
  if (current && settings.every(([name, value]) => JSON.stringify(now[name]) === JSON.stringify(value))) return current;
  const sight = current ? 'The hub does not show the change so far.' : 'It may or may not have been done.';
  throw new Unanswered(`No answer came (${causeOf(error)}). ${sight} It is safe to try again.`);
}

/** @param {Schemas['Version']} made */
export function described({ version, changes }) {
  return `The hub is at version ${version}: ${changes.join(', ') || 'no rules'}.`;
}

/** @param {Schemas['Change']} wanted */
export async function change(wanted) {
  return described(await makeVersion(wanted));
}

/**
 * The second click of a double click does nothing, since another row may have moved under the pointer by then.
 * @param {string} text @param {Work} work @param {import('./dom.js').Attributes} attributes
 */
export function button(text, work, attributes = {}) {
  return h('button', { type: 'button', onclick: (event) => event.detail > 1 || act(work), ...attributes }, text);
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
