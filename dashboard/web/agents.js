// A client that had no JA4 goes by a stand-in, which holds a hash of its agent. The page shows the agent in its place.

const STAND_INS = /agent-hash_[0-9a-f]{12}_[0-9a-f]{12}/g;
/** So many fit an address. */
const PER_REQUEST = 100;
const MAX_KNOWN = 10_000;

/** @type {Map<string, string | null>} */
const known = new Map();

/** @param {string} key a JA4 or a stand-in */
export function isStandIn(key) {
  return key.startsWith('agent-hash_');
}

/** Null if the log had no agents, and undefined if no sample tells. @param {string} key */
export function agentOf(key) {
  return known.get(key);
}

/** @param {string} text an answer of the hub's @param {(keys: string) => Promise<Record<string, string | null>>} ask */
export async function learnAgents(text, ask) {
  if (known.size > MAX_KNOWN) known.clear();
  const wanted = [...new Set(text.match(STAND_INS))].filter((key) => !known.has(key)).slice(0, PER_REQUEST);
  if (!wanted.length) return;
  for (const [key, agent] of Object.entries(await ask(wanted.join(',')))) known.set(key, agent);
}
