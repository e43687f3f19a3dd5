// The one thing to do next.

import { button, change } from './act.js';
import { originState } from './answers.js';
import { h } from './dom.js';
import { estimate } from './format.js';
import { card, clientName } from './parts.js';
import { raidInWords } from './protection.js';
import { to } from './route.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** A tone, a sentence, and a button or a link. @typedef {[string, import('./dom.js').Child, import('./dom.js').Child?]} Step */

/** A disguised bot is worth a look from this share of the last minutes' requests, and from this many. */
const SUSPECT_SHARE = 0.03;
const SUSPECT_REQUESTS = 30;

/** @param {Schemas['Overview']} overview @param {Schemas['Protection']} protection @param {Schemas['Control'] | null} control */
export function nextCard(overview, protection, control) {
  const [tone, words, offer] = nextStep(overview, protection, control);
  return card('What to do next', null, h(`div.banner.step.${tone}`, {}, h('p', {}, words), offer));
}

/**
 * The first that applies.
 * @param {Schemas['Overview']} overview @param {Schemas['Protection']} protection @param {Schemas['Control'] | null} control
 * @returns {Step}
 */
function nextStep(overview, { raids, edges }, control) {
  const { suspect, recent } = overview;
  const link = (/** @type {string} */ text, /** @type {string} */ href) => h('a.button.primary', { href }, text);
  const protect = (/** @type {string} */ why) => button('Protect the site', () => change({ protect: 'auto', why }), { class: 'primary' });
  const raid = raids.find((it) => !it.ended && !it.enforced);
  const isOff = edges.some((edge) => edge.mode === 'off');
  const origin = originState(overview);

  if (raid && control?.observe_only) {
    const enforce = button('End observe-only', () => change({ observe_only: false }), { class: 'primary' });
    return ['danger', [raidInWords(raid), 'Nobody is challenged while observe-only is on.'], enforce];
  }
  if (raid && isOff) return ['danger', [raidInWords(raid), 'Nothing stops it yet.'], protect(`a raid on ${raid.host}`)];
  if (raid) return ['danger', [raidInWords(raid), 'An edge runs with --dry-run, so nobody is challenged there. Start it without that flag.']];
  if (origin === 'failing' || origin === 'slow') {
    return ['danger', `The origin is ${origin}. See which pages take its time, and who asks for them.`, link('See the pages', to('traffic', { by: 'pages', sort: 'origin_ms' }))];
  }
  if (suspect && suspect.requests >= Math.max(SUSPECT_REQUESTS, SUSPECT_SHARE * recent.requests)) {
    const words = [`A disguised bot got ${estimate(suspect.requests)} requests through in the last 5 minutes. Its fingerprint: `, h('strong', {}, clientName(suspect.value)), '.'];
    return ['warn', words, link('See a rule for it', to(`fingerprints/${suspect.value}`))];
  }
  if (!edges.length && !control?.edges.length) {
    return ['warn', 'You are not protected: no edge or sidecar follows this hub, so it only watches. docs/scraped.md shows how to start one.'];
  }
  if (control?.observe_only) return ['warn', 'You are not protected while observe-only is on. Check what the rules would have done.', link('See the verdicts', to('verdicts'))];
  if (edges.some((edge) => edge.dry_run)) return ['warn', 'An edge runs with --dry-run, and refuses nobody. Check what its rules would have done.', link('See the verdicts', to('verdicts'))];
  if (isOff) return ['warn', 'Protection against swarms is off. With it on, nobody is challenged until there is a raid.', protect('before any raid')];
  return ['good', 'Nothing. You are protected, and no disguised bot stands out.'];
}
