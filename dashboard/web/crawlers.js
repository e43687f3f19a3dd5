import { button, change } from './act.js';
import { get } from './api.js';
import { h } from './dom.js';
import { estimate, untrusted } from './format.js';
import { card, heading, notice, searchLink, table } from './parts.js';

/** @returns {Promise<import('./route.js').View>} */
export async function crawlers() {
  const [{ crawlers, has_robots: hasRobots, robots_trouble: trouble }, current] = await Promise.all([get('crawlers'), get('/v1/rules')]);
  const { block_ai_crawlers: isBlocking, allowed_ai_crawlers: allowed, version: base } = current;
  const toggled = (/** @type {string} */ name) => (allowed.includes(name) ? allowed.filter((it) => it !== name) : [...allowed, name]);
  const some = (/** @type {number} */ requests) => (requests ? estimate(requests) : '–');
  /** @type {import('./parts.js').Column<typeof crawlers[number]>} */
  const name = { title: 'Crawler', cell: (it) => searchLink(it.name) };
  /** @type {import('./parts.js').Column<typeof crawlers[number]>} */
  const exception = {
    title: 'When the switch is on',
    cell: ({ name }) => button('Allow', () => change({ base, allowed_ai_crawlers: toggled(name), why: name }), { 'aria-pressed': String(allowed.includes(name)) }),
  };
  const seen = table(crawlers.filter((it) => it.requests).toSorted((a, b) => b.requests - a.requests), [
    name,
    { title: 'Requests', kind: 'number', cell: (it) => estimate(it.requests) },
    { title: 'Verified', hint: 'From its operator\'s own addresses', kind: 'number', cell: (it) => (it.verified || it.impostors || it.has_address_list ? some(it.verified) : 'not checked') },
    { title: 'Impostors', hint: 'Its name, from another address', kind: 'number', cell: (it) => some(it.impostors) },
    { title: 'Blocked', kind: 'number', cell: (it) => some(it.blocked) },
    { title: 'Against robots.txt', kind: 'number', cell: (it) => (!hasRobots ? 'not known' : it.forbidden ? h('span.badge', {}, estimate(it.forbidden)) : '–') },
    { title: 'Such as', kind: 'wide', cell: (it) => it.forbidden_path && untrusted(it.forbidden_path) },
    exception,
  ], 'None in the last hour.');
  return {
    title: 'AI crawlers',
    content: [
      heading('AI crawlers', button('Block AI crawlers', () => change({ block_ai_crawlers: !isBlocking }), { 'aria-pressed': String(isBlocking) })),
      h('p.muted', {}, isBlocking ? 'They are blocked at every edge, except from /robots.txt.' : 'They are not blocked, unless a rule does that.'),
      notice(trouble ? `The site's robots.txt cannot be fetched: ${trouble}` : hasRobots ? null : 'Give the hub --robots-txt to see which of them ignore it.'),
      card('Seen in the last hour', 'Estimated from samples', seen),
      card('Not seen', null, table(crawlers.filter((it) => !it.requests), [name, exception], 'None.')),
    ],
  };
}
