import assert from 'node:assert/strict';
import { browserTest, downloaded, openPage } from './browser.js';
import { JA4, startHub, waitFor } from './harness.js';

const numbered = (number) => `t13d0101h2_${String(number % 2).repeat(12)}_${String(number).padStart(12, '0')}`;

browserTest('what a client wrote is shown as text', async (t) => {
  const hub = await startHub(t);
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const event = { ja4: JA4, ua: `${markup}\u202e${'w'.repeat(500)}`, path: `/${markup}`, host: markup, edge: markup, request_id: markup, verdict: { action: 'block', rule: markup } };
  await hub.send(Array(40).fill(event));
  const page = await openPage(t, hub.url);
  for (const [view, card] of [['', 'Edges'], ['refusals', 'Refusals'], ['traffic?by=agent', 'Groups'], [`search?q=${encodeURIComponent(markup)}`, 'Newest samples'], [`fingerprints/${JA4}?path=${encodeURIComponent(event.path)}`, 'Top agents']]) {
    await page.open(view);
    await page.card(card).getByText(markup).first().waitFor();
    assert.equal(await page.locator('main script, main img:not(figure img)').count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
  }
  assert.match(await page.card('Top agents').textContent(), /<\/script>\\u\{202e\}w/);
  assert.match(await page.title(), /Whorl/);
  assert.deepEqual(page.errors, []);
  assert.match((await fetch(hub.url)).headers.get('content-security-policy'), /^default-src 'none'; script-src 'self';/);
});

browserTest('it says how to send data, refreshes by itself, and says when it is stale', async (t) => {
  const hub = await startHub(t);
  const page = await openPage(t, hub.url);
  await page.getByText(`--follow --to ${hub.url}`).waitFor();
  await hub.send([{ ja4: JA4, ts: Date.now() - 600_000, edge: 'web-1' }, { ja4: 'x' }]);
  await page.getByText('the newest event is 10 min old').waitFor();
  await page.card('Skipped records').getByText('bad_ja4').waitFor();
  await page.card('Edges').getByText('web-1').waitFor();
  assert.deepEqual(page.errors, []);

  await page.open('changes?minutes=soon');
  await page.getByText('`minutes`: expected a number').waitFor();
  await page.open('fingerprints');
  await page.getByText('1–1 of 1').waitFor();
  await hub.stop();
  await page.getByText('What you see is stale').waitFor();
  assert.ok(await page.getByRole('link', { name: JA4 }).isVisible());
});

browserTest('the list is searched, sorted, paged and exported by keyboard, and a refresh takes nothing away', async (t) => {
  const hub = await startHub(t);
  await hub.send(Array.from({ length: 130 }, (_, number) => ({ ja4: numbered(number), weight: number + 1, ip: `192.0.2.${number}` })));
  const page = await openPage(t, `${hub.url}/#/fingerprints`);
  const firstIs = (ja4) => page.locator('tbody tr').first().getByText(ja4).waitFor();
  await firstIs(numbered(129));
  await page.getByRole('link', { name: 'Requests' }).press('Enter');
  await firstIs(numbered(0));
  await page.getByRole('link', { name: 'Next' }).press('Enter');
  await firstIs(numbered(50));
  await page.reload();
  await firstIs(numbered(50));

  await page.getByLabel('Start of a JA4').pressSequentially('1111');
  await hub.send([{ ja4: JA4 }]);
  await page.getByText('of 131').waitFor();
  await page.keyboard.press('Enter');
  await page.getByText('1–50 of 65').waitFor();
  const lines = (await downloaded(() => page.getByText('Export CSV').press('Enter'))).trim().split('\n');
  assert.deepEqual([lines.length, lines[1].split(',', 2)], [66, [numbered(1), '2']]);

  await page.keyboard.press('/');
  await page.keyboard.type('192.0.2.7\n');
  await page.card('1 fingerprint').getByRole('link', { name: numbered(7) }).press('Enter');
  await page.locator('figure').press('ArrowLeft');
  assert.ok(await page.locator('.cursor').isVisible());
  assert.deepEqual(page.errors, []);
});

browserTest('with ClickHouse away it says so, and shows what the hub has itself', async (t) => {
  const gone = await startHub(t);
  await gone.stop();
  const hub = await startHub(t, '--clickhouse', gone.url);
  await hub.send([{ ja4: JA4 }]);
  const page = await openPage(t, `${hub.url}/#/`);
  await page.getByText('ClickHouse is away').waitFor();
  await page.getByRole('link', { name: '24h' }).click();
  await waitFor('the traffic', async () => (await page.card('Traffic').textContent()).includes('1 request in the last 24 hours'));
  await page.card('Busiest').getByRole('link', { name: JA4 }).click();
  await page.getByText('Only the last hour is shown').waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest('a paused view holds still, and exports what it shows', async (t) => {
  const hub = await startHub(t);
  await hub.send([{ ja4: JA4, weight: 7, ip: '192.0.2.1', status: 404 }]);
  const page = await openPage(t, `${hub.url}/#/fingerprints`);
  await page.getByText('1–1 of 1').waitFor();
  const before = await (await fetch(`${hub.url}/ui/fingerprints.csv`)).text();
  await page.button('Pause').click();
  await hub.send([{ ja4: JA4 }, { ja4: numbered(1) }]);
  const exported = await downloaded(() => page.getByText('Export CSV').click());
  const cells = (csv) => csv.split(/[,\n]/).map((cell) => (/^[\d.]+$/.test(cell) ? Number(cell) : cell));
  assert.deepEqual(cells(exported), cells(before));
  assert.ok(await page.getByText('1–1 of 1').isVisible());
  await page.button('Pause').click();
  await page.getByText('1–2 of 2').waitFor();
});

browserTest('Back restores the text of a search box', async (t) => {
  const hub = await startHub(t);
  await hub.send([{ ja4: numbered(1) }, { ja4: numbered(2) }, { ja4: numbered(3) }]);
  const page = await openPage(t, `${hub.url}/#/fingerprints?q=0000`);
  const box = page.getByLabel('Start of a JA4');
  await page.getByText('1–3 of 3').waitFor();
  await box.fill('1111');
  await box.press('Enter');
  await page.getByText('1–2 of 2').waitFor();
  await page.evaluate(() => history.back());
  await page.getByText('1–3 of 3').waitFor();
  assert.equal(await box.inputValue(), '0000');
});
