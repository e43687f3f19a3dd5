// What each signal is called, and means.

import { clientOf } from './clients.js';
import { count, percent, roughShare } from './format.js';

/** @typedef {import('./api.js').Schemas['Signals']} Signals */
/** @typedef {Exclude<keyof Signals, 'ja4' | 'partial'>} Name */

/** A larger count of different values is an estimate. */
const MAX_EXACT = 128;
/** A share of fewer of the responses than this would pass for a share of all. */
const MIN_KNOWN = 0.95;

/** A short label and a meaning. @type {Record<Name, [string, string]>} */
export const SIGNALS = {
  reqs_1h: ['Requests', 'All its requests in the last hour'],
  ips_1h: ['Addresses', 'Different client addresses'],
  uas_1h: ['Agents', 'Different User-Agents. A browser’s handshake has many'],
  paths_1h: ['Paths', 'Different paths. Nearly one for each request is a crawl'],
  h2h3_ratio_1h: ['HTTP/2+', 'Requests over HTTP/2 or 3, as browsers make them'],
  browser_ratio_1h: ['Browser', 'Requests that claim to be from a browser'],
  cache_ratio_1h: ['Cacheable', 'Responses that could be cached, as images and scripts can'],
  heuristic_ratio_1h: ['Flagged', 'Requests that a heuristic flagged'],
  post_ratio_1h: ['POST', 'Requests that sent something, such as a password'],
  error_ratio_1h: ['Errors', 'Responses with status 400 or above'],
  reqs_rank_1h: ['Request rank', '1 + the fingerprints with more requests'],
  ips_rank_1h: ['Address rank', '1 + the fingerprints with more addresses'],
  uas_rank_1h: ['Agent rank', '1 + the fingerprints with more agents'],
  paths_rank_1h: ['Path rank', '1 + the fingerprints with more paths'],
  reqs_quantile_1h: ['Request quantile', 'The share of fingerprints with fewer requests'],
  ips_quantile_1h: ['Address quantile', 'The share of fingerprints with fewer addresses'],
};

export const NAMES = /** @type {Name[]} */ (Object.keys(SIGNALS));

/** @param {Signals | null} signals @param {Name} name */
export function value(signals, name) {
  const number = signals?.[name];
  if (number == null) return '–';
  const known = name === 'cache_ratio_1h' ? (clientOf(signals?.ja4 ?? '')?.cache_known ?? 1) : 1;
  if (known < MIN_KNOWN) return `${roughShare(number * known)}; ${roughShare(1 - known)} do not say`;
  if (/ratio|quantile/.test(name)) return percent(number);
  return `${/^(ips|uas|paths)_1h$/.test(name) && number > MAX_EXACT ? '≈' : ''}${count(number)}`;
}
