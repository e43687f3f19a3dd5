// The rules that are being edited. They outlive a refresh and a change of view, and reach the hub only by "Save".

import { act, button, change, redraw, who } from './act.js';
import { send } from './api.js';
import { h } from './dom.js';
import { duration, estimate, percent, untrusted } from './format.js';
import { card, table } from './parts.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const TYPING_MS = 300;
const EXPIRIES = { 600: 'in 10 minutes', 3600: 'in an hour', 86400: 'in a day', 604800: 'in a week', never: 'never' };

/** @type {{base: Schemas['Version'], text: string, why: string} | null} */
let draft = null;
let timer = 0;

const isEdited = () => draft !== null && draft.text !== draft.base.rules;

/** @param {Schemas['Version']} current */
function follow(current) {
  if (!draft || !isEdited()) draft = { base: current, text: current.rules, why: draft?.why ?? '' };
  return draft;
}

/** @param {Schemas['Version']} current @param {NonNullable<Schemas['Draft']['edit']>} edit */
export async function editRules(current, edit) {
  const it = follow(current);
  it.text = (await send('POST', 'ui/draft', { rules: it.text, edit })).text;
}

/** @param {Schemas['Version']} current */
export async function editorCards(current) {
  /** @type {Schemas['Checked']} */
  const checked = await send('POST', 'ui/draft', { rules: follow(current).text });
  const it = follow(current);
  const isSound = checked.text === it.text && !checked.mistakes.length;
  const save = async () => {
    const words = await change({ base: it.base.version, rules: it.text, why: it.why });
    draft = null;
    return words;
  };
  const field = (/** @type {string} */ label, /** @type {string} */ value, /** @type {(text: string) => void} */ keep) =>
    h('input', { 'aria-label': label, placeholder: label, value, maxlength: 200, oninput: (event) => keep(event.currentTarget.value) });
  const isBehind = isEdited() && it.base.rules !== current.rules;
  return [
    card('Rules', 'An edge\'s own rules file comes first', rulesTable(checked, current),
      h('p.banner.warn', { hidden: !isEdited() }, 'These are not saved. The figures are what they would have done.'),
      h('div.controls.saving', {},
        field('Why', it.why, (text) => (it.why = text)),
        field('Your name', who(), (text) => localStorage.setItem('whorl-name', text)),
        button('Discard', async () => void (draft = null), { disabled: !isEdited() }),
        button('Save', save, { class: 'primary', disabled: !isEdited() || !isSound })),
      h('div', { hidden: !isBehind },
        h('p.banner.danger', {}, `Someone else has changed the rules since version ${it.base.version}. Here are theirs. Take what is to stay into your text.`),
        h('pre', {}, isBehind && current.rules),
        button('I have merged them', async () => void (it.base = current)))),
    card('As a file', 'docs/rules.md has the language', editor(it, checked)),
  ];
}

/** @param {Schemas['Checked']} checked @param {Schemas['Version']} current */
function rulesTable({ rules, mistakes }, current) {
  const expiry = (/** @type {typeof rules[number]} */ { name, expires_in_seconds: left }) =>
    h('select', {
      'aria-label': 'Expires',
      onchange: ({ currentTarget: { value } }) => act(() => editRules(current, { expire_in: [name, Number(value) || null] })),
    },
    h('option', { value: '', selected: true, hidden: true }, left === null ? 'never' : left ? `in ${duration(left)}` : 'has expired'),
    Object.entries(EXPIRIES).map(([value, text]) => h('option', { value }, text)));
  return table(rules, [
    { title: 'Rule', kind: 'wide', cell: (it) => untrusted(it.name) },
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
      cell: ({ hit, action }) => (hit?.requests ? h(hit.human && action === 'block' ? 'span.badge' : 'span', {}, percent(hit.human / hit.requests)) : '–'),
    },
    { title: 'Expires', cell: expiry },
    {
      title: 'Change',
      cell: ({ name, log_only: logOnly }) => h('span.buttons', {},
        button('Log only', () => editRules(current, { log_only: [name, !logOnly] }), { 'aria-pressed': String(logOnly) }),
        button('Remove', () => editRules(current, { remove: name }))),
    },
  ], mistakes.length ? 'The file below has a mistake.' : 'None. Write one below, or take the one that a fingerprint\'s page suggests.');
}

/** A copy of the text lies under the field, and carries the marks. @param {{text: string}} it @param {Schemas['Checked']} checked */
function editor(it, checked) {
  const mistakes = checked.text === it.text ? checked.mistakes : [];
  const lines = it.text.split('\n').map((line, index) => {
    const mistake = mistakes.find((mistake) => mistake.line === index + 1);
    const letters = [...line];
    const at = (mistake?.column ?? 1) - 1;
    return mistake ? h('div.wrong', {}, letters.slice(0, at).join(''), h('mark', {}, letters[at] ?? ' '), letters.slice(at + 1).join('')) : h('div', {}, line || ' ');
  });
  const oninput = (/** @type {{currentTarget: HTMLTextAreaElement}} */ event) => {
    if (draft) draft.text = event.currentTarget.value;
    clearTimeout(timer);
    timer = window.setTimeout(redraw, TYPING_MS);
  };
  return [
    h('div.editor', {}, h('pre', { 'aria-hidden': 'true' }, lines),
      h('textarea', { 'aria-label': 'Rules file', spellcheck: 'false', autocapitalize: 'off', oninput }, it.text)),
    h('div.mistakes', { role: 'alert' }, mistakes.map((it) => h('p.banner.danger', {}, h('strong', {}, `Line ${it.line}, column ${it.column}: `), `${it.cause}. Help: ${it.help}`))),
  ];
}

addEventListener('beforeunload', (event) => isEdited() && event.preventDefault());
