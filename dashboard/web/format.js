// Numbers, times and strangers' text, for reading.

import { h } from './dom.js';

/** @type {Record<string, string>} */
export const RANGES = { '1h': 'hour', '6h': '6 hours', '24h': '24 hours', '7d': '7 days', '30d': '30 days' };

/** @param {number | null | undefined} value */
export function count(value) {
  return value == null ? '–' : Math.round(value).toLocaleString('en');
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${Math.round(value) === 1 ? '' : noun.endsWith('s') ? 'es' : 's'}`;
}

/** With no more digits than a sample can give. @param {number} value */
export function estimate(value) {
  return `≈${Math.round(value).toLocaleString('en', { maximumSignificantDigits: 2 })}`;
}

/** @param {number} value */
export function rate(value) {
  return value.toLocaleString('en', { maximumFractionDigits: value < 10 ? 1 : 0 });
}

/**
 * "None" and "all" decide whether a block is safe, so rounding never claims them.
 * @param {number | null | undefined} share
 */
export function percent(share) {
  if (share == null) return '–';
  const rounded = Math.round(share * 100);
  if (rounded === 0 && share > 0) return '<1%';
  return rounded === 100 && share < 1 ? '>99%' : `${rounded}%`;
}

/** A share that comes from samples. @param {number} share */
export function roughShare(share) {
  if (Number.isNaN(share)) return '–';
  const isNearAnEnd = share > 0 && share < 1 && (share < 0.005 || share >= 0.995);
  return isNearAnEnd ? `≈${Math.min(99.9, Math.max(0.1, 100 * share)).toFixed(1)}%` : `≈${percent(share)}`;
}

/** @param {number} millis */
export function time(millis) {
  return millis < 1000 ? `${estimate(millis)}\u00a0ms` : `≈${rate(millis / 1000)}\u00a0s`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)}\u00a0s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)}\u00a0min` : `${Math.round(seconds / 3600)}\u00a0h`;
}

/** @param {string} time RFC 3339, in UTC */
export function moment(time) {
  return `${time.slice(0, 10)} ${time.slice(11, 16)} UTC`;
}

/** With the characters that would hide or reorder text spelled out. @param {string} text */
export function spelled(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);
}

/** What a client wrote. @param {string} text */
export function untrusted(text) {
  return text ? h('bdi.untrusted', { title: spelled(text) }, spelled(text)) : h('i.muted', {}, 'none sent');
}

/** A message of Whorl's own that quotes others' text, and whose lines may point at a column. @param {string} text */
export function lines(text) {
  return h('pre', {}, h('bdi', {}, text.split(/\r?\n/).map(spelled).join('\n')));
}
