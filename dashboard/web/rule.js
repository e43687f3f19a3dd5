// Whether a fingerprint is safe to block, and the rule to copy.

import { button } from './act.js';
import { get } from './api.js';
import { h, repaint } from './dom.js';
import { editRules, follow } from './draft.js';
import { count, counted, estimate, spelled } from './format.js';
import { card, choices } from './parts.js';
import { changed, current, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const VERDICTS = {
  browsers: ['danger', 'Ordinary browsers share this fingerprint. Do not block it.'],
  unclear: ['warn', 'People may be using this fingerprint. Challenge it rather than block it.'],
  automated: ['good', 'No sign of ordinary browsers. It can be blocked.'],
  verified: ['danger', 'This is a verified bot. Block it only if you do not want what its operator does for you.'],
  git: ['danger', 'These are git clones. Leave them alone, unless you mean to stop people from fetching your repositories.'],
};
const COPY = 'Copy rule';
const COPIED_MS = 2000;

let copyLabel = COPY;

/** @param {Schemas['Advice']} advice @param {boolean} lacksRule */
export function adviceCard({ who, reasons, cautions }, lacksRule) {
  const [tone, verdict] = VERDICTS[who];
  const findings = h('ul', {}, reasons.map((it) => h('li', {}, it)), cautions.map((it) => h('li', {}, h('strong', {}, 'But: '), it)));
  return card('Is it safe to block?', null, h(`p.banner.${cautions.length && tone === 'good' ? 'warn' : tone}`, {}, h('strong', {}, verdict)), findings,
    ['git', 'verified'].includes(who) && lacksRule && h('p', {}, h('a', { href: changed({ action: 'block' }) }, 'Write a rule all the same')));
}

/** @param {Schemas['Suggestion']} rule @param {Schemas['Advice']} advice @param {string | undefined} target */
export function ruleCard(rule, advice, target) {
  const snippet = rule.snippets.find((it) => it.target.toLowerCase() === target) ?? rule.snippets[0];
  // The order does not depend on the choice, and the choice does not wait for the hub, so the arrow keys can walk the list.
  const paths = [...new Set(['*', ...rule.paths, rule.path ?? '*'])];
  const chosen = paths.find((path) => path === current().query.path) ?? rule.path ?? '*';
  const scope = h(
    'select',
    { 'aria-label': 'Where', value: chosen, onchange: (event) => location.replace(changed({ path: event.currentTarget.value })) },
    paths.map((path) => h('option', { key: path, value: path }, path === '*' ? 'everywhere' : `on ${spelled(path.replace('/#*', '/123*'))}`)),
  );
  const isRisky = rule.action === 'block' && advice.who !== 'automated';
  return card(
    'Rule',
    choices('For', 'for', snippet.target.toLowerCase(), rule.snippets.map((it) => [it.target.toLowerCase(), it.target])),
    h('div.controls', {}, choices('Action', 'action', rule.action, [['block', 'Block'], ['challenge', 'Challenge']]), scope,
      h('button', { type: 'button', onclick: copy, 'aria-live': 'polite' }, copyLabel),
      button('Make it live…', () => propose(rule.snippets[0].text), { class: 'primary', disabled: chosen !== (rule.path ?? '*') })),
    h('pre', { id: 'rule' }, snippet.text),
    h('p.muted', {}, snippet.note),
    h('p', { id: 'preview' }, preview(rule)),
    h('p.banner.warn', { hidden: rule.is_under_attack || !rule.path }, 'None of its paths is rising, failing or being crawled. Choose the one that you mean.'),
    h('p.banner.warn', { hidden: !rule.hits_assets || rule.action !== 'challenge' }, 'No challenge can be shown in place of an image. People who have no pass would lose these files too.'),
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
    rise ? `. This path had ${estimate(rise.before_per_minute)} a minute from it before the rise, and ${estimate(rise.now_per_minute)} lately.` : '.',
  ];
}

/** It is still to be saved. @param {string} rule */
async function propose(rule) {
  follow(await get('/v1/rules'));
  await editRules({ add: rule });
  location.hash = to('rules');
}

/** Copies what is on the screen, which is what was read. */
async function copy() {
  const rule = /** @type {HTMLElement} */ (document.getElementById('rule'));
  getSelection()?.selectAllChildren(rule);
  // A hub is often reached over plain HTTP, where there is no navigator.clipboard.
  const isCopied = await (navigator.clipboard?.writeText(rule.textContent ?? '').then(() => true, () => false) ?? document.execCommand('copy'));
  relabel(isCopied ? 'Copied' : 'Selected: copy it');
  setTimeout(() => relabel(COPY), COPIED_MS);
}

/** @param {string} label */
function relabel(label) {
  copyLabel = label;
  repaint();
}
