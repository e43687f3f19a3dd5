// The versions of the rules, and what each changed.

import { button, change } from './act.js';
import { get } from './api.js';
import { author } from './caller.js';
import { h } from './dom.js';
import { moment, spelled, untrusted } from './format.js';
import { card, nothing, pager, table } from './parts.js';
import { changed } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

const PAGE = 100;

/** Asks the hub for a page of the history, and gives the function that draws it. @param {Record<string, string>} query */
export async function loadHistory({ offset: start, version }) {
  const [versions, chosen, diff] = await Promise.all([
    get('/v1/rules/history', { offset: start, limit: PAGE }),
    version ? get('/v1/rules', { version }) : null,
    version ? get('diff', { to: version }) : null,
  ]);
  const offset = Number(start ?? 0);
  const first = { version: 0, when: '', who: '', why: '', changes: ['no rules'] };
  const rows = versions.at(-1)?.version === 1 ? [...versions, first] : versions;
  return (/** @type {number} */ newest) => card('History', 'Rolling back restores the AI switch and the models too, and leaves observe-only alone',
    chosen && diff && versionDetails(chosen, diff),
    table(rows, (it) => it.version, [
      { title: 'Version', kind: 'number', cell: (it) => h('a', { href: changed({ version: it.version }) }, String(it.version)) },
      { title: 'When', cell: (it) => it.when && moment(it.when) },
      { title: 'Who', cell: author },
      { title: 'What', cell: (it) => h('a', { href: changed({ version: it.version }), title: 'Show what changed' }, it.changes.join(', ') || 'nothing') },
      { title: 'Why', kind: 'wide', cell: (it) => it.why && untrusted(it.why) },
      { title: 'Change', cell: (it) => it.version !== newest && button('Roll back to this', () => change({ base: newest, rollback_to: it.version })) },
    ], 'Nothing has been changed yet.'),
    newest > PAGE && pager({ offset, shown: versions.length, total: newest, size: PAGE }));
}

/** @param {Element | null} element */
function reveal(element) {
  element?.scrollIntoView({ block: 'nearest' });
}

/** @param {Schemas['Version']} it @param {Schemas['Diff']} diff */
function versionDetails(it, diff) {
  return h('section.stack', { key: it.version, 'aria-label': `Version ${it.version}`, ref: reveal },
    h('h3', {}, `What version ${it.version} changed: ${it.changes.join(', ') || 'nothing'}`),
    diff.length ? diffLines(diff) : nothing('The text of the rules stayed the same.'),
    h('details', {}, h('summary', {}, 'All of it'),
      h('p', {}, `Observe-only is ${it.observe_only ? 'on' : 'off'}, and AI crawlers are ${it.block_ai_crawlers ? 'blocked' : 'let in'}.`),
      h('pre', {}, it.rules || '# No rules')));
}

/** @param {Schemas['Diff']} diff */
export function diffLines(diff) {
  const line = (/** @type {string} */ text) => h({ '+': 'ins', '-': 'del' }[text[0]] ?? 'span', {}, `${spelled(text.replaceAll('\t', ' '))}\n`);
  return diff.map((part) => h('pre.diff', {}, part.map(line)));
}
