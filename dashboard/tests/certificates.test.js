import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startHub } from './harness.js';

const MISSING = { name: 'shop.test', other_names: 1, state: 'missing', failures: 3, trouble: 'shop.test failed http-01: it answered <b>hello</b>' + 'o'.repeat(300), next_order: '2031-01-01T12:20:00Z' };
const VALID = { name: 'blog.test', file: '/etc/blog.pem', state: 'valid', expires: '2031-03-01T00:00:00Z' };

browserTest('a failing certificate has a banner, and a row with its cause and its edges', async (t) => {
  const hub = await startHub(t);
  const certificates = { counts: { missing: 1, valid: 60 }, most_urgent: [MISSING, VALID] };
  const reports = [{ edge: 'north', certificates }, { edge: 'south', certificates }, { edge: 'older' }];
  const send = (report) => fetch(`${hub.url}/v1/protection/reports`, { method: 'POST', body: JSON.stringify(report) }).catch(() => {});
  const timer = setInterval(() => reports.forEach(send), 500);
  t.after(() => clearInterval(timer));
  await Promise.all(reports.map(send));

  const page = await openPage(t, hub.link);
  await page.locator('.banner.danger', { hasText: 'At 2 edges, the certificate for shop.test has not been issued yet' }).waitFor();
  await page.getByRole('link', { name: 'Certificates' }).click();
  const card = page.card('At the edges and the hub');
  await card.getByRole('row', { name: /shop.test.*not issued yet.*2031-01-01 12:20 UTC.*3 failed orders.*<b>hello<\/b>.*north, south/ }).waitFor();
  await card.getByRole('row', { name: /blog.test valid 2031-03-01 00:00 UTC From \/etc\/blog.pem/ }).waitFor();
  await card.getByText('Only the most urgent are listed').waitFor();
  await page.getByText('2 not issued yet, 120 valid').waitFor();
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  if (t.width === 1280) assert.ok(await card.locator('.scroll').evaluate((it) => it.scrollWidth <= it.clientWidth));
  assert.deepEqual(page.errors, []);
});
