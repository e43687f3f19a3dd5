// The rules that are being edited. They outlive a refresh and a change of view, and reach the hub only by "Save".
//
// The hub refuses a save unless its rules are still those of `base`. So `base` only ever moves to a version whose text
// is in the field, or which the user has been shown and has merged.

import { described, makeVersion } from './act.js';
import { send } from './api.js';
import { repaint } from './dom.js';

/** @typedef {import('./api.js').Schemas} Schemas */

export const draft = {
  /** @type {Pick<Schemas['Version'], 'version' | 'rules'>} */
  base: { version: -1, rules: '' },
  text: '',
  why: '',
  /** What the hub last said of a text. @type {Schemas['Checked']} */
  checked: { text: '', mistakes: [], rules: [], added: [], removed: [] },
  /**
   * The version that was saved meanwhile, as it was first shown, and the others who had a part in it.
   * @type {{version: Schemas['Version'], diff: Schemas['Diff'], authors: string[]} | null}
   */
  conflict: null,
  /** The text of a save that is not known to have been made. @type {string | null} */
  sent: null,
};

export function isEdited() {
  return draft.text !== draft.base.rules || draft.sent !== null;
}

/** The text that the field will have once it follows `current`. @param {Schemas['Version']} current */
export function textAfter(current) {
  return isEdited() || current.version < draft.base.version ? draft.text : current.rules;
}

/** While the field is shown, call this only as it is drawn, so that no key is pressed in between. @param {Schemas['Version']} current */
export function follow(current) {
  if (current.version < draft.base.version) return;
  draft.text = textAfter(current);
  if (!isConflict(current)) {
    if (current.rules === draft.sent) draft.sent = null;
    draft.base = current;
    draft.conflict = null;
  }
}

/** A save of one's own is none, even if its answer was lost. @param {Schemas['Version']} current */
export function isConflict(current) {
  const known = [draft.base.rules, textAfter(current), draft.sent];
  return current.version > draft.base.version && !known.includes(current.rules);
}

export function markMerged() {
  if (draft.conflict) draft.base = draft.conflict.version;
  draft.conflict = null;
  draft.sent = null;
}

export function discard() {
  draft.text = draft.base.rules;
  draft.why = '';
  draft.sent = null;
}

/** @param {string} rules @param {Schemas['Draft']['edit']} [edit] @returns {Promise<Schemas['Checked']>} */
export function check(rules, edit) {
  return send('POST', 'ui/draft', { rules, edit });
}

/** If the user types meanwhile, the edit is made again on what they typed. @param {NonNullable<Schemas['Draft']['edit']>} edit */
export async function editRules(edit) {
  for (;;) {
    const before = draft.text;
    const checked = await check(before, edit);
    if (draft.text === before) {
      draft.text = checked.text;
      draft.checked = checked;
      return repaint();
    }
  }
}

/** What is typed meanwhile stays, as the next edit. */
export async function save() {
  const { base, text, why } = draft;
  draft.sent = text;
  const saved = await makeVersion({ base: base.version, rules: text, why });
  draft.base = saved;
  draft.sent = null;
  draft.conflict = null;
  if (draft.why === why) draft.why = '';
  return described(saved);
}

addEventListener('beforeunload', (event) => isEdited() && event.preventDefault());
