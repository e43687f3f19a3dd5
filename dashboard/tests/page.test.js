import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import test from 'node:test';
import { JA4, openPage, startHub, waitFor } from './harness.js';

const numbered = (number) => `t13d0101h2_${String(number % 2).repeat(12)}_${String(number).padStart(12, '0')}`;

test('what a client wrote is shown as text, and fits a phone', async (t) => {
  const hub = await startHub(t);
  const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
  const event = { ja4: JA4, ua: `${markup}\u202e${'w'.repeat(500)}`, path: `/${markup}`, host: markup, edge: markup };
  await hub.send(Array(40).fill(event));
  const page = await openPage(t, hub.url, { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
  for (const [view, card] of [['', 'Edges'], [`search?q=${encodeURIComponent(markup)}`, 'Newest samples'], [`fingerprints/${JA4}?path=${encodeURIComponent(event.path)}`, 'Top agents']]) {
    await page.goto(`${hub.url}/#/${view}`);
    await page.card(card).getByText(markup).first().waitFor();
    assert.equal(await page.locator('main script, main img:not(figure img)').count(), 0);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), view);
  }
  assert.match(await page.card('Top agents').textContent(), /<\/script>\\u\{202e\}w/);
  assert.match(await page.title(), /Whorl/);
  assert.deepEqual(page.errors, []);
  assert.match((await fetch(hub.url)).headers.get('content-security-policy'), /^default-src 'none'; script-src 'self';/);
});

test('it says how to send data, refreshes by itself, and says when it is stale', async (t) => {
  const hub = await startHub(t);
  const page = await openPage(t, hub.url);
  await page.getByText(`--follow --to ${hub.url}`).waitFor();
  await hub.send([{ ja4: JA4, ts: Date.now() - 600_000, edge: 'web-1' }, { ja4: 'x' }]);
  await page.getByText('the newest event is 10 min old').waitFor();
  await page.card('Skipped records').getByText('bad_ja4').waitFor();
  await page.card('Edges').getByText('web-1').waitFor();
  assert.deepEqual(page.errors, []);

  await page.goto(`${hub.url}/#/changes?minutes=soon`);
  await page.getByText('`minutes`: expected a number').waitFor();
  await page.goto(`${hub.url}/#/fingerprints`);
  await page.getByRole('link', { name: JA4 }).waitFor();
  await hub.stop();
  await page.getByText('What you see is stale').waitFor();
  assert.ok(await page.getByRole('link', { name: JA4 }).isVisible());
});

test('the list is searched, sorted, paged and exported by keyboard, and a refresh takes nothing away', async (t) => {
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
  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export CSV').press('Enter')]);
  const lines = readFileSync(await download.path(), 'utf8').trim().split('\n');
  assert.deepEqual([lines.length, lines[1].split(',', 2)], [66, [numbered(1), '2']]);

  await page.keyboard.press('/');
  await page.keyboard.type('192.0.2.7\n');
  await page.card('1 fingerprint').getByRole('link', { name: numbered(7) }).press('Enter');
  await page.locator('figure').press('ArrowLeft');
  assert.ok(await page.locator('.cursor').isVisible());
  assert.deepEqual(page.errors, []);
});

test('with ClickHouse away it says so, and shows the last hour', async (t) => {
  const gone = await startHub(t);
  await gone.stop();
  const hub = await startHub(t, '--clickhouse', gone.url);
  await hub.send([{ ja4: JA4 }]);
  const page = await openPage(t, `${hub.url}/#/`);
  await page.getByText('ClickHouse is away').waitFor();
  await page.getByRole('link', { name: '24h' }).click();
  await page.getByText('Only the last hour is shown').waitFor();
  await waitFor('the traffic', async () => (await page.card('Traffic').textContent()).includes('1 request in the last hour'));
  assert.deepEqual(page.errors, []);
});
