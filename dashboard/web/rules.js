import { button, change } from './act.js';
import { get } from './api.js';
import { isSilent } from './banners.js';
import { h } from './dom.js';
import { loadEditor } from './editor.js';
import { duration, lines, untrusted } from './format.js';
import { loadHistory } from './history.js';
import { card, heading, table } from './parts.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** @param {import('./route.js').Route} route @param {Schemas['Control']} control @returns {Promise<import('./route.js').View>} */
export async function rules({ query }, { edges }) {
  const [current, history] = await Promise.all([get('/v1/rules'), loadHistory(query)]);
  const editor = await loadEditor(current);
  const observe = () => button('Observe only', () => change({ observe_only: !current.observe_only }), {
    'aria-pressed': String(current.observe_only),
    title: 'Every edge lets every request pass, and logs what its rules would have done',
  });
  const draw = () => [
    heading('Rules', h('span.muted', {}, `Version ${current.version}`), observe()),
    editor(),
    edgesCard(edges, current.version),
    history(current.version),
  ];
  return { title: 'Rules', draw, ofFilter: 'The filter has no bearing on this view.' };
}

/** @param {Schemas['Control']['edges']} edges @param {number} newest */
function edgesCard(edges, newest) {
  const trouble = (/** @type {typeof edges[number]} */ it) =>
    it.trouble ?? (isSilent(it) ? `Not heard from for ${duration(it.heard_seconds_ago)}` : it.running !== newest && 'Fetching');
  const sorted = edges.toSorted((a, b) => Number(!trouble(a)) - Number(!trouble(b)));
  return card('Edges', `${edges.filter((it) => it.running === newest && !isSilent(it)).length} of ${edges.length} run version ${newest}`, table(sorted.slice(0, 100), (it) => it.name, [
    { title: 'Edge', kind: 'wide', cell: (it) => untrusted(it.name) },
    { title: 'Version', kind: 'number', cell: (it) => h(it.running === newest ? 'span' : 'span.badge', {}, String(it.running ?? 'none')) },
    { title: 'State', cell: (it) => (it.trouble ? lines(it.trouble) : h('div.wrap', {}, trouble(it) || 'Up to date')) },
  ], 'No edge or sidecar pulls from this hub, so nothing enforces these rules. Start one with --hub.'));
}
