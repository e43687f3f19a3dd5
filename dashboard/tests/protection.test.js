import assert from 'node:assert/strict';
import test from 'node:test';
import { openPage, startHub, waitFor } from './harness.js';

test("the overview reports the demo's swarm, and one button stops it", async (t) => {
  const hub = await startHub(t, '--demo');
  await waitFor('the hour to be filled', () => hub.log.includes('Ctrl-C'));
  const page = await openPage(t, hub.link);
  await page.getByText('many newcomers fetch a page and nothing else').waitFor();
  await page.getByRole('button', { name: 'Protect the site' }).click();
  await page.getByText('Newcomers to these pages get a quick check').waitFor();

  await page.getByRole('link', { name: 'A raid' }).click();
  assert.equal(await page.getByRole('button', { name: 'During raids' }).getAttribute('aria-pressed'), 'true');
  const swarm = page.card('Raid on www.shop.example').getByRole('row', { name: /\/browse\/\*\/\*/ });
  await waitFor('abandoned challenges', async () => Number(await swarm.getByRole('cell').nth(6).textContent()) > 0);
  assert.equal(await swarm.getByRole('cell').nth(5).textContent(), '0');
  await page.card('Other pages').getByRole('row', { name: /api\/stock.* spared/ }).waitFor();
  assert.deepEqual(page.errors, []);
});
