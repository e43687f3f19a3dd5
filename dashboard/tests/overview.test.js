// Who is here, and what to do about it.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { browserTest, openPage } from './browser.js';
import { CHROME, JA4, scratchFolder, startEdges, startHub, times, WHORL } from './harness.js';

const END = 1767230399;
const SHOP = { host: 'shop.example', country: 'DE', asn: 64500, status: 200, origin_ms: 40 };
const SCRIPT = 't13d1812h1_85036bcba153_b26ce05bbdd6';

/** 500 people's requests, 50 verified, 250 declared of which 100 are blocked, 150 disguised and 50 not known. */
const TRAFFIC = [
  ...times(500, (number) => ({ ...SHOP, ...CHROME, ip: `198.51.100.${number >> 1}`, path: number % 2 ? '/' : '/site.css', verdict: { score: 90 } })),
  ...times(50, () => ({ ...SHOP, ja4: JA4, ua: 'Googlebot/2.1', path: '/', verdict: { score: 1, verified_bot: true, bot_name: 'Googlebot' } })),
  ...times(150, (number) => ({ ...SHOP, ja4: SCRIPT, ua: 'python-requests/2.32', host: 'api.example', country: 'NL', path: `/api/${number}`, origin_ms: 300 })),
  ...times(100, () => ({ ua: 'curl/8.5.0', path: '/', verdict: { score: 1, action: 'block', rule: 'tools' } })),
  ...times(150, (number) => ({ ...SHOP, ja4: 't13d5911h1_a33745022dd6_1f22a2ca17c4', ua: CHROME.ua, country: 'NL', asn: 64501, path: `/item/${number}` })),
  ...times(50, () => ({ ...SHOP, ua: 'ShopApp/3', path: '/' })),
];

browserTest('the overview answers in words, and leads to the next thing to do', async (t) => {
  const hub = await startHub(t);
  await hub.send(TRAFFIC);
  const page = await openPage(t, hub.link);
  for (const words of ['≈50% people', '≈5% verified bots', '≈25% declared bots', '≈15% disguised bots', '≈5% not yet known']) await page.link(words).waitFor();
  assert.match(await page.card('What was stopped').textContent(), /≈10% of requests were stopped.*≈100 blocked/);
  assert.match(await page.card('The origin').textContent(), /The origin is well.*≈83\sms/);
  for (const name of ['Chrome', 'Python requests', 'Claims to be Chrome', 'curl']) await page.card('Busiest').getByText(name, { exact: true }).waitFor();

  await page.link('See a rule for it').click();
  await page.getByRole('heading', { name: 'Claims to be Chrome' }).waitFor();
  await page.link('Overview').click();
  await hub.send(times(200, () => ({ ...SHOP, ...CHROME, status: 503 })));
  await page.card('What to do next').getByText('The origin is failing').waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest('the overview says whether the site is protected', async (t) => {
  const hub = await startHub(t);
  await hub.send(TRAFFIC.slice(0, 10));
  const page = await openPage(t, hub.link);
  await page.getByText('You are not protected: no edge').waitFor();
  await startEdges(t, hub, ['north']);
  await page.button('Protect the site').click();
  await page.getByText('Nothing. You are protected').waitFor();
  await hub.change({ observe_only: true });
  await page.getByText('You are not protected while observe-only is on').waitFor();

  // The page learns of an edge's silence from the hub's status, so a minute is added there.
  await page.route('**/ui/status', async (route) => {
    const state = await hub.get('/ui/status');
    state.control.edges[0].heard_seconds_ago += 61;
    await route.fulfill({ json: state });
  });
  await page.getByText('No edge has been heard from in the last minute').waitFor();
});

browserTest("traffic is grouped in each way with the origin's time, and one filter holds in all views", async (t) => {
  const hub = await startHub(t);
  await hub.send(TRAFFIC);
  const page = await openPage(t, `${hub.url}/#/traffic`);
  const row = (name) => page.card('Groups').getByRole('row', { name });
  for (const [by, expected] of [
    ['Agent', /python-requests\/2.32 ≈150 .* ≈300\sms ≈60%/], ['Network', /AS64501 ≈150 ≈100% disguised bots/],
    ['Host', /api.example ≈150/], ['Pages', /\/item\/\* ≈150 .* ≈40\sms/], ['Country', /NL ≈300 .* ≈170\sms/],
  ]) {
    await page.link(by).click();
    await row(expected).waitFor();
  }
  await page.link('NL').click();
  await row(/\/api\/\*/).waitFor();
  assert.equal(await page.card('Groups').getByRole('row').count(), 3);

  for (const [view, expected] of [
    ['Overview', '≈300 requests in the last hour'], ['Fingerprints', '1–2 of 2'], ['Verdicts', '≈300 requests'], ['Refusals', 'No such refusal'], ['Rules', 'no bearing'],
  ]) {
    await page.link(view, page.getByRole('navigation')).click();
    await page.getByText(expected).waitFor();
    await page.getByRole('group', { name: 'Filter' }).getByText('NL', { exact: true }).waitFor();
  }
  await page.link('Refusals').click();
  await page.getByText('No such refusal').waitFor();
  await page.link('Remove the filter on country').click();
  await page.getByText('1–25 of 100').waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest('with no ClickHouse, totals reach back 30 days and refusals 7', async (t) => {
  const data = scratchFolder(t);
  let hub;
  for (const days of [40, 20, 8, 3, 0]) {
    await hub?.stop('SIGTERM');
    const ts = END - days * 86_400;
    hub = await startHub(t, '--data', data, '--at', String(ts));
    await hub.send(TRAFFIC.map((event) => ({ ...event, ts })));
  }
  const page = await openPage(t, hub.url);
  for (const [range, requests, blocks] of [['24h', '1,000', 100], ['7d', '2,000', 200], ['30d', '4,000', 400]]) {
    await page.link(range).click();
    await page.card('Traffic').getByText(`${requests} requests in the last`).waitFor();
    await page.link(`≈${blocks} blocked`).waitFor();
    await page.link('≈50% people').waitFor();
  }
  await page.link('All refusals').click();
  await page.getByText('1–25 of 200').waitFor();
  await hub.stop();
});

browserTest('what a shipper skipped is on the overview', async (t) => {
  const hub = await startHub(t);
  const ship = (...lines) => spawnSync(WHORL, ['ship', '-', '--to', hub.url], { input: lines.join('\n'), env: {} }).stdout.toString();
  const good = JSON.stringify({ ja4: JA4 });
  assert.match(ship(good, '{"ja4":"x"}', good, `{"ja4":"${JA4}","ip":"x"}`, good), /"accepted":3,"skipped":2,/);
  assert.match(ship('{"ja4":"y"}'), /"accepted":0,"skipped":1,/);
  const page = await openPage(t, hub.url);
  await page.getByText('These figures lack 3 records').waitFor();
  await page.card('Skipped records').getByRole('row', { name: /bad_ja4 .* 2/ }).waitFor();
});
