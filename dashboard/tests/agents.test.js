// A site that has no JA4.

import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startEdges, startHub, waitFor } from './harness.js';

const TOOL = 'python-requests/2.32 <img src=x> " or ssl or "';

browserTest('a tool is named by its agent, and the suggested rule blocks just that agent', async (t) => {
  const hub = await startHub(t);
  const [edge] = await startEdges(t, hub, ['north']);
  const requests = (ua, count) => Array.from({ length: count }, (_, number) => ({ ua, ip: '192.0.2.1', path: `/${number}`, status: 200 }));
  await hub.send([...requests(TOOL, 40), ...requests(undefined, 2)]);

  const page = await openPage(t, hub.link);
  await page.getByText('No request has had a JA4').waitFor();
  await page.card('Busiest').getByRole('link', { name: 'Agent not logged' }).waitFor();
  await page.card('Busiest').getByRole('link', { name: TOOL }).click();
  await page.getByRole('heading', { name: TOOL }).waitFor();
  await page.card('No JA4').waitFor();
  await page.getByRole('button', { name: 'Make it live…' }).click();
  await page.getByRole('button', { name: 'Save' }).click();
  await waitFor('the block', async () => (await edge.status('/', { 'user-agent': TOOL })) === 403);
  assert.equal(await edge.status('/', { 'user-agent': 'python-requests/2.32' }), 200);
  assert.deepEqual(page.errors, []);
});

browserTest('a rule that an edge passes over is announced', async (t) => {
  const hub = await startHub(t);
  await hub.change({ base: 0, rules: `rule = [{ name = "abroad", when = 'not ip.src.country in {"DE"}', action = "block" }]` });
  const [edge] = await startEdges(t, hub, ['north']);
  const page = await openPage(t, hub.url);
  await page.getByText(/At north, the rule "abroad" is passed over.*--mmdb/).waitFor();
  assert.equal(await edge.status(), 200);
});
