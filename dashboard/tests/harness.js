// Real hubs and edges.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { get } from 'node:https';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

export const CHROME = {
  ja4: 't13d1516h2_8daaf6152771_e5627efa2ab1',
  ua: 'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36',
  protocol: 'h2',
};
export const JA4 = 't13d0101h1_0123456789ab_0123456789ab';
/** Only a test that fails waits this long. */
export const PATIENCE_MS = Number(process.env.PATIENCE_MS ?? 120_000);
export const WHORL = resolve(process.env.CARGO_TARGET_DIR ?? 'target', 'debug/whorl');

export async function waitFor(what, check, patience = PATIENCE_MS) {
  for (const started = Date.now(); Date.now() - started < patience; await sleep(50)) {
    const found = await check();
    if (found) return found;
  }
  assert.fail(`waited in vain for ${what}`);
}

export function scratchFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'whorl-test-'));
  t.after(() => rmSync(folder, { recursive: true, maxRetries: 5 }));
  return folder;
}

/** `count` events, each from its number. */
export function times(count, event) {
  return Array.from({ length: count }, (_, number) => event(number));
}

/** An object among the arguments holds variables. */
function start(t, command, ...args) {
  const own = args.includes('--data') ? null : mkdtempSync(join(tmpdir(), 'whorl-test-'));
  const child = spawn(WHORL, [command, '--listen', '127.0.0.1:0', ...(own ? ['--data', own] : []), ...args.filter((it) => typeof it === 'string')], { env: Object.assign({}, ...args.filter((it) => typeof it === 'object')) });
  const ended = new Promise((done) => child.on('close', done));
  const service = { log: '', stop: (signal = 'SIGKILL') => (child.kill(signal), ended) };
  child.stderr.on('data', (text) => (service.log += text));
  t.after(async () => {
    await service.stop();
    if (own) rmSync(own, { recursive: true });
  });
  return service;
}

export async function startDemo(t) {
  const hub = await startHub(t, '--demo', '--tick', '1s');
  await waitFor('the hour to be filled', () => hub.log.includes('Ctrl-C'));
  return hub;
}

export async function startHub(t, ...args) {
  const hub = start(t, 'up', ...(args.includes('--tick') ? [] : ['--tick', '200ms']), ...args);
  hub.url = await waitFor('the hub to listen', () => hub.log.match(/listening on (\S+)\n/)?.[1]);
  hub.link = await waitFor('the link', () => hub.log.match(/\S+#token=\w+\n/)?.[0].trim());
  hub.asAdmin = { authorization: `Bearer ${hub.link.split('=')[1]}` };
  return connect(hub);
}

/** Adds ways to feed and to change a hub that has a `url` and `asAdmin`. */
export async function connect(hub) {
  await waitFor('the hub to be ready', async () => (await fetch(`${hub.url}/readyz`)).ok);
  hub.get = async (route) => (await fetch(hub.url + route, { headers: hub.asAdmin })).json();
  hub.send = async (events) => {
    const total = async () => (await hub.get('/ui/traffic')).requests;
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
    edge.ask = (path = '/', headers = {}, localAddress = undefined) => new Promise((done, fail) => {
      get(edge.url + path, { rejectUnauthorized: false, agent: false, headers, localAddress, family: 4 }, done).on('error', fail);
    });
    edge.status = async (...request) => (await edge.ask(...request)).resume().statusCode;
    return edge;
  }));
}
