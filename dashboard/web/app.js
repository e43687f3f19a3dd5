// Chooses the view, keeps it fresh, and says when it cannot be trusted.

import { forgetOutcome, outcome, pending } from './act.js';
import { causeOf, get, Refusal, signInByLink } from './api.js';
import { banners } from './banners.js';
import { breakdown } from './breakdown.js';
import { callerLink, forgetCaller, learnCaller } from './caller.js';
import { certificates } from './certificates.js';
import { changes } from './changes.js';
import { crawlers } from './crawlers.js';
import { h, show } from './dom.js';
import { isEdited } from './draft.js';
import { filterBar } from './filter.js';
import { fingerprint } from './fingerprint.js';
import { fingerprints } from './fingerprints.js';
import { duration } from './format.js';
import { overview } from './overview.js';
import { protection } from './protection.js';
import { refusals } from './refusals.js';
import { current, isPaused, to } from './route.js';
import { rules } from './rules.js';
import { search } from './search.js';
import { team } from './team.js';
import { forgetToken, storedToken, takeTokenFromAddress } from './token.js';
import { verdicts } from './verdicts.js';

/** @typedef {import('./route.js').View} View */

const REFRESH_MS = 5000;
/** A long range costs ClickHouse real work, and changes slowly. */
const HISTORY_REFRESH_MS = 30_000;
/** A wait that is shorter needs no word. */
const SLOW_MS = 300;

const find = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
const main = find('main');
const field = /** @type {HTMLInputElement} */ (find('#search input'));

/** Only the newest request may draw. */
let turn = 0;
let timer = 0;
let isSlow = false;
/** @type {import('./banners.js').Banner[]} */
let warnings = [];
/** @type {{route: import('./route.js').Route, view: View, at: number} | null} */
let shown = null;

/** @param {string} path */
function viewOf(path) {
  if (path.startsWith('fingerprints/')) return fingerprint;
  const views = { certificates, changes, crawlers, fingerprints, protection, refusals, search, team, traffic: breakdown, verdicts };
  return Object.entries(views).find(([name]) => name === path)?.[1] ?? overview;
}

function paint() {
  /** @type {import('./banners.js').Banner} */
  const paused = isPaused() && ['warn', 'Paused: this view is not being refreshed.'];
  /** @type {import('./banners.js').Banner} */
  const unsaved = isEdited() && current().path !== 'rules' && ['warn', 'Your edits of the rules are not saved. They are waiting under Rules.'];
  show(find('#banners'), [...warnings, paused, unsaved, outcome].map((it) => it && h(`p.banner.${it[0]}`, {}, it[1])));
  show(find('#loading'), isSlow ? 'Loading…' : pending > 0 && 'Working…');
  main.ariaBusy = String(isSlow);
  show(find('#caller'), callerLink());
  find('#sign-out').hidden = !storedToken();
  if (!shown) return;
  show(main, h('div.view', { key: shown.route.path }, filterBar(shown.route.query, shown.view.ofFilter), shown.view.draw()));
  document.title = `${shown.view.title} · Whorl`;
}

/** @param {Refusal} refusal @returns {View} */
function refused({ status, message }) {
  const title = status === 401 ? 'This needs a token' : 'This address cannot be shown';
  const signIn = status === 401 && h('p', {}, h('button.primary', { type: 'button', onclick: () => load() }, 'Sign in'));
  return { title, draw: () => [h('h1', {}, title), h('p.banner.danger', {}, message), signIn] };
}

/** @param {boolean} isAwaited whether the user has asked for it */
async function load(isAwaited = true) {
  const route = current();
  const mine = ++turn;
  clearTimeout(timer);
  timer = window.setTimeout(() => {
    isSlow = true;
    paint();
  }, isAwaited ? SLOW_MS : REFRESH_MS);
  /** @type {View | null} */
  let view = null;
  let goesOn = true;
  try {
    const state = await get('status');
    const { hub, control } = state;
    // The rules do not wait for the signals to catch up.
    const loading = route.path === 'rules' ? control && rules(route, control) : hub && viewOf(route.path)({ ...route, hub, control });
    [view] = await Promise.all([loading, learnCaller()]);
    if (mine === turn) warnings = banners(state);
  } catch (error) {
    if (error instanceof Refusal) {
      view = refused(error);
      goesOn = error.status !== 401;
      if (!goesOn) forgetCaller();
    } else if (mine === turn) {
      const age = shown ? ` What you see is stale: it is ${duration((Date.now() - shown.at) / 1000)} old.` : '';
      warnings = [['danger', `The hub does not answer (${causeOf(error)}).${age}`]];
    }
  }
  if (mine !== turn) return;
  clearTimeout(timer);
  isSlow = false;
  const hasMoved = view && shown && shown.route.path !== route.path;
  if (view && (isAwaited || !isPaused())) shown = { route, view, at: Date.now() };
  paint();
  if (hasMoved) {
    main.focus({ preventScroll: true });
    scrollTo(0, history.state?.top ?? 0);
  }
  const wait = hasLongRange(route) ? HISTORY_REFRESH_MS : REFRESH_MS;
  if (goesOn) timer = window.setTimeout(keepFresh, wait);
}

/** @param {import('./route.js').Route} route */
function hasLongRange({ path, query }) {
  return (query.range ?? '1h') !== '1h' && /^$|^search$|^fingerprints\//.test(path);
}

function keepFresh() {
  if (!document.hidden && !isPaused()) load(false);
}

async function navigate() {
  const token = takeTokenFromAddress();
  if (token) await signInByLink(token);
  forgetOutcome();
  const { path, query } = current();
  for (const link of document.querySelectorAll('nav a')) {
    const target = link.getAttribute('data-view') ?? '';
    link.setAttribute('href', to(target));
    link.ariaCurrent = target === path.split('/')[0] ? 'page' : null;
  }
  field.value = path === 'search' ? (query.q ?? '') : '';
  load();
}

find('#search').addEventListener('submit', (event) => {
  event.preventDefault();
  if (field.value.trim()) location.hash = to('search', { q: field.value.trim() });
});
find('#pause').addEventListener('click', () => {
  find('#pause').setAttribute('aria-pressed', String(!isPaused()));
  paint();
  keepFresh();
});
find('#sign-out').addEventListener('click', () => {
  forgetToken();
  forgetCaller();
  shown = null;
  show(main, null);
  paint();
  load();
});
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement) return;
  event.preventDefault();
  field.select();
});
// For the way back.
addEventListener('click', () => history.replaceState({ top: scrollY }, ''));
addEventListener('hashchange', navigate);
addEventListener('refresh', () => load());
addEventListener('repaint', paint);
document.addEventListener('visibilitychange', keepFresh);
navigate();
