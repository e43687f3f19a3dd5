// The hub's routes. Their types are made from openapi.yaml.

/** @typedef {import('./openapi').components['schemas']} Schemas */
/** @typedef {Record<string, string | number | null | undefined>} Query */
/**
 * @typedef {{status: 'HubState', traffic: 'Traffic', fingerprints: 'Page', changes: 'Changes', search: 'Found'}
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
 * @template {keyof Routes} Route
 * @param {Route} route
 * @param {Query} query
 * @returns {Promise<Schemas[Routes[Route]]>}
 */
export async function get(route, query = {}) {
  const response = await fetch(`ui/${route}${queryString(query)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 400) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}
