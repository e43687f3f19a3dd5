// A real hub, and a real browser.

import assert from 'node:assert/strict';
import { execSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { get } from 'node:https';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { chromium } from 'playwright-core';

export const JA4 = 't13d0101h1_0123456789ab_0123456789ab';
/** Only a test that fails waits this long. */
const PATIENCE_MS = 120_000;
const CHROMIUM = process.env.CHROMIUM ?? execSync('command -v chromium').toString().trim();
export const WHORL = resolve(process.env.CARGO_TARGET_DIR ?? 'target', 'debug/whorl');

export async function waitFor(what, check, patience = PATIENCE_MS) {
  for (const started = Date.now(); Date.now() - started < patience; await sleep(50)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`waited in vain for ${what}`);
}

/** An object among the arguments holds variables. */
function start(t, command, ...args) {
  const data = mkdtempSync(join(tmpdir(), 'whorl-test-'));
  const child = spawn(WHORL, [command, '--listen', '127.0.0.1:0', '--data', data, ...args.filter((it) => typeof it === 'string')], { env: Object.assign({}, ...args.filter((it) => typeof it === 'object')) });
  const ended = new Promise((done) => child.on('close', done));
  const service = { log: '', stop: () => (child.kill('SIGKILL'), ended) };
  child.stderr.on('data', (text) => (service.log += text));
  t.after(async () => {
    await service.stop();
    rmSync(data, { recursive: true });
  });
  return service;
}

export async function startHub(t, ...args) {
  const hub = start(t, 'up', ...(args.includes('--tick') ? [] : ['--tick', '200ms']), ...args);
  hub.url = await waitFor('the hub to listen', () => hub.log.match(/listening on (\S+)\n/)?.[1]);
  hub.link = await waitFor('the link', () => hub.log.match(/\S+#token=\w+\n/)?.[0].trim());
  hub.asAdmin = { authorization: `Bearer ${hub.link.split('=')[1]}` };
  await waitFor('the hub to be ready', async () => (await fetch(`${hub.url}/readyz`)).ok);
  hub.send = async (events) => {
    const total = async () => (await (await fetch(`${hub.url}/ui/fingerprints?limit=1000`)).json()).rows.reduce((sum, it) => sum + it.reqs_1h, 0);
    const before = await total();
    const { accepted } = await (await fetch(`${hub.url}/v1/events`, { method: 'POST', body: JSON.stringify(events) })).json();
    await waitFor('the events to count', async () => (await total()) >= before + accepted);
  };
  hub.change = async (change) => {
    const response = await fetch(`${hub.url}/v1/rules`, { method: 'PATCH', headers: hub.asAdmin, body: JSON.stringify(change) });
    assert.equal(response.status, 200, await response.text());
  };
  return hub;
}

/** `page.errors` has whatever reached the console as an error, a breach of the policy included. */
export async function openPage(t, url, options = {}) {
  const browser = await chromium.launch({
    executablePath: CHROMIUM,
    // Without the last, a challenge refuses it for being driven.
    args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', '--disable-blink-features=AutomationControlled'],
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

/** A server that answers every request with this page, and its URL. */
export async function serve(t, page) {
  const answer = (request, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(typeof page === 'string' ? page : page(request));
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A site, and edges in front of it that follow `hub`. */
export async function startEdges(t, hub, names, ...args) {
  const origin = await serve(t, (request) => `<h1>The site</h1><pre>${request.url.replaceAll('<', '')}`);
  return Promise.all(names.map(async (name) => {
    const edge = start(t, 'edge', '--upstream', origin, '--hub', hub.url, '--name', name, '--self-signed', '--status-listen', '127.0.0.1:0', ...args);
    edge.url = await waitFor('the edge to listen', () => edge.log.match(/serving \S+ at (\S+)\n/)?.[1]);
    await waitFor('the rules', () => edge.log.includes('running version'));
    /** What a script gets, on a connection of its own. */
    edge.status = (path = '/', headers = {}) => new Promise((done, fail) => {
      get(edge.url + path, { rejectUnauthorized: false, agent: false, headers }, (response) => done(response.resume().statusCode)).on('error', fail);
    });
    return edge;
  }));
}

/** The agent that this Chromium has with a window. */
export function ordinaryAgent() {
  const version = execSync(`${CHROMIUM} --version`, { stdio: ['ignore', 'pipe', 'ignore'] }).toString().match(/\d+/)[0];
  return `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${version}.0.0.0 Safari/537.36`;
}
