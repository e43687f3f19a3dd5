// What a fingerprint's page advises.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { browserTest, openPage } from './browser.js';
import { CHROME, JA4, scratchFolder, startEdges, startHub, times, waitFor, WHORL } from './harness.js';
import { slowLink } from './link.js';

const END = 1767230399;
const PINNED = ['--at', String(END)];
const SCRIPT = { ja4: 't13d1812h1_85036bcba153_b26ce05bbdd6', ua: CHROME.ua };

/** An hour of visitors, who each load the front page and what it shows. */
const PEOPLE = times(700, (number) => ['/', '/site.css', `/images/${number % 9}.jpg`].map((path) => (
  { ...CHROME, ts: END - 5 * number, ip: `198.51.${number % 200}.${number % 250}`, path, status: 200 }))).flat();

/** The advice and the rule for the first of `events`, and how many of them and of the people's that rule hits. */
async function advise(t, events) {
  const hub = await startHub(t, ...PINNED);
  await hub.send([...PEOPLE, ...events]);
  const page = await openPage(t, `${hub.url}/#/fingerprints/${events[0].ja4}`);
  const advice = await page.card('Is it safe to block?').textContent();
  if (!(await page.card('Rule').count())) return { page, advice };
  const rule = await page.locator('#rule').textContent();
  const file = join(scratchFolder(t), 'rules.toml');
  writeFileSync(file, rule);
  const hits = (input) => execFileSync(WHORL, ['score', '-', '--rules', file], { input: JSON.stringify(input), stdio: 'pipe', env: {}, maxBuffer: 1e8 })
    .toString().match(/"action":"(block|challenge)"/g)?.length ?? 0;
  return { page, advice, rule, hits: [hits(events), hits(PEOPLE)] };
}

browserTest('a script that takes images and no page is blocked', async (t) => {
  const { advice, rule, hits } = await advise(t, times(600, (number) => ({ ...SCRIPT, ts: END - number, ip: '192.0.2.1', path: `/images/${number}.jpg`, status: 200 })));
  assert.match(advice, /It can be blocked.*hardly a page/);
  assert.match(rule, /action = "block"/);
  assert.deepEqual(hits, [600, 0]);
});

browserTest("a scraper with a browser's JA4 gets a rule on its paths", async (t) => {
  for (const [seconds, path, expected] of [
    [1, (number) => `/images/${100 + number}.jpg`, 'starts_with(http.request.uri.path, "/images/")'],
    [1, (number) => `/${number}-product.html`, 'ends_with(http.request.uri.path, "-product.html")'],
    [5, (number) => `/${number}-${'abc'[number % 3]}.html`, 'matches "^/[0-9].*[.]html$"'],
  ]) {
    const { page, rule, hits } = await advise(t, times(600, (number) => ({ ...CHROME, ts: END - seconds * number, ip: `192.0.2.${number % 250}`, path: path(number), status: 200 })));
    assert.ok(rule.includes(expected), rule);
    const isOfImages = expected.includes('images');
    assert.deepEqual(hits, [600, isOfImages ? 700 : 0]);
    assert.equal(await page.getByText('would lose these files too').isVisible(), isOfImages);
  }
});

browserTest('git is named, and gets no rule unless one is asked for', async (t) => {
  const paths = ['/a/b.git/info/refs', '/a/b.git/git-upload-pack'];
  const { page, advice, rule } = await advise(t, times(100, (number) => ({ ja4: JA4, ua: 'git/2.39.5', ts: END - number, path: paths[number % 2], status: 200 })));
  assert.match(advice, /These are git clones/);
  assert.equal(rule, undefined);
  assert.match(await page.getByRole('heading', { level: 1 }).textContent(), /^git /);
  await page.link('Write a rule all the same').click();
  await page.getByText('This would block the people').waitFor();
});

browserTest('a scanner is blocked everywhere', async (t) => {
  const paths = ['/.env', '/.env', '/wp-login.php', '/.git/config', '/admin'];
  const { hits } = await advise(t, times(350, (number) => ({ ja4: JA4, ua: 'curl/8', ts: END - 10 * number, path: paths[number % 5], status: 404 })));
  assert.deepEqual(hits, [350, 0]);
});

browserTest('a flood on //xmlrpc.php gets a rule that matches it', async (t) => {
  const { page, hits } = await advise(t, times(400, (number) => ({ ...CHROME, ts: END - number, ip: '192.0.2.1', method: 'POST', path: '//xmlrpc.php', status: 200 })));
  assert.deepEqual(hits, [400, 0]);
  assert.match(await page.locator('#preview').textContent(), /≈400 requests.* ≈0 a minute from it before the rise, and ≈27 lately/);
  await page.link('nginx').click();
  await page.getByText('nginx has no challenge').waitFor();
  // nginx has merged the slashes by then. The recipes' tests paste such rules into the real one.
  assert.match(`${CHROME.ja4} /xmlrpc.php`, new RegExp((await page.locator('#rule').textContent()).match(/"~(.*)" 1/)[1]));
});

browserTest('steady traffic after a gap is no rise', async (t) => {
  const hub = await startHub(t, ...PINNED);
  const steady = times(3600, (age) => ({ ja4: JA4, ts: END - age, path: '/', weight: 50 }));
  await hub.send(steady.filter((_, age) => age < 1000 || age > 2530));
  const page = await openPage(t, `${hub.url}/#/changes`);
  await page.getByText('The data has a gap from 00:38 to 01:03 UTC').waitFor();
  await page.getByText('No fingerprint is rising').waitFor();
  await page.getByText('No path is rising').waitFor();
});

browserTest('pages that do not say whether they can be cached do not pass for cacheable', async (t) => {
  const hub = await startHub(t);
  const [edge] = await startEdges(t, hub, ['north']);
  for (const path of ['/', '/a', '/b', '/site.css']) await edge.status(path);
  const [{ ja4 }] = await waitFor('the events', async () => (await hub.get('/ui/traffic')).requests === 4 && hub.get('/v1/signals').then((rows) => rows[0]?.reqs_1h === 4 && rows));
  await hub.send(times(100, (number) => ({ ja4: JA4, cacheable: number < 5 || undefined })));
  const page = await openPage(t, `${hub.url}/#/fingerprints/${ja4}`);
  await page.card('Signals').getByRole('row', { name: /Cacheable .* 25%/ }).waitFor();
  await page.open(`fingerprints/${JA4}`);
  await page.card('Signals').getByRole('row', { name: /Cacheable .* ≈5%; ≈95% do not say/ }).waitFor();
});

browserTest('the arrow keys walk the list of paths, and a slow query shows that it is loading', async (t) => {
  const hub = await startHub(t, ...PINNED);
  await hub.send(['/a', '/a', '/a', '/a', '/b', '/b', '/b', '/c', '/c', '/d'].map((path) => ({ ...CHROME, ts: END, path })));
  const link = await slowLink(t, hub);
  const page = await openPage(t, `${link.url}/#/fingerprints/${CHROME.ja4}`);
  await page.getByLabel('Where').focus();
  const [query] = await Promise.all([link.hold('GET /ui/fingerprints/'), page.keyboard.press('ArrowDown')]);
  await page.getByRole('status').getByText('Loading…').waitFor();
  query.release();
  await page.locator('#rule').getByText('eq "/b"').waitFor();
  await page.keyboard.press('ArrowDown');
  await page.keyboard.press('ArrowDown');
  await page.locator('#rule').getByText('eq "/d"').waitFor();
  await page.getByText('Loading…').waitFor({ state: 'hidden' });
});

browserTest('assets do not make a browser of a scanner or a crawler, and a verified bot is spared', async (t) => {
  const of = (path, more) => times(600, (number) => ({ ...SCRIPT, ts: END - number, ip: '192.0.2.1', path: path(number), status: 200, ...more }));
  for (const [events, expected] of [
    [of((number) => (number % 10 ? `/${number}.php` : `/config${number}.js`), { status: 404 }), /It can be blocked/],
    [of((number) => (number < 4 ? '/robots.txt' : `/images/${number}.jpg`)), /It can be blocked/],
    [of((number) => `/item/${number >> 1}${number % 2 ? '.jpg' : ''}`), /Challenge it.*may be a scraper/],
    [of((number) => `/${number}`, { ua: 'Googlebot/2.1', verdict: { score: 1, verified_bot: true } }), /This is a verified bot/],
  ]) assert.match((await advise(t, events)).advice, expected);
});
