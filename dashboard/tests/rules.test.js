// Acting from the dashboard.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { browserTest, openPage, ordinaryAgent } from './browser.js';
import { JA4, startEdges, startHub, times, waitFor, WHORL } from './harness.js';

/** What the product promises. A change is pushed, and takes a small part of this. */
const PROMISE_MS = 5000;
const GPTBOT = { 'user-agent': 'Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)' };

async function fleet(t, ...args) {
  const hub = await startHub(t, ...args);
  const edges = await startEdges(t, hub, ['north', 'south']);
  const page = await openPage(t, hub.link);
  const allGive = async (status, ...request) => (await Promise.all(edges.map((edge) => edge.status(...request)))).every((it) => it === status);
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  /** Presses a button, and waits until both edges answer a request so. */
  const act = async (name, status, request = [], within = page) => {
    await press(name, within);
    const pressed = Date.now();
    await waitFor(`${status} after ${name}`, () => allGive(status, ...request), PROMISE_MS);
    t.diagnostic(`${name}: ${Date.now() - pressed} ms`);
  };
  return { hub, edges, page, allGive, press, act };
}

browserTest('a suggested rule blocks a client at two edges, is switched off, is rolled back, and expires', async (t) => {
  const { hub, page, allGive, press, act } = await fleet(t);
  assert.equal(await page.evaluate(() => location.href), `${hub.url}/#/`);
  assert.ok(await allGive(200));
  await page.card('Busiest').getByRole('row').nth(1).getByRole('link').click();
  await page.getByRole('link', { name: 'Block', exact: true }).click();
  await page.getByText('action = "block"').waitFor();
  await press('Make it live…');
  await page.card('Rules').getByRole('row', { name: /block ≈2 ≈0%/ }).waitFor();
  assert.match(await page.getByLabel('Expires').locator(':checked').textContent(), /in 24.h/);
  assert.ok(await allGive(200));

  await page.getByLabel('Why').fill('<b>a scraper</b>');
  await page.getByLabel('Your name').fill('on call');
  await act('Save', 403);
  await page.card('History').getByRole('row', { name: /on call unverified rules <b>a scraper<\/b>/ }).waitFor();
  await page.getByText('2 of 2 run version 1').waitFor();

  await act('Observe only', 200);
  await page.getByText('Observe-only is on').waitFor();
  await act('Observe only', 403);
  await page.getByText('Version 3', { exact: true }).waitFor();
  await press('Log only');
  await act('Save', 200);
  await page.getByText('Version 4', { exact: true }).waitFor();
  const version = (number) => page.card('History').getByRole('row').filter({ has: page.getByRole('link', { name: number, exact: true }) });
  await act('Roll back to this', 403, [], version('1'));
  await page.getByText('Version 5', { exact: true }).waitFor();
  await act('Roll back to this', 200, [], version('0'));
  await page.getByText('Version 6', { exact: true }).waitFor();

  const expires = Date.now() + 15_000;
  await page.getByLabel('Rules file').fill(`[[rule]]\nname = "brief"\nwhen = 'true'\naction = "block"\nexpires = ${new Date(expires).toISOString()}`);
  await act('Save', 403);
  await hub.stop();
  for (;;) {
    const asked = Date.now();
    const isBlocked = await allGive(403);
    const answered = Date.now();
    assert.ok(isBlocked ? asked < expires : answered >= expires);
    if (!isBlocked) break;
  }
  assert.ok(await allGive(200));
});

browserTest('the AI switch blocks GPTBot and no browser, and the page shows who ignores robots.txt', async (t) => {
  const { hub, edges, page, allGive, act } = await fleet(t, '--robots-txt', 'dashboard/tests/robots.txt');
  assert.ok((await allGive(200, '/private/a', GPTBOT)) && (await allGive(200, '/private/a', { 'user-agent': 'ClaudeBot/1.0' })));
  await page.getByRole('link', { name: 'AI crawlers' }).click();
  const row = (name) => page.card('Seen in the last hour').getByRole('row', { name });
  await row(/GPTBot ≈2 not checked – – ≈2 \/private\/a/).waitFor();
  await row(/ClaudeBot ≈2 not checked – – – Allow/).waitFor();

  await act('Block AI crawlers', 403, ['/', GPTBOT]);
  assert.ok(await allGive(200, '/robots.txt', GPTBOT));
  const visitor = await openPage(t, 'about:blank', { browser: 'Chromium', userAgent: ordinaryAgent(), locale: 'en', ignoreHTTPSErrors: true });
  assert.equal((await visitor.goto(edges[0].url)).status(), 200);
  await page.getByText('They are blocked at every edge').waitFor();
  await act('Allow', 200, ['/', GPTBOT], row(/GPTBot/));
  assert.ok(await allGive(403, '/', { 'user-agent': 'ClaudeBot/1.0' }));

  await hub.change({ base: 2, rules: `rule = [{ name = "older", when = 'http.user_agent contains "Claude"', action = "block" }]` });
  await row(/ClaudeBot .* The rule older stops it either way/).waitFor();
  await page.button('Allow', row(/ClaudeBot/)).click();
  await page.getByText('But the rule "older" still blocks ClaudeBot').waitFor();
  await hub.change({ observe_only: true });
  await page.getByText('none is blocked while observe-only is on').waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest('corrections are kept, and a model runs as a shadow before it is made live', async (t) => {
  const { hub, edges, page, allGive, press } = await fleet(t);
  await hub.send([{ ja4: JA4, path: '/a', request_id: 'r-1' }]);
  await page.open('search?q=/a');
  await press('Really a person');
  await page.getByText('takes r-1 for a person').waitFor();
  await page.open(`fingerprints/${JA4}`);
  await page.card('Signals').waitFor();
  await press('Missed bot');
  await page.getByText('for a bot').waitFor();
  const corrections = await (await fetch(`${hub.url}/v1/corrections`)).json();
  assert.deepEqual(corrections.map((it) => [it.subject, it.label]), [['r-1', 'human'], [JA4, 'bot']]);

  execFileSync(WHORL, ['model', 'push', 'edge/scorer/data/starter.cbm', '--to', hub.url], { env: { WHORL_ADMIN_TOKEN: hub.link.split('=')[1] }, stdio: 'pipe' });
  await page.getByRole('link', { name: 'Verdicts' }).click();
  await page.getByText('nothing yet').waitFor();
  assert.ok(await page.getByRole('button', { name: 'Make it live' }).isDisabled());
  await waitFor('the shadow', () => edges.every((edge) => edge.log.includes('version 1')));
  assert.ok(await allGive(200, '/', { 'user-agent': 'Notes/4 (Windows 11)' }));
  await page.card('Models').getByRole('row', { name: /≈2 ≈0 \(≈0%\) ≈0 \(≈0%\)/ }).waitFor();
  await press('Make it live');
  await page.getByText(/Live: [0-9a-f]{16}/).waitFor();
});

browserTest('History shows what a version changed, and it and Corrections go on past 100', async (t) => {
  const hub = await startHub(t);
  for (const number of times(103, Number)) {
    await hub.change({ base: number, rules: `# Ours\n# Note ${number + 1}\n` });
    const body = JSON.stringify({ subject: `r-${1000 + number}`, label: 'bot' });
    await fetch(`${hub.url}/v1/corrections`, { method: 'POST', headers: hub.asAdmin, body });
  }
  const page = await openPage(t, `${hub.url}/#/rules`);
  await page.link('Next', page.card('History')).click();
  await page.link('2', page.card('History')).click();
  assert.equal(await page.card('Version 2').locator('del').textContent(), '- # Note 1\n');
  assert.equal(await page.card('Version 2').locator('ins').textContent(), '+ # Note 2\n');
  await page.link('Verdicts').click();
  await page.link('Next', page.card('Corrections')).click();
  await page.link('r-1102').waitFor();
});

browserTest("an edge's refusal of the rules keeps its lines", async (t) => {
  const hub = await startHub(t);
  const trouble = 'unknown action\n  action = "respond\u202e"\n           ^';
  await fetch(`${hub.url}/v1/rules/orders?${new URLSearchParams({ edge: 'older', trouble })}`);
  const page = await openPage(t, `${hub.url}/#/rules`);
  assert.equal(await page.card('Edges').locator('pre').innerText(), trouble.replace('\u202e', '\\u{202e}'));
});
