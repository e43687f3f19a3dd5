// What the page calls each fingerprint. A client that had no JA4 goes by a stand-in, which holds a hash of its agent.

/** @typedef {import('./api.js').Schemas['Client']} Client */

const KEYS = /(?<=")(?:agent-hash|[tqd][0-9a-zA-Z]{9})_[0-9a-f]{12}_[0-9a-f]{12}(?=")/g;
/** So many fit an address. */
const PER_REQUEST = 100;
const KEPT_MS = 30_000;

/** @type {Map<string, Client & {at: number}>} */
const known = new Map();

/** @param {string} key a JA4 or a stand-in */
export function isStandIn(key) {
  return key.startsWith('agent-hash_');
}

/** @param {string} key @returns {Client | undefined} */
export function clientOf(key) {
  return known.get(key);
}

/**
 * A view does without names that cannot be had.
 * @param {string} text an answer of the hub's @param {(keys: string) => Promise<Record<string, Client>>} ask
 */
export async function learnClients(text, ask) {
  const now = Date.now();
  const isFresh = (/** @type {string} */ key) => known.get(key)?.name && now - (known.get(key)?.at ?? 0) < KEPT_MS;
  const wanted = [...new Set(text.match(KEYS))].filter((key) => !isFresh(key)).slice(0, PER_REQUEST);
  if (!wanted.length) return;
  const answer = await ask(wanted.join(',')).catch(() => ({}));
  for (const [key, { at }] of known) if (now - at > 20 * KEPT_MS) known.delete(key);
  for (const [key, client] of Object.entries(answer)) known.set(key, { ...client, at: now });
}
