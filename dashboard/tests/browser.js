// Real browsers.

import { execSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test, { after } from 'node:test';
import { chromium, firefox } from 'playwright-core';
import { PATIENCE_MS, waitFor } from './harness.js';

const onPath = (name) => execSync(`command -v ${name}`).toString().trim();
const CHROMIUM = process.env.CHROMIUM ?? onPath('chromium');
const FIREFOX = process.env.FIREFOX ?? onPath('firefox-esr');

const DOWNLOADS = mkdtempSync(join(tmpdir(), 'whorl-test-'));

const USUAL = [['Chromium', 1280], ['Firefox', 390]];
export const EVERY_SIZE = [...USUAL, ['Chromium', 390], ['Firefox', 1280]];

const LAUNCHERS = {
  // Without the last, a challenge refuses it for being driven.
  Chromium: () => chromium.launch({ executablePath: CHROMIUM, downloadsPath: DOWNLOADS, args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', '--disable-blink-features=AutomationControlled'] }),
  // All but loopback goes to a proxy that hangs up. Playwright 1.65 sends a command that Firefox 153 does not know.
  async Firefox() {
    const sink = createServer((socket) => socket.destroy()).unref();
    await once(sink.listen(0, '127.0.0.1'), 'listening');
    const firefoxUserPrefs = {
      'network.proxy.type': 1,
      'network.proxy.socks': '127.0.0.1',
      'network.proxy.socks_port': sink.address().port,
      'network.proxy.socks5_remote_dns': true,
      'network.proxy.failover_direct': false,
      'network.proxy.allow_bypass': false,
      'network.connectivity-service.enabled': false,
      'network.captive-portal-service.enabled': false,
      'network.trr.mode': 5,
    };
    return firefox.launch({ channel: 'moz-firefox', executablePath: FIREFOX, downloadsPath: DOWNLOADS, firefoxUserPrefs });
  },
};

/** The tests of one file share them. */
const launched = {};
after(async () => {
  await Promise.all(Object.values(launched).map(async (browser) => (await browser).close()));
  rmSync(DOWNLOADS, { recursive: true });
});

/** A test that runs once for each browser and width. Its pages open there. */
export function browserTest(name, run, setups = USUAL) {
  for (const [browser, width] of setups) {
    test(`${name} (${browser}, ${width} px)`, (t) => run(Object.assign(t, { browser, width })));
  }
}

/** `page.errors` has whatever reached the console as an error, a breach of the policy included. */
export async function openPage(t, url, { browser = t.browser ?? 'Chromium', ...options } = {}) {
  const permissions = browser === 'Chromium' ? ['clipboard-read', 'clipboard-write'] : undefined;
  const viewport = { width: t.width ?? 1280, height: 800 };
  const context = await (await (launched[browser] ??= LAUNCHERS[browser]())).newContext({ permissions, viewport, ...options });
  t.after(() => context.close());
  const page = await context.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  page.errors = [];
  page.on('console', (message) => message.type() === 'error' && page.errors.push(message.text()));
  page.on('pageerror', (error) => page.errors.push(error.message));
  page.on('request', (request) => /^(data|blob):/.test(request.url()) || request.url().startsWith(new URL(url).origin) || page.errors.push(`left for ${request.url()}`));
  page.card = (name) => page.getByRole('region', { name, exact: true });
  page.button = (name, within = page) => within.getByRole('button', { name, exact: true });
  page.link = (name, within = page) => within.getByRole('link', { name, exact: true });
  /** Goes to a view by its address, as a pasted link would. */
  page.open = (view) => page.evaluate((hash) => void (location.hash = hash), `#/${view}`);
  await page.goto(url);
  return page;
}

/** The text of the file that `start` has the browser save. Firefox tells of none, so the folder is watched. */
export async function downloaded(start) {
  const before = readdirSync(DOWNLOADS);
  await start();
  return waitFor('a download', () => {
    const names = readdirSync(DOWNLOADS).filter((name) => !before.includes(name));
    return names.length === 1 && !/\.(part|crdownload)$/.test(names[0]) && readFileSync(join(DOWNLOADS, names[0]), 'utf8');
  });
}

/** The agent that this Chromium has with a window. */
export function ordinaryAgent() {
  const version = execSync(`${CHROMIUM} --version`, { stdio: ['ignore', 'pipe', 'ignore'] }).toString().match(/\d+/)[0];
  return `Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/${version}.0.0.0 Safari/537.36`;
}
