// Whether a fingerprint is safe to block, and the rule to copy.

import { button } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { editRules } from './editor.js';
import { count, counted, estimate, rate, untrusted } from './format.js';
import { card, choices } from './parts.js';
import { changed, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const VERDICTS = {
  browsers: ['danger', 'Ordinary browsers share this fingerprint. Do not block it.'],
  unclear: ['warn', 'People may be using this fingerprint. Challenge it rather than block it.'],
  automated: ['good', 'No sign of ordinary browsers. It can be blocked.'],
};
const COPIED_MS = 2000;

/** @param {Schemas['Advice']} advice */
export function adviceCard({ who, reasons, cautions }) {
  const [tone, verdict] = VERDICTS[who];
  const findings = h('ul', {}, reasons.map((it) => h('li', {}, it)), cautions.map((it) => h('li', {}, h('strong', {}, 'But: '), it)));
  return card('Is it safe to block?', null, h(`p.banner.${cautions.length ? 'warn' : tone}`, {}, h('strong', {}, verdict)), findings);
}

/** @param {Schemas['Suggestion']} rule @param {Schemas['Advice']} advice @param {string | undefined} target */
export function ruleCard(rule, advice, target) {
  const snippet = rule.snippets.find((it) => it.target.toLowerCase() === target) ?? rule.snippets[0];
  const paths = [...new Set(['*', rule.path ?? '*', ...rule.paths])];
  const scope = h(
    'select',
    { 'aria-label': 'Where', onchange: (event) => (location.hash = changed({ path: event.currentTarget.value })) },
    paths.map((path) => h('option', { value: path, selected: path === (rule.path ?? '*') }, path === '*' ? 'everywhere' : `on ${untrusted(path).textContent}`)),
  );
  const isRisky = rule.action === 'block' && advice.who !== 'automated';
  return card(
    'Rule',
    choices('For', 'for', snippet.target.toLowerCase(), rule.snippets.map((it) => [it.target.toLowerCase(), it.target])),
    h('div.controls', {}, choices('Action', 'action', rule.action, [['block', 'Block'], ['challenge', 'Challenge']]), scope,
      h('button', { type: 'button', onclick: copy, 'aria-live': 'polite' }, 'Copy rule'),
      button('Make it live…', () => propose(rule.snippets[0].text), { class: 'primary' })),
    h('pre', { id: 'rule' }, snippet.text),
    h('p.muted', {}, snippet.note),
    h('p', { id: 'preview' }, preview(rule)),
    h('p.banner.warn', { hidden: rule.is_under_attack || !rule.path }, 'None of its paths is rising or failing. Choose the one that you mean.'),
    h('p.banner.danger', { hidden: !isRisky }, 'This would block the people who share the fingerprint.'),
  );
}

/** @param {Schemas['Suggestion']} rule */
function preview({ action, path, requests, browser_requests: browsers, rise }) {
  const hit = path ? `${estimate(requests)} requests` : counted(requests, 'request');
  return [
    `In the last hour it would have ${action === 'block' ? 'blocked' : 'challenged'} `,
    h('strong', {}, hit),
    browsers !== null && `, of which ${path ? estimate(browsers) : count(browsers)} claimed to be a browser`,
    rise ? `. This path had ${rate(rise.before_per_minute)} a minute from it before the rise, and ${rate(rise.now_per_minute)} lately.` : '.',
  ];
}

/** It is still to be saved. @param {string} rule */
async function propose(rule) {
  await editRules(await get('/v1/rules'), { add: rule });
  location.hash = to('rules');
}

/** Copies what is on the screen, which is what was read. @param {MouseEvent} event */
async function copy(event) {
  const [button, rule] = [/** @type {HTMLElement} */ (event.currentTarget), /** @type {HTMLElement} */ (document.getElementById('rule'))];
  getSelection()?.selectAllChildren(rule);
  // A hub is often reached over plain HTTP, where there is no navigator.clipboard.
  const isCopied = await (navigator.clipboard?.writeText(rule.textContent ?? '').then(() => true, () => false) ?? document.execCommand('copy'));
  button.textContent = isCopied ? 'Copied' : 'Selected: copy it';
  setTimeout(() => (button.textContent = 'Copy rule'), COPIED_MS);
}
