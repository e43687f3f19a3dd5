import assert from 'node:assert/strict';
import axe from 'axe-core';
import { browserTest, EVERY_SIZE, openPage } from './browser.js';
import { CHROME, startDemo } from './harness.js';

const VIEWS = [
  ['', 'Overview'], ['traffic?by=network&country=US', 'Traffic'], ['refusals', 'Refusals'], ['protection', 'Protection'], ['changes', 'What changed'],
  ['fingerprints?q=8daaf', 'Fingerprints'], [`fingerprints/${CHROME.ja4}`, 'Chrome'], ['search?q=/cart', 'Behind'], ['verdicts', 'Verdicts'],
  ['crawlers', 'AI crawlers'], ['rules?version=1', 'Rules'], ['certificates', 'Certificates'],
];

browserTest('every view passes the checks of axe, and none scrolls sideways', async (t) => {
  const hub = await startDemo(t);
  await hub.change({ base: 0, rules: `rule = [{ name = "scripts", when = 'cf.bot_management.score lt 30', action = "log" }]` });
  const page = await openPage(t, hub.link, t.browser === 'Chromium' && t.width < 400 ? { colorScheme: 'dark' } : {});
  await page.evaluate(`${axe.source}; null`);
  const faults = [];
  for (const [view, title] of VIEWS) {
    await page.open(view);
    await page.getByRole('heading', { level: 1, name: title }).waitFor();
    const violations = await page.evaluate(async () => (await globalThis.axe.run({ preload: false })).violations.map((it) => `${it.id} at ${it.nodes[0].target}`));
    faults.push(...violations.map((it) => `${title}: ${it}`));
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) faults.push(`${title} is too wide`);
  }
  assert.deepEqual(faults, []);
  assert.deepEqual(page.errors, []);
}, EVERY_SIZE);
