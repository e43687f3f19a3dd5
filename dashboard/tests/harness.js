// A real hub, and a real browser.

import assert from 'node:assert/strict';
import { execSync, spawn } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

export const JA4 = 't13d0101h1_0123456789ab_0123456789ab';
/** Only a test that fails waits this long. */
const PATIENCE_MS = 120_000;
const WHORL = resolve(process.env.CARGO_TARGET_DIR ?? 'target', 'debug/whorl');

export async function waitFor(what, check) {
  for (const started = Date.now(); Date.now() - started < PATIENCE_MS; await sleep(50)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`waited in vain for ${what}`);
}

export async function startHub(t, ...args) {
  const data = mkdtempSync(join(tmpdir(), 'whorl-test-'));
  const child = spawn(WHORL, ['up', '--listen', '127.0.0.1:0', '--tick', '200ms', '--data', data, ...args], { env: {} });
  const ended = new Promise((done) => child.on('close', done));
  const hub = { log: '', stop: () => (child.kill('SIGKILL'), ended) };
  child.stderr.on('data', (text) => (hub.log += text));
  t.after(async () => {
    await hub.stop();
    rmSync(data, { recursive: true });
  });
  hub.url = await waitFor('the hub to listen', () => hub.log.match(/listening on (\S+)\n/)?.[1]);
  await waitFor('the hub to be ready', async () => (await fetch(`${hub.url}/readyz`)).ok);
  hub.send = async (events) => {
    const total = async () => (await (await fetch(`${hub.url}/v1/signals?limit=1000`)).json()).reduce((sum, it) => sum + it.reqs_1h, 0);
    const before = await total();
    const { accepted } = await (await fetch(`${hub.url}/v1/events`, { method: 'POST', body: JSON.stringify(events) })).json();
    await waitFor('the events to count', async () => (await total()) >= before + accepted);
  };
  return hub;
}

/** `page.errors` has whatever reached the console as an error, a breach of the policy included. */
export async function openPage(t, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync('command -v chromium').toString().trim(),
    args: ['--disable-gpu', '--disable-quic', '--no-proxy-server'],
  });
  t.after(() => browser.close());
  const context = await browser.newContext({ permissions: ['clipboard-read', 'clipboard-write'], ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.errors = [];
  page.on('console', (message) => message.type() === 'error' && page.errors.push(message.text()));
  page.on('pageerror', (error) => page.errors.push(error.message));
  page.on('request', (request) => request.url().startsWith(new URL(url).origin) || page.errors.push(`left for ${request.url()}`));
  page.card = (name) => page.getByRole('region', { name });
  await page.goto(url);
  return page;
}
