// Two hubs on one Kafka. The end-to-end tests start them, and then run this file.

import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { connect, JA4, waitFor } from './harness.js';

const { WHORL_HUBS: urls, WHORL_ADMIN_TOKEN: token } = process.env;

browserTest('a refusal is found at either hub, and an edit at one is not lost to a save at the other', async (t) => {
  const hubs = await Promise.all(urls.split(' ').map((url) => connect({ url, asAdmin: { authorization: `Bearer ${token}` } })));
  const ann = await openPage(t, `${hubs[0].url}/#token=${token}`);
  const bob = await openPage(t, `${hubs[1].url}/#token=${token}`);
  const ip = `192.0.2.${t.browser.length}`;
  await bob.link('Rules').click();
  await bob.getByLabel('Rules file').fill('# Bob\n');

  await hubs[1].send([{ ja4: JA4, ip, request_id: t.browser, verdict: { action: 'block', rule: 'r' } }]);
  await ann.open(`refusals?q=${ip}`);
  await ann.getByText('1–1 of 1').waitFor();
  await ann.button('Let this visitor in').click();
  await ann.getByText(`has the rule "let in ${ip}"`).waitFor();

  await bob.button('Save').click();
  await bob.getByText('Not done: someone else changed this').waitFor();
  await bob.card('Rules').locator('ins').getByText(`let in ${ip}`).waitFor();
  await bob.getByLabel('Rules file').fill(`# Bob\n${(await hubs[1].get('/v1/rules')).rules}`);
  await bob.button('I have merged them').click();
  await bob.button('Save').click();
  await ann.link('Rules').click();
  await waitFor("Bob's edit at Ann's hub", async () => (await ann.getByLabel('Rules file').inputValue()).startsWith('# Bob\n'));
  assert.match(await ann.getByLabel('Rules file').inputValue(), new RegExp(`let in ${ip}`));
  assert.deepEqual(...await Promise.all(hubs.map((hub) => hub.get('/v1/requests'))));
});
