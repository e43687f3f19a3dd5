// Acting from the dashboard.

import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import test from 'node:test';
import { JA4, openPage, ordinaryAgent, startEdges, startHub, waitFor, WHORL } from './harness.js';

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

test('a suggested rule blocks a client at two edges, is switched off, is rolled back, and expires', async (t) => {
  const { hub, page, allGive, press, act } = await fleet(t);
  assert.equal(page.url(), `${hub.url}/#/`);
  assert.ok(await allGive(200));
  await page.card('Busiest').getByRole('row').nth(1).getByRole('link').click();
  await page.getByRole('link', { name: 'Block', exact: true }).click();
  await page.getByText('action = "block"').waitFor();
  await press('Make it live…');
  await page.card('Rules').getByRole('row', { name: /block ≈2 0%/ }).waitFor();
  assert.match(await page.getByLabel('Expires').locator(':checked').textContent(), /in 24.h/);
  assert.ok(await allGive(200));

  await page.getByLabel('Why').fill('<b>a scraper</b>');
  await page.getByLabel('Your name').fill('on call');
  await act('Save', 403);
  await page.card('History').getByRole('row', { name: /on call rules <b>a scraper<\/b>/ }).waitFor();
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

test('a mistake is shown in place, and two editors get a conflict and lose nothing', async (t) => {
  const { hub, page, press } = await fleet(t);
  const rule = (name, when) => `[[rule]]\nname = "${name}"\nwhen = '${when}'\naction = "log"\n`;
  await page.getByRole('link', { name: 'Rules' }).click();
  await page.getByLabel('Rules file').fill(rule('mine', 'http.hots eq "a"'));
  await page.getByRole('alert').getByText(/Line 3, column 9: .*did you mean `http.host`/).waitFor();
  assert.equal(await page.locator('.editor mark').textContent(), 'h');
  assert.ok(await page.getByRole('button', { name: 'Save' }).isDisabled());

  await page.getByLabel('Rules file').fill(rule('mine', 'true'));
  await hub.change({ base: 0, rules: rule('theirs', 'true') });
  await press('Save');
  await page.getByText('Not done: someone else changed this').waitFor();
  await page.card('Rules').getByText('name = "theirs"').waitFor();
  assert.equal(await page.getByLabel('Rules file').inputValue(), rule('mine', 'true'));
  await page.getByLabel('Rules file').fill(rule('theirs', 'true') + rule('mine', 'true'));
  await press('I have merged them');
  await press('Save');
  await page.getByText('The hub is at version 2').waitFor();
});

test('the AI switch blocks GPTBot and no browser, and the page shows who ignores robots.txt', async (t) => {
  const { edges, page, allGive, act } = await fleet(t, '--robots-txt', 'dashboard/tests/robots.txt');
  assert.ok((await allGive(200, '/private/a', GPTBOT)) && (await allGive(200, '/private/a', { 'user-agent': 'ClaudeBot/1.0' })));
  await page.getByRole('link', { name: 'AI crawlers' }).click();
  const row = (name) => page.card('Seen in the last hour').getByRole('row', { name });
  await row(/GPTBot ≈2 not checked – – ≈2 \/private\/a/).waitFor();
  await row(/ClaudeBot ≈2 not checked – – – Allow/).waitFor();

  await act('Block AI crawlers', 403, ['/', GPTBOT]);
  assert.ok(await allGive(200, '/robots.txt', GPTBOT));
  const visitor = await page.context().browser().newPage({ userAgent: ordinaryAgent(), locale: 'en', ignoreHTTPSErrors: true });
  assert.equal((await visitor.goto(edges[0].url)).status(), 200);
  await page.getByText('They are blocked at every edge').waitFor();
  await act('Allow', 200, ['/', GPTBOT], row(/GPTBot/));
  assert.ok(await allGive(403, '/', { 'user-agent': 'ClaudeBot/1.0' }));
  assert.deepEqual(page.errors, []);
});

test('corrections are kept, and a model runs as a shadow before it is made live', async (t) => {
  const { hub, edges, page, allGive, press } = await fleet(t);
  await hub.send([{ ja4: JA4, path: '/a', request_id: 'r-1' }]);
  await page.goto(`${hub.url}/#/search?q=/a`);
  await press('Really a person');
  await page.getByText('takes r-1 for a person').waitFor();
  await page.goto(`${hub.url}/#/fingerprints/${JA4}`);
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
  assert.ok(await allGive(200, '/', { 'user-agent': 'Some app for Android' }));
  await page.card('Models').getByRole('row', { name: /≈2 ≈0 \(0%\) ≈0 \(0%\)/ }).waitFor();
  await press('Make it live');
  await page.getByText(/Live: [0-9a-f]{16}/).waitFor();
});

test('the page asks for a token, and a page from another origin gets nowhere', async (t) => {
  const guarded = await startHub(t, { WHORL_READ_TOKEN: 'reader' });
  const page = await openPage(t, `${guarded.url}/#/rules`);
  const give = async (needed, token) => {
    await page.getByRole('dialog').getByText(needed).waitFor();
    await page.getByRole('dialog').getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
  };
  await give('WHORL_READ_TOKEN', ' reader ');
  await page.getByRole('button', { name: 'Observe only' }).click();
  await give('WHORL_ADMIN_TOKEN', guarded.link.split('=')[1]);
  await page.getByText('Observe-only is on').waitFor();

  const open = await startHub(t);
  await page.goto(`${guarded.url}/healthz`);
  const attempts = await page.evaluate(async ({ url, asAdmin, ja4 }) => {
    const attempt = (route, init) => fetch(url + route, init).then((response) => response.type, () => 'refused');
    return [
      await attempt('/v1/events', { method: 'POST', mode: 'no-cors', body: JSON.stringify({ ja4 }) }),
      await attempt('/v1/signals'),
      await attempt('/v1/rules', { method: 'PATCH', headers: asAdmin, body: '{"observe_only":true}' }),
    ];
  }, { url: open.url, asAdmin: open.asAdmin, ja4: JA4 });
  assert.deepEqual(attempts, ['opaque', 'refused', 'refused']);
  assert.match(await (await fetch(`${open.url}/metrics`)).text(), /whorl_events_accepted_total 0\n/);
  assert.equal((await (await fetch(`${open.url}/v1/rules`)).json()).version, 0);
});
