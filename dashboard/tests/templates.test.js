// The owner's templates, in real browsers.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { browserTest, openPage, ordinaryAgent } from './browser.js';
import { scratchFolder, serve, startEdges, startHub } from './harness.js';

const RULES = `rule = [
  { name = "guarded", when = 'http.request.uri.path eq "/guarded"', action = "challenge" },
  { name = "secret", when = 'http.request.uri.path eq "/secret"', action = "block" },
]`;
const FILES = {
  'logo.svg': '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>',
  'look.css': 'h1 { color: rgb(1, 2, 3) }',
  // With elements that the challenge must not take for its own.
  'page.html': `<!doctype html><html lang="{{lang}}" dir="{{dir}}"><link rel="icon" href="{{logo}}">
    <link rel="stylesheet" href="{{file:look.css}}"><img src="{{logo}}" alt="Shop"><h1>{{title}}</h1>
    <p id="message">{{message}}</p><progress></progress>{{challenge}}`,
};

async function edgeWithTemplates(t) {
  const folder = scratchFolder(t);
  for (const [name, text] of Object.entries(FILES)) writeFileSync(join(folder, name), text);
  const hub = await startHub(t);
  await hub.change({ base: 0, rules: RULES });
  return (await startEdges(t, hub, ['north'], '--pages', folder, '--logo', join(folder, 'logo.svg')))[0];
}

async function assertLooksAsMeant(page) {
  const look = await page.evaluate(() => [getComputedStyle(document.querySelector('h1')).color, document.images[0].naturalWidth]);
  assert.deepEqual(look, ['rgb(1, 2, 3)', 40]);
}

browserTest("an owner's pages look as meant, and their challenge is passed in a sandbox too", async (t) => {
  const edge = await edgeWithTemplates(t);
  const elsewhere = await serve(t, `<a href="${edge.url}/guarded">Go</a>`);
  const options = { userAgent: t.browser === 'Chromium' ? ordinaryAgent() : undefined, ignoreHTTPSErrors: true };
  const page = await openPage(t, `${edge.url}/secret`, options);
  await assertLooksAsMeant(page);

  await page.addInitScript(() => Object.defineProperty(navigator, 'webdriver', { value: false }));
  // Firefox takes another port of one address for the same site.
  await page.goto(elsewhere.replace('127.0.0.1', 'localhost'));
  const challenge = page.waitForResponse(`${edge.url}/guarded`);
  await page.link('Go').click();
  assert.match((await challenge).headers()['content-security-policy'], /sandbox/);
  await page.getByRole('heading', { name: 'The site' }).waitFor();
});

browserTest("a challenge's script speaks the visitor's language", async (t) => {
  const edge = await edgeWithTemplates(t);
  const elsewhere = await serve(t, `<a href="${edge.url}/guarded">Go</a><form method="post" action="${edge.url}/guarded"></form>`);
  const driven = await openPage(t, elsewhere, { locale: 'de', ignoreHTTPSErrors: true });
  await driven.link('Go').click();
  await driven.getByRole('status').getByText('von einem Programm gesteuert').waitFor();
  await assertLooksAsMeant(driven);

  const person = await openPage(t, elsewhere, { locale: 'es', userAgent: ordinaryAgent(), ignoreHTTPSErrors: true });
  await person.evaluate(() => document.forms[0].submit());
  await person.getByRole('status').getByText('Su navegador ya ha superado la comprobación').waitFor();
}, [['Chromium', 1280]]);
