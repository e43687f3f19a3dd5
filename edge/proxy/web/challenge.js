// Passes the challenge, or says why it will not. challenge.rs says how.

import { hasher } from './proof.js';

/** Short enough for the bar to move, in a browser with no compiler too. */
const SLICE_MS = 40;
const HASHES_BETWEEN_LOOKS = 1024;

const message = /** @type {HTMLElement} */ (document.getElementById('whorl-message'));
const bar = /** @type {HTMLProgressElement} */ (document.getElementById('whorl-progress'));
const { next = '', seed = '', bits, count, wait, then } = message.dataset;
// In the visitor's language.
const { checking = '', automated = '', unfinished = '', passed = '', refused = '' } = message.dataset;

/** Only what a browser says of itself, so no person is taken for a program. One that is patched to hide it passes. */
function isAutomated() {
  const brands = JSON.stringify(Reflect.get(navigator, 'userAgentData')?.brands ?? []);
  const driversName = /^(cdc_|__playwright|__pwInitScripts|__puppeteer|__selenium|__webdriver_|_phantom|callPhantom|__nightmare)/;
  return navigator.webdriver || /Headless/.test(navigator.userAgent + brands) || Object.keys(window).some((name) => driversName.test(name));
}

/** Lets the page be drawn. Unlike a timer, a message is not slowed in a background tab. */
function pause() {
  return new Promise((resume) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = resume;
    channel.port2.postMessage(null);
  });
}

/** @param {(counter: number) => number} hash @param {number} first @param {number} zeros @param {number[]} found */
function search(hash, first, zeros, found) {
  for (let counter = first; counter < first + HASHES_BETWEEN_LOOKS; counter++) {
    if (Math.clz32(hash(counter)) >= zeros) found.push(counter);
  }
}

async function solve() {
  const hash = hasher(seed);
  /** @type {number[]} */
  const found = [];
  let drawn = performance.now();
  bar.hidden = false;
  for (let first = 0; found.length < Number(count); first += HASHES_BETWEEN_LOOKS) {
    search(hash, first, Number(bits), found);
    if (performance.now() - drawn > SLICE_MS) {
      bar.value = found.length;
      await pause();
      drawn = performance.now();
    }
  }
  bar.value = found.length;
  return found.slice(0, Number(count)).map((counter) => counter.toString(16)).join('-');
}

/** Returns what the visitor is to be told. */
async function pass() {
  if (isAutomated()) return automated;
  if (Number(wait)) await new Promise((resume) => setTimeout(resume, 1000 * Number(wait)));
  else message.textContent = checking;
  const solution = Number(count) ? `${next}.${await solve()}` : next;
  if (then === 'return') {
    location.replace(solution + location.hash);
    return message.textContent;
  }
  // A form is never sent again from here: the site would take it for one of its own.
  const { headers } = await fetch(solution, { redirect: 'manual' });
  return headers.get('whorl-action') === 'pass' ? passed : refused;
}

pass().then(
  (words) => (message.textContent = words),
  () => (message.textContent = unfinished),
);
