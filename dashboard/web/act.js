// Changes that are made from the page, and what came of the last one.

import { causeOf, get, Refusal, send } from './api.js';
import { isOwn, typedName } from './caller.js';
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
  const made = await send('PATCH', 'v1/rules', { who: typedName() || 'dashboard', ...wanted }).catch((error) => lookInto(error, wanted));
  ownVersions.add(made.version);
  return made;
}

/** An answer can be lost after the hub has done what it was asked. @param {unknown} error @param {Schemas['Change']} wanted */
async function lookInto(error, wanted) {
  const isRefusal = error instanceof Refusal;
  if (isRefusal && error.status !== 409) throw error;
  const since = await versionsAfter(wanted.base).catch(() => null);
  if (isRefusal) {
    const areOwn = since?.length && since.every((it) => ownVersions.has(it.version));
    throw areOwn ? new Error('a change of your own came in between. Look at it, and try again.') : error;
  }
  for (const { version } of since?.filter(isOwn) ?? []) {
    const made = await get('/v1/rules', { version }).catch(() => null);
    if (made && fulfils(made, wanted)) return made;
  }
  const sight = since ? 'The hub does not show the change so far.' : 'It may or may not have been done.';
  throw new Unanswered(`No answer came (${causeOf(error)}). ${sight} Look at the history before you try again.`);
}

/** The newest first. With no `base`, only that one. @param {number | undefined} base */
export async function versionsAfter(base) {
  return (await get('/v1/rules/history', { limit: base === undefined ? 1 : null })).filter((it) => it.version > (base ?? 0));
}

/** @param {Schemas['Version']} version @param {Schemas['Change']} wanted */
function fulfils(version, wanted) {
  /** @type {Record<string, unknown>} */
  const made = { ...version, rollback_to: Number(version.changes[0]?.match(/^back to version (\d+)/)?.[1]) };
  return Object.entries(wanted).every(([name, value]) => ['base', 'why'].includes(name) || JSON.stringify(made[name]) === JSON.stringify(value));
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
  await send('POST', 'v1/corrections', { subject, label, who: typedName() || 'dashboard' });
  return label ? `The next training takes ${subject} for ${label === 'bot' ? 'a bot' : 'a person'}. No rule changes.` : 'Taken back.';
}

/** @param {string} subject a request id, an address or a JA4 */
export function correctionButtons(subject) {
  const title = `For training: ${subject}`;
  return h('span.buttons', {}, button('Missed bot', () => correct(subject, 'bot'), { title }),
    button('Really a person', () => correct(subject, 'human'), { title }));
}
