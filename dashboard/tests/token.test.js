import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { JA4, serve, startHub } from './harness.js';

browserTest('the prompt names a wrong token, keeps a working one, and has Cancel and sign-out', async (t) => {
  const hub = await startHub(t, { WHORL_READ_TOKEN: 'reader' });
  const page = await openPage(t, `${hub.url}/#/rules`);
  const dialog = page.getByRole('dialog');
  const give = async (prompt, token) => {
    await dialog.getByText(prompt).waitFor();
    await dialog.getByLabel('Token').fill(token);
    await page.keyboard.press('Enter');
  };
  const stored = () => page.evaluate(() => localStorage.getItem('whorl-token'));
  await give('WHORL_READ_TOKEN', 'typo');
  await give('That token is wrong', ' reader ');

  await page.button('Observe only').click();
  await give('WHORL_ADMIN_TOKEN', 'typo');
  await dialog.getByText('That token is wrong').waitFor();
  await page.button('Cancel').click();
  await page.getByText('Not done: this needs WHORL_ADMIN_TOKEN').waitFor();
  assert.equal(await stored(), 'reader');
  await page.button('Observe only').click();
  await give('WHORL_ADMIN_TOKEN', hub.link.split('=')[1]);
  await page.getByText('Observe-only is on').waitFor();

  await page.evaluate(() => void (location.hash = '#token=from-an-old-link'));
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
  assert.equal(await stored(), hub.link.split('=')[1]);

  await page.button('Sign out').click();
  await page.button('Cancel').click();
  assert.equal(await stored(), null);
  await page.button('Sign in').click();
  await give('WHORL_READ_TOKEN', 'reader');
  await page.getByRole('heading', { name: 'Overview' }).waitFor();
});

browserTest('a page from another origin gets nowhere', async (t) => {
  const page = await openPage(t, await serve(t, 'Another site'));
  const open = await startHub(t);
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
