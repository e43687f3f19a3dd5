// Finding out why a customer was blocked.

import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { browserTest, openPage } from './browser.js';
import { CHROME, JA4, startEdges, startHub, times, waitFor } from './harness.js';

const RULES = `rule = [{ name = "no tools", when = 'http.user_agent contains "curl"', action = "block" }]`;
const blocked = (more) => ({ ja4: JA4, verdict: { action: 'block', rule: 'r' }, ...more });

async function search(page, words) {
  await page.getByRole('search').getByRole('searchbox').fill(words);
  await page.keyboard.press('Enter');
  await page.getByRole('heading', { name: `Behind ${words}`, exact: true }).waitFor();
}

browserTest("a block page's id finds the block behind later requests, and the visitor is let in", async (t) => {
  const hub = await startHub(t);
  await hub.change({ base: 0, rules: RULES });
  const [edge] = await startEdges(t, hub, ['north']);
  const tool = { 'user-agent': 'curl/8.5.0', host: 'shop.example' };
  const pasted = (await text(await edge.ask('/cart', tool, '127.0.0.7'))).replace(/<[^>]*>/g, '').match(/Request id: \w+/)[0];
  for (const number of times(25, Number)) assert.equal(await edge.status(`/${number}`, {}, '127.0.0.7'), 200);
  await waitFor('the events', async () => (await hub.get('/ui/traffic')).requests === 26);

  const page = await openPage(t, hub.link);
  const row = page.card('Refusals').getByRole('listitem').first();
  for (const words of ['127.0.0.7', 'no tools', pasted]) {
    await search(page, words);
    const shown = await row.textContent();
    for (const part of [pasted.slice(-16), 'Blocked', 'shop.example/cart', 'the rule "no tools": http.user_agent contains', 'names a tool']) assert.ok(shown.includes(part), shown);
  }
  assert.ok(await row.evaluate((it) => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= innerWidth));

  await page.button('Let this visitor in').click();
  await waitFor('the exception', async () => (await edge.status('/cart', tool, '127.0.0.7')) === 200);
  assert.equal(await edge.status('/cart', tool, '127.0.0.8'), 403);
  assert.deepEqual(page.errors, []);
});

browserTest('a refresh leaves the focus on the same request, and later pages hold still', async (t) => {
  const hub = await startHub(t);
  const start = Date.now() - 60_000;
  await hub.send(times(30, (number) => blocked({ ts: start + number, path: '/a', request_id: `r-${number}` })));
  const page = await openPage(t, hub.link);
  await search(page, '/a');
  await page.button('Really a person', page.card('Newest samples')).first().focus();
  await hub.send([blocked({ path: '/a', request_id: 'newer' })]);
  await page.card('Refusals').getByText('newer').waitFor();
  await page.keyboard.press('Enter');
  await page.getByText('takes r-29 for a person').waitFor();

  await page.link('All 31 refusals').click();
  await page.link('Next').click();
  await page.getByText('26–31 of 31').waitFor();
  await hub.send([blocked({ path: '/a', request_id: 'newest' })]);
  await page.reload();
  await page.getByText('26–31 of 31').waitFor();
  await page.link('Previous').click();
  await page.getByText('1–25 of 32').waitFor();
});

browserTest('search minds the host, reads paths as rules do, and finds an anonymized address', async (t) => {
  const hub = await startHub(t, '--anonymize-ips');
  await hub.send([
    blocked({ request_id: 'tea', host: 'shop.example', path: '/th%C3%A9', ip: '192.0.2.77' }),
    blocked({ request_id: 'blog', host: 'blog.example', path: '/th%c3%a9', ip: '198.51.100.1' }),
    blocked({ request_id: 'rpc', ...CHROME, path: '//xmlrpc.php' }),
    blocked({ request_id: 'bot', ua: 'Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)' }),
  ]);
  const page = await openPage(t, hub.link);
  await page.link('24h').click();
  await page.getByText('in the last 24 hours').first().waitFor();
  for (const [words, ids] of [
    ['/thé', 'blog tea'], ['https://shop.example/thé?a', 'tea'], ['/xmlrpc.php', 'rpc'], ['//xmlrpc.php', 'rpc'], ['google.com/bot', 'bot'], ['192.0.2.77', 'tea'],
  ]) {
    await search(page, words);
    assert.equal((await page.card('Refusals').locator('code').allTextContents()).sort().join(' '), ids, words);
    assert.equal(await page.card('Newest samples').getByRole('row').count(), 1 + ids.split(' ').length, words);
  }
  for (const link of await page.locator('main a, nav a').all()) assert.match(await link.getAttribute('href'), /range=24h/);
  await page.button('Let this visitor in').click();
  await page.getByText('"let in 192.0.2.0/24"').waitFor();
});

browserTest('the list holds still under the pointer', async (t) => {
  const hub = await startHub(t);
  await hub.send([blocked({ ip: '192.0.2.1', ts: Date.now() - 1000 })]);
  const page = await openPage(t, hub.link);
  await page.link('Refusals').click();
  await page.getByText('1–1 of 1').waitFor();
  await page.button('Let this visitor in').hover();
  await hub.send([blocked({ ip: '203.0.113.66' })]);
  await page.getByText('1–2 of 2').waitFor();
  await page.mouse.down();
  await page.mouse.up();
  await page.getByText('has the rule "let in 192.0.2.1"').waitFor();
  await page.getByRole('heading', { name: 'Refusals' }).hover();
  await page.link('203.0.113.66').waitFor();
});
