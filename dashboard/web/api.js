// The hub's routes. Their types are made from openapi.yaml.

import { learnClients } from './clients.js';
import { askForToken, keepToken, storedToken } from './token.js';

/** @typedef {import('./openapi').components['schemas']} Schemas */
/** @typedef {Record<string, string | number | null | undefined>} Query */
/**
 * @typedef {{status: 'HubState', overview: 'Overview', breakdown: 'Breakdown', requests: 'Requests', traffic: 'Traffic',
 *   fingerprints: 'Page', changes: 'Changes', search: 'Found', verdicts: 'Verdicts', crawlers: 'Crawlers', diff: 'Diff',
 *   '/v1/protection': 'Protection', '/v1/rules': 'Version', '/v1/rules/history': 'History',
 *   '/v1/whoami': 'Standing', '/v1/tokens': 'Tokens'}
 *   & Record<`fingerprints/${string}`, 'Fingerprint'>} Routes
 */

const TIMEOUT_MS = 30_000;

/** The hub answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function causeOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** With its `?`, and without what is empty. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * The address is relative, so that the page also works under a proxy's sub-path.
 * @param {string} address @param {RequestInit} init @param {string | null} token
 */
function fetchWith(address, init, token) {
  const headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  return fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS), headers, ...init });
}

/** @param {string} address @param {RequestInit} init @param {string | null} typed a token to try @returns {Promise<Response>} */
async function call(address, init = {}, typed = null) {
  const response = await fetchWith(address, init, typed ?? storedToken());
  if (typed && response.status !== 401) keepToken(typed);
  if (response.ok) return response;
  const cause = (await response.json().catch(() => null))?.error ?? `status ${response.status}`;
  const another = response.status === 401 && (await askForToken(cause, typed !== null));
  if (another) return call(address, init, another);
  throw response.status < 500 ? new Refusal(cause, response.status) : new Error(cause);
}

/** An old link must not replace a token that works. An empty change tests it. @param {string} token */
export async function signInByLink(token) {
  const tried = storedToken() && (await fetchWith('v1/rules', { method: 'PATCH', body: '{}' }, token).catch(() => null));
  if (!tried || tried.status !== 401) keepToken(token);
}

/**
 * A route that does not start with a slash is under /ui/.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Query} query
 * @returns {Promise<Schemas[Routes[Route]]>}
 */
export async function get(route, query = {}) {
  const isOwn = !route.startsWith('/');
  const text = await (await call(`${isOwn ? 'ui/' : '.'}${route}${queryString(query)}`)).text();
  if (isOwn) await learnClients(text, async (of) => (await call(`ui/clients${queryString({ of })}`)).json());
  return JSON.parse(text);
}

/** @param {string} method @param {string} address @param {object} body */
export async function send(method, address, body) {
  return (await call(address, { method, body: JSON.stringify(body) })).json();
}

/** A link cannot carry the token. @param {string} address */
export async function fetchFile(address) {
  return (await call(address, { signal: null })).blob();
}
