import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import test from 'node:test';
import { openPage } from './browser.js';
import { WHORL } from './harness.js';

const AGENT = `<img src=x onerror=alert(1)>${'long'.repeat(30)}`;

/** The report on a flood of posts. */
async function serveReport(t) {
  const folder = mkdtempSync(join(tmpdir(), 'whorl-test-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const post = (_, index) => JSON.stringify({ ts: 1767225600 + index, ip: '192.0.2.1', ua: AGENT, method: 'POST', path: '/login', status: 401 });
  const file = join(folder, 'report.html');
  execFileSync(WHORL, ['analyze', '-', '--report', file], { input: Array.from({ length: 600 }, post).join('\n'), stdio: 'pipe', env: {} });
  const server = createServer((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(readFileSync(file)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

test("the report fits a phone, follows dark mode but not in print, and shows a log's text as text", async (t) => {
  const page = await openPage(t, await serveReport(t), { viewport: { width: 390, height: 800 }, colorScheme: 'dark' });
  assert.equal(await page.getByRole('heading', { level: 1 }).textContent(), 'A flood on /login');
  const flood = page.card('A flood on /login');
  await flood.getByRole('cell', { name: AGENT }).waitFor();
  assert.equal(await flood.locator('svg:visible').count(), 1);
  assert.equal(await page.locator('script, img, link').count(), 0);
  assert.equal(await page.locator('html').evaluate((html) => html.scrollWidth), 390);

  const isTextLight = () => flood.evaluate((it) => it.ownerDocument.defaultView.getComputedStyle(it).color.match(/\d+/)[0] > 128);
  assert.equal(await isTextLight(), true);
  await page.emulateMedia({ media: 'print' });
  assert.equal(await isTextLight(), false);
  assert.deepEqual(page.errors, []);
});
