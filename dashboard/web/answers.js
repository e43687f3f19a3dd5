// The Overview's answers: who is here, what was stopped, and whether the origin is well.

import { figure } from './chart.js';
import { h } from './dom.js';
import { estimate, RANGES, roughShare, time } from './format.js';
import { KIND_NAMES, KINDS, kindsInWords, shareOf, stopped } from './kinds.js';
import { card } from './parts.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas['Overview']} Overview */
/** @typedef {import('./api.js').Schemas['Totals']} Totals */

/** More of the answers than this being 5xx is a failure. */
const MAX_FAILED = 0.05;
/** Fewer 5xx answers are no pattern. */
const MIN_FAILED = 3;
const SLOW_MS = 2000;
/** An origin that takes twice as long as it did has slowed, unless it is still quicker than this. */
const QUICK_MS = 200;

/** @param {Overview} overview */
export function whoCard(overview) {
  const { totals, range } = overview;
  const kinds = KIND_NAMES.map((kind) => h('li', { key: kind },
    h(`a.key.${kind}`, { href: to('traffic', { kind, range: null }) }, h('strong', {}, roughShare(shareOf(totals, kind))), ` ${KINDS[kind][0]}`),
    h('div.muted', {}, KINDS[kind][1])));
  const readout = (/** @type {{totals: Totals}} */ point) => KIND_NAMES.map((kind) => h(`span.key.${kind}`, {}, `${estimate(point.totals[kind])} ${KINDS[kind][0]}`));
  return card('Who is here', `Requests of the last ${RANGES[range]}, estimated from samples`,
    h('ul.legend', {}, kinds), figure('kinds', kindsInWords(totals) || 'No requests', overview, readout));
}

/** @param {Overview} overview */
export function stoppedCard({ totals, range }) {
  /** @type {[number, string, string][]} */
  const parts = [[totals.blocked, 'blocked', 'block'], [totals.challenged, 'challenged', 'challenge'], [totals.limited, 'told to wait', 'rate_limit']];
  const links = parts.filter(([requests]) => requests).map(([requests, words, action], index) =>
    [index > 0 && ', ', h('a', { href: to('refusals', { action }) }, `${estimate(requests)} ${words}`)]);
  return card('What was stopped', null,
    h('p.answer', {}, stopped(totals) ? `${roughShare(Math.min(1, stopped(totals) / totals.requests))} of requests were stopped.` : 'Nothing was stopped.'),
    h('p.muted', {}, `In the last ${RANGES[range]}`, links.length > 0 && [': ', links], '.'));
}

/** @param {Overview} overview @returns {'failing' | 'slow' | 'well' | 'unknown'} */
export function originState({ recent, earlier }) {
  const mean = (/** @type {Totals} */ it) => it.origin_ms / it.timed;
  if (!recent.answered) return 'unknown';
  if (recent.failed >= Math.min(MIN_FAILED, recent.answered) && recent.failed > MAX_FAILED * recent.answered) return 'failing';
  return mean(recent) > SLOW_MS || mean(recent) > Math.max(QUICK_MS, 2 * mean(earlier)) ? 'slow' : 'well';
}

/** @param {Overview} overview */
export function originCard(overview) {
  const { recent, earlier } = overview;
  const state = originState(overview);
  const answer = { failing: 'The origin is failing.', slow: 'The origin is slow.', well: 'The origin is well.', unknown: 'Not known.' }[state];
  const before = earlier.timed ? `, against ${time(earlier.origin_ms / earlier.timed)} earlier in the hour` : '';
  const speed = recent.timed
    ? [h('a', { href: to('traffic', { by: 'pages', sort: 'origin_ms' }) }, `It took ${time(recent.origin_ms / recent.timed)} on average`), `${before}.`]
    : 'Its time is not known.';
  return card('The origin', null, h(`p.answer.${state}`, {}, answer), h('p.muted', {}, state === 'unknown'
    ? 'No request of the last 5 minutes came with its status. A sidecar does not see the answers.'
    : [`In the last 5 minutes, ${roughShare(recent.failed / recent.answered)} of its answers were errors of 500 or above. `, speed]));
}
