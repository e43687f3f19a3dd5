// Refused requests, why each was refused, and a way in for its visitor.

import { button, correct, makeVersion } from './act.js';
import { get, send } from './api.js';
import { h, repaint } from './dom.js';
import { untrusted } from './format.js';
import { choices, heading, keysOf, pager, searchLink } from './parts.js';
import { changed, filterIn, to } from './route.js';
import { searchBox } from './typing.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @typedef {Schemas['Requests']['rows'][number]} Row */

const PAGE = 25;
const REFUSALS = { block: 'Blocked', challenge: 'Challenged', rate_limit: 'Told to wait', redirect: 'Redirected', respond: 'Answered' };
const ACTIONS = { ...REFUSALS, log: 'Logged', allow: 'Passed' };

/** What the list shows. @type {{address: string, rows: Row[]} | null} */
let listed = null;
/** A finger leaves its `:hover` behind, so that alone does not tell. */
let isUnderPointer = false;

/** @param {import('./route.js').Context} context @returns {Promise<import('./route.js').View>} */
export async function refusals({ query, hub }) {
  const { q, action, until } = query;
  const offset = Number(query.offset ?? 0);
  const { total, rows } = await get('requests', { ...filterIn(query), q, action, until, offset: query.offset, limit: PAGE });
  const draw = () => [
    heading('Refusals',
      searchBox('Address, request id, URL or agent', q, (text) => changed({ q: text, offset: null, until: null })),
      choices('Action', 'action', action ?? '', [['', 'All'], ...Object.entries(REFUSALS)])),
    h('p.muted', {}, 'The hub keeps up to 50,000 of each action, for 7 days. Of a flood it keeps only a part.'),
    h('section.card', { 'aria-label': 'Refusals' }, rows.length ? refusalList(rows, hub, query) : noRefusal(query)),
    // Later pages hold still while more requests are refused.
    pager({ offset, shown: rows.length, total, size: PAGE }, { until: until ?? rows[0]?.request.ts }),
  ];
  return { title: 'Refusals', draw };
}

/** @param {Record<string, string>} query */
export function noRefusal(query) {
  const cleared = Object.fromEntries(Object.keys(filterIn(query)).map((name) => [name, null]));
  if (!Object.keys(cleared).length) return h('p.muted', {}, 'No such refusal is kept.');
  return h('p.muted', {}, 'No such refusal fits the filter. ', h('a', { href: changed(cleared) }, 'Look without it'), '.');
}

/**
 * The rows hold still under the pointer, so that a click lets in whom it was aimed at.
 * @param {Row[]} newest @param {Schemas['Hub']} hub @param {Record<string, string>} query the view's
 */
export function refusalList(newest, hub, query) {
  const address = JSON.stringify(query);
  const rows = listed?.address === address && isUnderPointer && document.querySelector('.refusals:hover') ? listed.rows : newest;
  listed = { address, rows };
  const keys = keysOf(rows, ({ request }) => [request.request_id, request.ts, request.ip, request.path]);
  return h('ol.refusals', { onpointerenter: onpointer, onpointerleave: onpointer }, rows.map((row, index) => h('li', { key: keys[index] }, refusal(row, hub))));
}

/** @param {PointerEvent} event */
function onpointer(event) {
  isUnderPointer = event.type === 'pointerenter';
  if (!isUnderPointer && event.pointerType === 'mouse') repaint();
}

/** @param {Row} row @param {Schemas['Hub']} hub */
function refusal({ key, request }, hub) {
  const { ip, request_id: id, rule } = request;
  const network = ip && networkOf(ip, hub.anonymized);
  const subject = id ?? ip;
  const facts = [
    `${request.ts?.slice(0, 19).replace('T', ' ')} UTC`,
    ip && searchLink(ip),
    request.country && untrusted(request.country),
    h('a', { href: to(`fingerprints/${key}`), title: request.ua }, untrusted(request.client)),
    id && ['Request id ', h('code', {}, untrusted(id))],
  ];
  return [
    h('div.what', {},
      h('p', {}, h('span.badge', {}, ACTIONS[request.reply ?? request.action]), ' ', h('strong', {}, untrusted(`${request.method ?? ''} ${request.host ?? ''}${request.path ?? ''}`.trim() || 'A request')), rule && [' by ', untrusted(rule)]),
      h('p.muted', {}, facts.filter(Boolean).map((fact, index) => [index > 0 && ' · ', fact])),
      h('ul', {}, request.reasons.map((reason) => h('li', {}, untrusted(reason))))),
    h('div.buttons', {},
      network && button('Let this visitor in', () => letIn(network, rule), { title: `Adds a rule that allows ${network} for a day` }),
      subject && button('Really a person', () => correct(subject, 'human'), { title: `For training: ${subject}` })),
  ];
}

/** One IPv6 visitor has a whole /64. @param {string} ip @param {boolean} isAnonymized */
function networkOf(ip, isAnonymized) {
  const isCut = isAnonymized && /(\.0|::)$/.test(ip);
  if (ip.includes(':')) return `${ip}/${isCut ? 48 : 64}`;
  return `${ip}/${isCut ? 24 : 32}`;
}

/** At once, and apart from any edits that are not saved. @param {string} network @param {string | null} rule */
async function letIn(network, rule) {
  const current = await get('/v1/rules');
  /** @type {Schemas['Checked']} */
  const edited = await send('POST', 'ui/draft', { rules: current.rules, edit: { let_in: network } });
  const [exception] = edited.rules;
  const { version } = await makeVersion({ base: current.version, rules: edited.text, why: exception?.name });
  const isTheHubs = rule === 'protection' || edited.rules.some((it) => it.name === rule);
  const caveat = rule === 'AI crawler switch'
    ? ' But the AI crawler switch comes first, and still blocks it: allow the crawler under AI crawlers.'
    : rule && !isTheHubs ? ` If "${rule}" is in an edge's own rules file, it comes first and still holds.` : '';
  return `Version ${version} has the rule "${exception.name}", which lasts a day.${caveat}`;
}
