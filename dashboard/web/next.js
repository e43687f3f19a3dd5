// The one thing to do next.

import { button, change } from './act.js';
import { originState } from './answers.js';
import { isSilent } from './banners.js';
import { h } from './dom.js';
import { estimate, rate, untrusted } from './format.js';
import { card, clientName } from './parts.js';
import { raidInWords } from './protection.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @typedef {{overview: Schemas['Overview'], changes: Schemas['Changes'], protection: Schemas['Protection'], control: Schemas['Control'] | null}} Evidence */
/** A tone, a sentence, and a button or a link. @typedef {[string, import('./dom.js').Child, import('./dom.js').Child?]} Step */

/** A disguised bot is worth a look from this share of the last minutes' requests, and from this many. */
const SUSPECT_SHARE = 0.03;
const SUSPECT_REQUESTS = 30;
const NOT_TAKEN_UP = 'Protection is switched on, but not every edge has taken that up yet. One that runs with --protect off never will.';

/** @param {Evidence} evidence */
export function nextCard(evidence) {
  const [tone, words, offer] = nextStep(evidence);
  return card('What to do next', null, h(`div.banner.step.${tone}`, {}, h('p', {}, words), offer));
}

/** The first that applies. @param {Evidence} evidence @returns {Step} */
function nextStep({ overview, changes, protection: { raids, edges }, control }) {
  const { suspect, recent } = overview;
  const link = (/** @type {string} */ text, /** @type {string} */ href) => h('a.button.primary', { href }, text);
  const protect = (/** @type {string} */ why) => button('Protect the site', () => change({ protect: 'auto', why }), { class: 'primary' });
  const raid = raids.find((it) => !it.ended && !it.enforced);
  const isOff = edges.some((edge) => edge.mode === 'off');
  const isOnItsWay = isOff && (control?.protect === 'auto' || control?.protect === 'always');
  const silent = control?.edges.filter(isSilent) ?? [];
  // A rise lingers for some minutes after it has been stopped.
  const errorsNow = Math.max(...overview.points.slice(-2).map((point) => point.totals.errors));
  const failing = changes.errors.find(({ path, rise }) => path && errorsNow >= Math.max(SUSPECT_REQUESTS, rise.now_per_minute / 2));
  const origin = originState(overview);

  if (raid && control?.observe_only) {
    const enforce = button('End observe-only', () => change({ observe_only: false }), { class: 'primary' });
    return ['danger', [raidInWords(raid), 'Nobody is challenged while observe-only is on.'], enforce];
  }
  if (raid && isOnItsWay) return ['warn', [raidInWords(raid), NOT_TAKEN_UP]];
  if (raid && isOff) return ['danger', [raidInWords(raid), 'Nothing stops it yet.'], protect(`a raid on ${raid.host}`)];
  if (raid) return ['danger', [raidInWords(raid), 'An edge runs with --dry-run, so nobody is challenged there. Start it without that flag.']];
  if (origin === 'failing' || origin === 'slow') {
    return ['danger', `The origin is ${origin}. See which pages take its time, and who asks for them.`, link('See the pages', to('traffic', { by: 'pages', sort: 'origin_ms' }))];
  }
  if (suspect && suspect.requests >= Math.max(SUSPECT_REQUESTS, SUSPECT_SHARE * recent.requests)) {
    const words = [`A disguised bot got ${estimate(suspect.requests)} requests through in the last 5 minutes. Its fingerprint: `, h('strong', {}, clientName(suspect.value)), '.'];
    return ['warn', words, link('See a rule for it', to(`fingerprints/${suspect.value}`))];
  }
  if (failing) {
    const words = [`Requests for `, untrusted(failing.path ?? ''), ` have begun to fail: ${rate(failing.rise.now_per_minute)} errors a minute. Their fingerprint: `, h('strong', {}, clientName(failing.signals.ja4)), '.'];
    return ['warn', words, link('See a rule for it', to(`fingerprints/${failing.signals.ja4}`))];
  }
  if (silent.length) {
    const which = silent.length === control?.edges.length ? 'No edge has' : `${silent.length} of your edges have not`;
    return ['danger', `${which} been heard from in the last minute. Check that the site is up.`, link('See the edges', to('rules'))];
  }
  if (!edges.length && !control?.edges.length) {
    return ['warn', 'You are not protected: no edge or sidecar follows this hub, so it only watches. docs/scraped.md shows how to start one.'];
  }
  if (control?.observe_only) return ['warn', 'You are not protected while observe-only is on. Check what the rules would have done.', link('See the verdicts', to('verdicts'))];
  if (edges.some((edge) => edge.dry_run)) return ['warn', 'An edge runs with --dry-run, and refuses nobody. Check what its rules would have done.', link('See the verdicts', to('verdicts'))];
  if (isOnItsWay) return ['warn', NOT_TAKEN_UP];
  if (isOff) return ['warn', 'Protection against swarms is off. With it on, nobody is challenged until there is a raid.', protect('before any raid')];
  return ['good', 'Nothing. You are protected, and no disguised bot stands out.'];
}
