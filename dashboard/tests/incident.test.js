import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startDemo } from './harness.js';

/** Firefox lets no test read its clipboard. */
async function copyRule(t, page) {
  await page.getByRole('button', { name: 'Copy rule' }).click();
  await page.getByRole('button', { name: 'Copied' }).waitFor();
  return t.browser === 'Chromium' ? page.evaluate(() => navigator.clipboard.readText()) : page.locator('#rule').textContent();
}

browserTest('from the overview to a block for the scraper and a challenge for the credential stuffer', async (t) => {
  const hub = await startDemo(t);
  // Only the checks use these. The way to them is found on the page.
  const [scraper, chrome] = [...hub.log.matchAll(/v1\/signals\/(\w{36})/g)].map((match) => match[1]);
  const page = await openPage(t, hub.url);
  await page.getByText('This includes simulated traffic').waitFor();

  await page.card('Rising now').getByRole('row').filter({ hasText: 'new' }).getByRole('link').first().click();
  await page.getByText('No sign of ordinary browsers').waitFor();
  await page.getByRole('heading', { name: 'Claims to be Chrome' }).waitFor();
  const block = await copyRule(t, page);
  assert.equal(block, `[[rule]]\nname = "block ${scraper}"\nwhen = 'cf.bot_management.ja4 eq "${scraper}"'\naction = "block"`);
  const hit = Number((await page.locator('#preview strong').textContent()).replace(/\D/g, ''));
  const { reqs_1h: requests } = await (await fetch(`${hub.url}/v1/signals/${scraper}`)).json();
  assert.ok(hit > 4000 && hit <= requests, `${hit} of ${requests}`);

  await page.getByRole('link', { name: 'Overview' }).click();
  await page.getByRole('link', { name: 'All changes' }).click();
  await page.card('Rising errors').getByRole('row').nth(1).getByRole('link').first().click();
  await page.getByText('Ordinary browsers share this fingerprint').waitFor();
  const when = `cf.bot_management.ja4 eq "${chrome}" and http.request.uri.path eq "/login"`;
  assert.equal(await copyRule(t, page), `[[rule]]\nname = "challenge ${chrome}"\nwhen = '${when}'\naction = "challenge"`);
  for (const target of ['nginx', 'HAProxy']) {
    await page.getByRole('link', { name: target, exact: true }).click();
    await page.getByText(`${target} has no challenge`).waitFor();
    assert.doesNotMatch(await copyRule(t, page), /deny|return/);
  }
  assert.ok((await page.card('Siblings').getByRole('row').count()) > 2);

  await page.getByRole('link', { name: 'Block', exact: true }).click();
  await page.getByText('This would block the people who share').waitFor();

  const { rows } = await (await fetch(`${hub.url}/ui/fingerprints?limit=12`)).json();
  for (const { ja4, browser_ratio_1h: browsers } of rows.filter((row) => row.ja4 !== scraper)) {
    const { rule } = await (await fetch(`${hub.url}/ui/fingerprints/${ja4}`)).json();
    assert.equal(rule.action, browsers > 0 ? 'challenge' : 'block', ja4);
  }

  const { fingerprints: scanners } = await hub.get('/ui/search?q=/.env');
  await page.open(`fingerprints/${scanners[0].part.value}`);
  await page.getByText('No sign of ordinary browsers').waitFor();
  assert.doesNotMatch(await page.locator('#rule').textContent(), /path/);
  assert.deepEqual(page.errors, []);
});
