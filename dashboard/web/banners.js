// What every view says at its top about the hub, its rules and the edges.

import { counted, duration, moment } from './format.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** A tone and a text. @typedef {[string, string] | false} Banner */

const STALE_SIGNALS_SECONDS = 15;
const STALE_EVENTS_SECONDS = 180;
/** An edge asks for the rules at least every 25 s. */
const SILENT_SECONDS = 60;

/** @param {Schemas['Control']['edges'][number]} edge */
export function isSilent(edge) {
  return edge.heard_seconds_ago > SILENT_SECONDS;
}

/** @param {Schemas['HubState']} state @returns {Banner[]} */
export function banners({ hub, control }) {
  return [
    ...(hub ? ofHub(hub) : []),
    ...(control ? ofRules(control) : []),
    !(hub && control) && ['warn', 'The hub has just started, and is catching up.'],
  ];
}

/** @param {Schemas['Hub']} hub @returns {Banner[]} */
function ofHub(hub) {
  const quiet = Math.min(...hub.edges.map((edge) => edge.newest_event_seconds_ago));
  return [
    hub.age_seconds > STALE_SIGNALS_SECONDS && ['danger', `The signals are stale: they were made ${duration(hub.age_seconds)} ago.`],
    !hub.pinned && hub.edges.length > 0 && quiet > STALE_EVENTS_SECONDS &&
      ['warn', `The data is stale: the newest event is ${duration(quiet)} old. Is the site quiet, or has its shipper stopped?`],
    hub.history_trouble !== null && ['warn', `ClickHouse is away, so search and fingerprints reach back only an hour. ${hub.history_trouble}`],
    hub.totals_trouble !== null && ['warn', `No history is being kept. ${hub.totals_trouble}`],
    hub.shed.keys > 0 &&
      ['warn', `To stay under --max-keys, the hub shed ${counted(hub.shed.keys, 'rare fingerprint')} with ${counted(hub.shed.requests, 'request')} in the last hour. Something may be inventing them.`],
    hub.pinned && ['info', `This hub's clock is pinned to ${moment(hub.window_end)}.`],
    hub.simulated && ['info', 'This includes simulated traffic.'],
  ];
}

/** @param {Schemas['Control']} control @returns {Banner[]} */
function ofRules({ observe_only: isObserving, edges, warnings, certificate }) {
  const refusing = edges.filter((edge) => edge.trouble).length;
  return [
    certificate !== null && [certificate.usable ? 'warn' : 'danger', `${certificate.text}${certificate.has_more ? ' Certificates lists more.' : ''}`],
    isObserving && ['warn', 'Observe-only is on: no edge refuses any request.'],
    refusing > 0 && ['danger', `${counted(refusing, 'edge')} refused the newest rules, and kept older ones. Rules says why.`],
    ...warnings.map(/** @returns {Banner} */ ({ text, edges: at }) => ['warn', `At ${at.length > 1 ? counted(at.length, 'edge') : (at[0] ?? 'the hub')}, ${text}`]),
  ];
}
