import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startDemo, waitFor } from './harness.js';

browserTest("the overview reports the demo's swarm, and one button stops it", async (t) => {
  const hub = await startDemo(t);
  const page = await openPage(t, hub.log.match(/Open (\S+)/)[1]);
  await page.card('What to do next').getByText('many newcomers fetch a page and nothing else').waitFor();
  await page.getByRole('button', { name: 'Protect the site' }).click();
  await page.getByText('Newcomers to these pages get a quick check').waitFor();
  await page.card('What was stopped').getByRole('link', { name: /challenged/ }).waitFor();

  await page.getByRole('link', { name: 'A raid' }).click();
  assert.equal(await page.getByRole('button', { name: 'During raids' }).getAttribute('aria-pressed'), 'true');
  const swarm = page.card('Raid on www.shop.example').getByRole('row', { name: /\/browse\/\*\/\*/ });
  await waitFor('abandoned challenges', async () => Number(await swarm.getByRole('cell').nth(6).textContent()) > 0);
  assert.equal(await swarm.getByRole('cell').nth(5).textContent(), '0');
  await page.card('Other pages').getByRole('row', { name: /api\/stock.* spared/ }).waitFor();
  assert.deepEqual(page.errors, []);
});

browserTest("on the demo, a customer's address leads to the reason, and to a way in", async (t) => {
  const hub = await startDemo(t);
  const { ip, request_id: id } = (await hub.get('/v1/requests?action=block')).findLast((it) => it.client.startsWith('Claims') && it.ip.includes('.'));
  const page = await openPage(t, hub.link);
  await page.getByRole('search').getByRole('searchbox').click();
  await page.keyboard.type(`${ip}\n`);
  const row = page.card('Refusals').getByRole('listitem').filter({ hasText: id });
  await row.getByText('A proxy that inspects TLS can cause that').waitFor();
  await page.button('Let this visitor in', row).click();
  await page.getByText(`Version 1 has the rule "let in ${ip}"`).waitFor();
  assert.deepEqual(page.errors, []);
});
