// Whom the hub takes the user for, and whose name a change has.

import { get } from './api.js';
import { h } from './dom.js';
import { untrusted } from './format.js';

/** @typedef {import('./api.js').Schemas} Schemas */
/** @typedef {{who?: string, verified_by?: Schemas['Proof']}} Authored */

/** The hub adds it to a typed name that is also a known person's. */
const UNVERIFIED = / \(unverified\)$/;
const PROOFS = { token: 'By their token', 'sign-on': 'By sign-on' };

/** Null until the hub has said. @type {Schemas['Standing'] | null} */
export let caller = null;

export async function learnCaller() {
  caller = await get('/v1/whoami');
}

export function forgetCaller() {
  caller = null;
}

/** For the history, where the hub knows no name. */
export function typedName() {
  return localStorage.getItem('whorl-name') ?? '';
}

/** @param {Authored} change */
export function isOwn({ who = '', verified_by: proof }) {
  return (proof ?? null) === (caller?.verified_by ?? null) && who.replace(UNVERIFIED, '') === (caller?.name ?? (typedName() || 'dashboard'));
}

/** @param {Authored} change */
export function author({ who, verified_by: proof }) {
  if (!who) return null;
  if (proof) return h('span', { title: PROOFS[proof] }, untrusted(who));
  return [untrusted(who.replace(UNVERIFIED, '')), ' ', h('small.muted', { title: 'Typed by someone who has the shared admin token' }, 'unverified')];
}

/** For the top of the page. */
export function callerLink() {
  return caller?.role && h('a', { href: '#/team' }, caller.name ? [untrusted(caller.name), ` (${caller.role})`] : 'Admin');
}
