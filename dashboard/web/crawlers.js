import { button, change } from './act.js';
import { get } from './api.js';
import { isSilent } from './banners.js';
import { h } from './dom.js';
import { estimate, untrusted } from './format.js';
import { card, heading, notice, searchLink, table } from './parts.js';
import { filterIn, to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function crawlers({ query, control }) {
  const [{ crawlers, has_robots: hasRobots, robots_trouble: trouble }, current, protection] = await Promise.all([
    get('crawlers', filterIn(query)), get('/v1/rules'), get('/v1/protection'),
  ]);
  const { block_ai_crawlers: isBlocking, allowed_ai_crawlers: allowed } = current;
  const some = (/** @type {number} */ requests) => (requests ? estimate(requests) : '–');
  /** @type {import('./parts.js').Column<typeof crawlers[number]>} */
  const name = { title: 'Crawler', cell: (it) => searchLink(it.name) };
  /** @type {import('./parts.js').Column<typeof crawlers[number]>} */
  const exception = {
    title: 'When the switch is on',
    cell: ({ name, refused_by: rule }) => [
      button('Allow', () => allow(name, !allowed.includes(name), rule), { 'aria-pressed': String(allowed.includes(name)) }),
      rule && h('div.muted.wrap', {}, 'The rule ', h('a', { href: to('rules') }, untrusted(rule)), ' stops it either way.'),
    ],
  };
  const seen = () => table(crawlers.filter((it) => it.requests).toSorted((a, b) => b.requests - a.requests), (it) => it.name, [
    name,
    { title: 'Requests', kind: 'number', cell: (it) => estimate(it.requests) },
    { title: 'Verified', hint: 'From its operator\'s own addresses', kind: 'number', cell: (it) => (it.verified || it.impostors || it.has_address_list ? some(it.verified) : 'not checked') },
    { title: 'Impostors', hint: 'Its name, from another address', kind: 'number', cell: (it) => some(it.impostors) },
    { title: 'Blocked', kind: 'number', cell: (it) => some(it.blocked) },
    { title: 'Against robots.txt', kind: 'number', cell: (it) => (!hasRobots ? 'not known' : it.forbidden ? h('span.badge', {}, estimate(it.forbidden)) : '–') },
    { title: 'Such as', kind: 'wide', cell: (it) => it.forbidden_path && untrusted(it.forbidden_path) },
    exception,
  ], 'None in the last hour.');
  const draw = () => [
    heading('AI crawlers', button('Block AI crawlers', () => change({ block_ai_crawlers: !isBlocking }), { 'aria-pressed': String(isBlocking) })),
    h('p.muted', {}, state(current, control?.edges ?? [], protection)),
    notice(trouble ? `The site's robots.txt cannot be fetched: ${trouble}` : hasRobots ? null : 'Give the hub --robots-txt to see which of them ignore it.'),
    card('Seen in the last hour', 'Estimated from samples', seen()),
    card('Not seen', null, table(crawlers.filter((it) => !it.requests), (it) => it.name, [name, exception], 'None.')),
  ];
  return { title: 'AI crawlers', draw };
}

/** @param {Schemas['Version']} current @param {Schemas['Control']['edges']} edges @param {Schemas['Protection']} protection */
function state(current, edges, protection) {
  if (!current.block_ai_crawlers) return 'They are not blocked, unless a rule does that.';
  if (current.observe_only) return 'The switch is on, but none is blocked while observe-only is on.';
  if (!edges.length) return 'The switch is on, but none is blocked: no edge or sidecar follows this hub.';
  const isDry = (/** @type {string} */ name) => protection.edges.some((edge) => edge.name === name && edge.dry_run);
  const enforcing = edges.filter((edge) => edge.running === current.version && !isDry(edge.name) && !isSilent(edge)).length;
  const where = enforcing === edges.length ? 'every edge' : `${enforcing} of ${edges.length} edges`;
  return `They are blocked at ${where}, except from /robots.txt${current.allowed_ai_crawlers.length ? ' and those that you allow' : ''}.`;
}

/** It starts from the hub's newest list, so that two quick clicks both hold. @param {string} name @param {boolean} isAllowed @param {string | null} rule */
async function allow(name, isAllowed, rule) {
  const { version, allowed_ai_crawlers: allowed } = await get('/v1/rules');
  const others = allowed.filter((it) => it !== name);
  const words = await change({ base: version, allowed_ai_crawlers: isAllowed ? [...others, name] : others, why: name });
  return isAllowed && rule ? `${words} But the rule "${rule}" still blocks ${name}.` : words;
}
