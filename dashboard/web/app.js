// Chooses the view, keeps it fresh, and says when it cannot be trusted.

import { forgetOutcome, outcome } from './act.js';
import { get, Refusal } from './api.js';
import { changes } from './changes.js';
import { crawlers } from './crawlers.js';
import { h, show } from './dom.js';
import { fingerprint } from './fingerprint.js';
import { fingerprints } from './fingerprints.js';
import { counted, duration, moment } from './format.js';
import { overview } from './overview.js';
import { protection } from './protection.js';
import { current, to } from './route.js';
import { rules } from './rules.js';
import { search } from './search.js';
import { takeTokenFromAddress } from './token.js';
import { verdicts } from './verdicts.js';

const REFRESH_MS = 5000;
/** A long range costs ClickHouse real work, and changes slowly. */
const HISTORY_REFRESH_MS = 30_000;
const STALE_SIGNALS_SECONDS = 15;
const STALE_EVENTS_SECONDS = 180;

const [main, banners, pause, form] = ['main', '#banners', '#pause', '#search'].map(
  (selector) => /** @type {HTMLElement} */ (document.querySelector(selector)),
);
const field = /** @type {HTMLInputElement} */ (form.firstElementChild);

/** Only the newest request may draw. */
let turn = 0;
let timer = 0;
let isPaused = false;
/** @type {{path: string, at: number} | null} */
let shown = null;

/** @param {string} path */
function viewOf(path) {
  if (path.startsWith('fingerprints/')) return fingerprint;
  return Object.entries({ changes, crawlers, fingerprints, protection, search, verdicts }).find(([name]) => name === path)?.[1] ?? overview;
}

/** @param {import('./api.js').Schemas['Hub']} hub @returns {([string, string] | false)[]} */
function warnings(hub) {
  const quiet = Math.min(...hub.edges.map((edge) => edge.newest_event_seconds_ago));
  return [
    hub.age_seconds > STALE_SIGNALS_SECONDS && ['danger', `The signals are stale: they were made ${duration(hub.age_seconds)} ago.`],
    !hub.pinned && hub.edges.length > 0 && quiet > STALE_EVENTS_SECONDS &&
      ['warn', `The data is stale: the newest event is ${duration(quiet)} old. Is the site quiet, or has its shipper stopped?`],
    hub.history_trouble !== null && ['warn', `ClickHouse is away, so only the last hour can be shown. ${hub.history_trouble}`],
    hub.shed.keys > 0 &&
      ['warn', `To stay under --max-keys, the hub shed ${counted(hub.shed.keys, 'rare fingerprint')} with ${counted(hub.shed.requests, 'request')} in the last hour. Something may be inventing them.`],
    hub.pinned && ['info', `This hub's clock is pinned to ${moment(hub.window_end)}.`],
    hub.simulated && ['info', 'This includes simulated traffic.'],
    isPaused && ['warn', 'Paused: this view is not being refreshed.'],
  ];
}

/** @param {import('./api.js').Schemas['Control']} control @returns {([string, string] | false)[]} */
function ruleWarnings({ observe_only: isObserving, edges, warnings }) {
  const refusing = edges.filter((edge) => edge.trouble).length;
  return [
    isObserving && ['warn', 'Observe-only is on: no edge refuses any request.'],
    refusing > 0 && ['danger', `${counted(refusing, 'edge')} refused the newest rules, and kept older ones. Rules says why.`],
    ...warnings.map(/** @returns {[string, string]} */ ({ text, edges: at }) => ['warn', `At ${at.length > 1 ? counted(at.length, 'edge') : (at[0] ?? 'the hub')}, ${text}`]),
  ];
}

/** @param {([string, string] | false)[]} all */
function announce(all) {
  show(banners, all.map((it) => it && h(`p.banner.${it[0]}`, {}, it[1])));
}

/** @param {string} path @param {import('./route.js').View} view */
function draw(path, { title, content }) {
  const isNew = shown?.path !== path;
  if (isNew) main.replaceChildren();
  show(main, content);
  document.title = `${title} · Whorl`;
  if (isNew && shown) {
    main.focus({ preventScroll: true });
    scrollTo(0, history.state?.top ?? 0);
  }
  shown = { path, at: Date.now() };
}

async function refresh() {
  const route = current();
  const mine = ++turn;
  clearTimeout(timer);
  try {
    const { hub, control } = await get('status');
    // The rules do not wait for the signals to catch up.
    const view = await (route.path === 'rules' ? control && rules(route, control) : hub && viewOf(route.path)(route, hub));
    if (mine !== turn) return;
    announce([
      ...(hub ? warnings(hub) : []),
      ...(control ? ruleWarnings(control) : []),
      !(hub && control) && ['warn', 'The hub has just started, and is catching up.'],
      outcome,
    ]);
    if (view) draw(route.path, view);
  } catch (error) {
    if (mine !== turn) return;
    const cause = error instanceof Error ? error.message : String(error);
    if (error instanceof Refusal) {
      draw('refused', { title: 'Bad address', content: [h('h1', {}, 'This address cannot be shown'), h('p.banner.danger', {}, cause)] });
    } else {
      const age = shown ? ` What you see is stale: it is ${duration((Date.now() - shown.at) / 1000)} old.` : '';
      announce([['danger', `The hub does not answer (${cause}).${age}`], outcome]);
    }
  }
  const wait = (route.query.range ?? '1h') === '1h' ? REFRESH_MS : HISTORY_REFRESH_MS;
  if (!isPaused) timer = window.setTimeout(() => document.hidden || refresh(), wait);
}

function navigate() {
  takeTokenFromAddress();
  forgetOutcome();
  const { path, query } = current();
  for (const link of document.querySelectorAll('nav a')) {
    link.ariaCurrent = link.getAttribute('href') === to(path.split('/')[0]) ? 'page' : null;
  }
  field.value = path === 'search' ? (query.q ?? '') : '';
  refresh();
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  if (field.value.trim()) location.hash = to('search', { q: field.value.trim(), range: current().query.range });
});
pause.addEventListener('click', () => {
  isPaused = !isPaused;
  pause.ariaPressed = String(isPaused);
  refresh();
});
addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.target instanceof HTMLInputElement || event.target instanceof HTMLTextAreaElement) return;
  event.preventDefault();
  field.select();
});
// For the way back.
addEventListener('click', () => history.replaceState({ top: scrollY }, ''));
addEventListener('hashchange', navigate);
addEventListener('redraw', refresh);
document.addEventListener('visibilitychange', () => document.hidden || isPaused || refresh());
navigate();
