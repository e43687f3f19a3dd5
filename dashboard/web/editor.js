// The editor of the rules: a table of them, and their file.

import { act, button, ownVersions, pending, versionsAfter } from './act.js';
import { get } from './api.js';
import { caller, typedName } from './caller.js';
import { h, refresh, repaint } from './dom.js';
import { check, discard, draft, editRules, follow, isConflict, isEdited, markMerged, save, textAfter } from './draft.js';
import { duration, estimate, roughShare, untrusted } from './format.js';
import { diffLines } from './history.js';
import { card, table } from './parts.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const TYPING_MS = 300;
const EXPIRIES = { 600: 'in 10 minutes', 3600: 'in an hour', 86400: 'in a day', 604800: 'in a week', never: 'never' };

let timer = 0;

/** Asks the hub what the editor needs, and gives the function that draws it. @param {Schemas['Version']} current */
export async function loadEditor(current) {
  const from = draft.base.version;
  const isNewConflict = isConflict(current) && !draft.conflict;
  const [checked, diff, since] = await Promise.all([
    check(textAfter(current)),
    isNewConflict ? get('diff', { from, to: current.version }) : null,
    isNewConflict ? versionsAfter(from) : [],
  ]);
  const others = since.filter((it) => it.version <= current.version && it.changes.includes('rules') && !ownVersions.has(it.version));
  const authors = [...new Set(others.map((it) => it.who || 'unnamed'))];
  let isNew = true;
  return () => {
    if (isNew) {
      follow(current);
      if (checked.text === draft.text) draft.checked = checked;
      if (diff && draft.base.version === from && isConflict(current)) draft.conflict ??= { version: current, diff, authors };
    }
    isNew = false;
    return editorCards();
  };
}

function editorCards() {
  const isWrong = draft.checked.text === draft.text && draft.checked.mistakes.length > 0;
  const field = (/** @type {string} */ label, /** @type {string} */ value, /** @type {(text: string) => void} */ keep) =>
    h('input', { 'aria-label': label, placeholder: label, value, maxlength: 200, oninput: (event) => keep(event.currentTarget.value) });
  const isIdle = !isEdited() && !pending;
  return [
    card('Rules', 'An edge\'s own rules file comes first', rulesTable(draft.checked),
      h('p.banner.warn', { hidden: !isEdited() }, 'These are not saved. The figures are what they would have done.', effects(draft.checked)),
      h('div.controls.saving', {},
        field('Why', draft.why, (text) => (draft.why = text)),
        !caller?.name && field('Your name', typedName(), (text) => localStorage.setItem('whorl-name', text)),
        h('button', { type: 'button', onclick: ondiscard, disabled: !isEdited() || pending > 0 }, 'Discard'),
        button('Save', save, { class: 'primary', disabled: isIdle || isWrong })),
      draft.conflict && conflict(draft.conflict)),
    card('As a file', 'docs/rules.md has the language', editor()),
  ];
}

/** What a save would do that may come as a surprise. @param {Schemas['Checked']} checked */
function effects({ rules, added, removed }) {
  const named = (/** @type {string[]} */ names) => untrusted(names.map((name) => `"${name}"`).join(', '));
  const idle = rules.filter((it, index) => index > 0 && added.includes(it.name) && it.hit?.requests === 0).map((it) => it.name);
  return [
    removed.length > 0 && h('strong', {}, ' Saving removes ', named(removed), '.'),
    idle.length > 0 && [' No sampled request would have reached and matched ', named(idle), '. An earlier rule may take them first.'],
  ];
}

function ondiscard() {
  discard();
  repaint();
  refresh();
}

/** @param {NonNullable<typeof draft.conflict>} it */
function conflict({ version, diff, authors }) {
  const author = authors.length ? ['Someone else (', untrusted(authors.join(', ')), ') has'] : 'You have';
  return h('div.stack', {},
    h('p.banner.danger', {}, author, ` changed the rules since you began, up to version ${version.version}. Take what is to stay into your text.`),
    diffLines(diff),
    h('details', {}, h('summary', {}, `The whole of version ${version.version}`), h('pre', {}, version.rules)),
    h('p', {}, button('I have merged them', async () => markMerged())));
}

/** @param {Schemas['Checked']} checked */
function rulesTable({ rules, mistakes }) {
  const expiry = (/** @type {typeof rules[number]} */ { name, expires_in_seconds: left }) =>
    h('select', {
      'aria-label': 'Expires',
      value: '',
      onchange: ({ currentTarget: { value } }) => act(() => editRules({ expire_in: [name, Number(value) || null] })),
    },
    h('option', { value: '', hidden: true }, left === null ? 'never' : left ? `in ${duration(left)}` : 'has expired'),
    Object.entries(EXPIRIES).map(([value, text]) => h('option', { value }, text)));
  return table(rules, (it) => it.name, [
    { title: 'Rule', kind: 'wide', cell: (it) => h('div.wrap', {}, untrusted(it.name)) },
    { title: 'Action', cell: (it) => (it.log_only ? `would ${it.action}` : it.action) },
    {
      title: 'Last hour',
      hint: 'Estimated from samples, which have no headers, queries or bodies. For a rate limit, all that it would count',
      kind: 'number',
      cell: ({ hit }) => (hit ? estimate(hit.requests) : 'not known'),
    },
    {
      title: 'Looked human',
      hint: 'Scored 30 or more',
      kind: 'number',
      cell: ({ hit, action }) => (hit?.requests ? h(hit.human && ['block', 'redirect', 'respond'].includes(action) ? 'span.badge' : 'span', {}, roughShare(hit.human / hit.requests)) : '–'),
    },
    { title: 'Expires', cell: expiry },
    {
      title: 'Change',
      cell: ({ name, log_only: logOnly }) => h('span.buttons', {},
        button('Log only', () => editRules({ log_only: [name, !logOnly] }), { 'aria-pressed': String(logOnly) }),
        button('Remove', () => editRules({ remove: name }))),
    },
  ], mistakes.length ? 'The file below has a mistake.' : 'None. Write one below, or take the one that a fingerprint\'s page suggests.');
}

/** @param {{currentTarget: HTMLTextAreaElement}} event */
function oninput(event) {
  draft.text = event.currentTarget.value;
  repaint();
  clearTimeout(timer);
  timer = window.setTimeout(async () => {
    // The next refresh says so if the hub does not answer.
    const checked = await check(draft.text).catch(() => null);
    if (checked?.text === draft.text) draft.checked = checked;
    repaint();
  }, TYPING_MS);
}

/** A copy of the text lies under the field, and carries the marks. */
function editor() {
  const mistakes = draft.checked.text === draft.text ? draft.checked.mistakes : [];
  const lines = draft.text.split('\n').map((line, index) => {
    const mistake = mistakes.find((mistake) => mistake.line === index + 1);
    const letters = [...line];
    const at = (mistake?.column ?? 1) - 1;
    return mistake ? h('div.wrong', {}, letters.slice(0, at).join(''), h('mark', {}, letters[at] ?? ' '), letters.slice(at + 1).join('')) : h('div', {}, line || ' ');
  });
  return [
    h('div.editor', {}, h('pre', { 'aria-hidden': 'true' }, lines),
      h('textarea', { 'aria-label': 'Rules file', spellcheck: false, autocapitalize: 'off', value: draft.text, oninput })),
    h('div.mistakes', { role: 'alert' }, mistakes.map((it) => h('p.banner.danger', {}, h('strong', {}, `Line ${it.line}, column ${it.column}: `), `${it.cause}. Help: ${it.help}`))),
  ];
}
