import { button, change } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { editorCards } from './editor.js';
import { duration, moment, untrusted } from './format.js';
import { card, heading, table } from './parts.js';
import { changed } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** An edge asks at least every 25 s. */
const SILENT_SECONDS = 60;

/** @param {import('./route.js').Route} route @param {Schemas['Control']} control @returns {Promise<import('./route.js').View>} */
export async function rules({ query }, { edges }) {
  const [current, history, earlier] = await Promise.all([
    get('/v1/rules'),
    get('/v1/rules/history'),
    query.version ? get('/v1/rules', { version: query.version }) : null,
  ]);
  const observe = button('Observe only', () => change({ observe_only: !current.observe_only }), {
    'aria-pressed': String(current.observe_only),
    title: 'Every edge lets every request pass, and logs what its rules would have done',
  });
  return {
    title: 'Rules',
    content: [
      heading('Rules', h('span.muted', {}, `Version ${current.version}`), observe),
      await editorCards(current),
      edgesCard(edges, current.version),
      historyCard(history, current.version),
      earlier && card(`Version ${earlier.version}`, switches(earlier), h('pre', {}, earlier.rules || '# No rules')),
    ],
  };
}

/** @param {Schemas['Version']} it */
function switches(it) {
  return `Observe-only is ${it.observe_only ? 'on' : 'off'}, and AI crawlers are ${it.block_ai_crawlers ? 'blocked' : 'let in'}`;
}

/** @param {Schemas['Control']['edges']} edges @param {number} newest */
function edgesCard(edges, newest) {
  const trouble = (/** @type {typeof edges[number]} */ it) =>
    it.trouble ?? (it.heard_seconds_ago > SILENT_SECONDS ? `Not heard from for ${duration(it.heard_seconds_ago)}` : it.running !== newest && 'Fetching');
  const sorted = edges.toSorted((a, b) => Number(!trouble(a)) - Number(!trouble(b)));
  return card('Edges', `${edges.filter((it) => it.running === newest).length} of ${edges.length} run version ${newest}`, table(sorted.slice(0, 100), [
    { title: 'Edge', kind: 'wide', cell: (it) => untrusted(it.name) },
    { title: 'Version', kind: 'number', cell: (it) => h(it.running === newest ? 'span' : 'span.badge', {}, String(it.running ?? 'none')) },
    { title: 'State', cell: (it) => h('div.wrap', {}, untrusted(trouble(it) || 'Up to date')) },
  ], 'No edge or sidecar pulls from this hub, so nothing enforces these rules. Start one with --hub.'));
}

/** @param {Schemas['History']} history @param {number} newest */
function historyCard(history, newest) {
  const start = { version: 0, when: '', who: '', why: '', changes: ['no rules'] };
  return card('History', 'Rolling back restores the AI switch and the models too, and leaves observe-only alone', table(newest && history.length === newest ? [...history, start] : history, [
    { title: 'Version', kind: 'number', cell: (it) => h('a', { href: changed({ version: it.version }) }, String(it.version)) },
    { title: 'When', cell: (it) => it.when && moment(it.when) },
    { title: 'Who', cell: (it) => it.who && untrusted(it.who) },
    { title: 'What', cell: (it) => it.changes.join(', ') },
    { title: 'Why', kind: 'wide', cell: (it) => it.why && untrusted(it.why) },
    { title: 'Change', cell: (it) => it.version !== newest && button('Roll back to this', () => change({ base: newest, rollback_to: it.version })) },
  ], 'Nothing has been changed yet.'));
}
