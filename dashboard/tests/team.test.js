import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startHub } from './harness.js';

browserTest('the page knows its user by their token, and keeps to their role', async (t) => {
  const hub = await startHub(t, '--require-token');
  const tokens = (method, route, body) => fetch(`${hub.url}/v1/tokens${route}`, { method, headers: hub.asAdmin, body: JSON.stringify(body) });
  const signIn = async (name, role) => {
    const { token } = await (await tokens('POST', '', { name, role })).json();
    const page = await openPage(t, `${hub.url}/#token=${token}`);
    await page.link(`${name} (${role})`).waitFor();
    const tops = await Promise.all(['Pause', 'Sign out'].map(async (it) => (await page.button(it).boundingBox()).y));
    if (t.width === 1280) assert.ok(tops.every((top) => top < 20), 'the header has one line');
    await page.open('rules');
    await page.button('Observe only').click();
    return page;
  };
  const viewer = await signIn('vic', 'viewer');
  await viewer.getByText('Not done: vic has the role viewer, and this needs the role editor or admin').waitFor();

  await hub.change({ block_ai_crawlers: true, who: 'vic' });
  const admin = await signIn('ann', 'admin');
  await admin.card('History').getByRole('cell', { name: 'ann', exact: true }).waitFor();
  await admin.card('History').getByRole('cell', { name: 'vic unverified', exact: true }).waitFor();
  assert.equal(await admin.getByLabel('Your name').count(), 0);

  await tokens('DELETE', '/vic');
  await admin.link('ann (admin)').click();
  await admin.card('Tokens').getByRole('row', { name: /^vic viewer .* revoked .* by the admin token$/ }).waitFor();
  assert.deepEqual(admin.errors, []);
  await viewer.open('team');
  await viewer.getByRole('dialog').getByText('this token was revoked').waitFor();
});
