// The hub's routes. Their types are made from openapi.yaml.

import { learnAgents } from './agents.js';
import { askForToken, authorization } from './token.js';

/** @typedef {import('./openapi').components['schemas']} Schemas */
/** @typedef {Record<string, string | number | null | undefined>} Query */
/**
 * @typedef {{status: 'HubState', traffic: 'Traffic', fingerprints: 'Page', changes: 'Changes', search: 'Found',
 *   verdicts: 'Verdicts', crawlers: 'Crawlers', '/v1/protection': 'Protection', '/v1/rules': 'Version',
 *   '/v1/rules/history': 'History'}
 *   & Record<`fingerprints/${string}`, 'Fingerprint'>} Routes
 */

const TIMEOUT_MS = 30_000;

/** The hub answered, and said no. */
export class Refusal extends Error {}

/** With its `?`, and without what is empty. @param {Query} query */
export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== '');
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/**
 * The address is relative, so that the page also works under a proxy's sub-path.
 * @param {string} address @param {RequestInit} init @returns {Promise<Response>}
 */
async function call(address, init = {}) {
  const headers = { 'content-type': 'application/json', ...authorization() };
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT_MS), headers, ...init });
  if (response.ok) return response;
  const cause = (await response.json().catch(() => null))?.error ?? `status ${response.status}`;
  if (response.status === 401 && (await askForToken(cause))) return call(address, init);
  throw response.status < 500 ? new Refusal(cause) : new Error(cause);
}

/**
 * A route that does not start with a slash is under /ui/.
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Query} query
 * @returns {Promise<Schemas[Routes[Route]]>}
 */
export async function get(route, query = {}) {
  const text = await (await call(`${route.startsWith('/') ? '.' : 'ui/'}${route}${queryString(query)}`)).text();
  await learnAgents(text, async (of) => (await call(`ui/agents${queryString({ of })}`)).json());
  return JSON.parse(text);
}

/** @param {string} method @param {string} address @param {object} body */
export async function send(method, address, body) {
  return (await call(address, { method, body: JSON.stringify(body) })).json();
}

/** A link cannot carry the token. @param {string} address @param {string} name */
export async function download(address, name) {
  const href = URL.createObjectURL(await (await call(address, { signal: null })).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
