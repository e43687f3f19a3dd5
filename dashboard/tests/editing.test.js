// Nobody's edit is lost. Bob has the page, on a slow link, and Ann saves from elsewhere.

import assert from 'node:assert/strict';
import { browserTest, openPage } from './browser.js';
import { startHub, waitFor } from './harness.js';
import { slowLink } from './link.js';

const rule = (name, when = 'true') => `[[rule]]\nname = "${name}"\nwhen = '${when}'\naction = "block"\n`;

async function editor(t, rules) {
  const hub = await startHub(t);
  if (rules) await hub.change({ base: 0, rules });
  const link = await slowLink(t, hub);
  const page = await openPage(t, link.link);
  await page.link('Rules').click();
  const file = page.getByLabel('Rules file');
  await file.waitFor();
  const saved = async () => (await hub.get('/v1/rules')).rules;
  const annSaves = async (text) => hub.change({ base: (await hub.get('/v1/rules')).version, rules: text, who: 'Ann' });
  const type = async (text) => {
    await file.press('Control+End');
    await page.keyboard.type(text);
  };
  return { hub, link, page, file, saved, annSaves, type };
}

browserTest('a mistake is shown in place, and cannot be saved', async (t) => {
  const { page, file } = await editor(t);
  await file.fill(rule('mine', 'http.hots eq "a"'));
  await page.getByRole('alert').getByText(/Line 3, column 9: .*did you mean `http.host`/).waitFor();
  assert.equal(await page.locator('.editor mark').textContent(), 'h');
  assert.ok(await page.button('Save').isDisabled());
});

browserTest('a merge covers only the version that was shown', async (t) => {
  const { page, file, saved, annSaves } = await editor(t);
  await file.fill(rule('bob'));
  await annSaves(rule('ann'));
  await page.button('Save').click();
  await page.getByText('Not done: someone else changed this').waitFor();
  await page.card('Rules').locator('ins').getByText('name = "ann"').waitFor();
  assert.equal(await file.inputValue(), rule('bob'));

  await file.fill(rule('ann') + rule('bob'));
  await annSaves(rule('ann') + rule('second'));
  await page.getByText('Version 2', { exact: true }).waitFor();
  await page.button('I have merged them').click();
  await page.button('Save').click();
  await page.getByText('Not done: someone else changed this after version 1').waitFor();
  assert.equal(await saved(), rule('ann') + rule('second'));

  await page.card('Rules').locator('ins').getByText('name = "second"').waitFor();
  await file.fill(rule('ann') + rule('second') + rule('bob'));
  await page.button('I have merged them').click();
  await page.button('Save').click();
  await page.getByText('The hub is at version 3').waitFor();
});

browserTest('typing that begins during a refresh is not taken for an edit of the newer version', async (t) => {
  const { link, page, file, saved, annSaves, type } = await editor(t, rule('old'));
  await annSaves(rule('old') + rule('ann'));
  const refresh = await link.hold('POST /ui/draft');
  await type('# Bob');
  refresh.release();
  await page.getByText('Someone else (Ann) has changed the rules').waitFor();
  assert.equal(await file.inputValue(), `${rule('old')}# Bob`);
  await page.button('Save').click();
  await page.getByText('Not done: someone else changed this').waitFor();
  assert.equal(await saved(), rule('old') + rule('ann'));
});

browserTest('what is clicked and typed during a Save stays, and Why is emptied with it', async (t) => {
  const { hub, link, page, file, saved, type } = await editor(t, rule('a'));
  await type('# one\n');
  await page.getByLabel('Why').fill('first');
  const [saving] = await Promise.all([link.hold('PATCH'), page.button('Save').click()]);
  await page.button('Log only').click();
  await type('# two\n');
  saving.release();
  await page.getByRole('row', { name: /a would block/ }).waitFor();
  assert.match(await file.inputValue(), /log_only = true\n# one\n# two\n$/);
  assert.equal(await saved(), `${rule('a')}# one\n`);
  assert.equal(await page.getByLabel('Why').inputValue(), '');

  // An edit that is on its way is made again on what was typed meanwhile, and a Save waits for it.
  await page.button('Log only').click();
  await type('# three\n');
  await page.button('Save').click();
  await page.getByText('The hub is at version 3').waitFor();
  assert.equal(await saved(), `${rule('a')}# one\n# two\n# three\n`);
  assert.deepEqual((await hub.get('/v1/rules/history')).map((it) => it.why), ['', 'first', '']);
  assert.equal(await page.getByText('has changed the rules').count(), 0);
});

browserTest("a double click on Remove removes one rule, and not the file's header", async (t) => {
  const { page, file } = await editor(t, `# Ours\n${rule('a')}${rule('b')}${rule('c')}`);
  await page.button('Remove').first().hover();
  await page.mouse.down();
  await page.mouse.up();
  await waitFor('the next row to move up', async () => (await page.button('Remove').count()) === 2);
  // One double click, whose halves the hub's answer comes between. Firefox counts clicks by itself.
  await page.button('Remove').first().dispatchEvent('click', { detail: 2 });
  await page.button('Remove').first().dblclick();
  await page.button('Save').click();
  await page.getByText('The hub is at version 2').waitFor();
  assert.equal(await file.inputValue(), `# Ours\n${rule('c')}`);
});

browserTest("a Save whose answer is lost is found to be done, and one's own change is not called someone else's", async (t) => {
  const { link, page, type } = await editor(t, rule('a'));
  await type('# one\n');
  const [saving] = await Promise.all([link.hold('PATCH'), page.button('Save').click()]);
  await type('# two\n');
  saving.lose();
  await page.getByText('The hub is at version 2').waitFor();
  await page.getByText('Version 2', { exact: true }).waitFor();
  assert.equal(await page.getByText('changed the rules').count(), 0);

  await page.button('Roll back to this').first().click();
  await page.getByText('You have changed the rules since you began, up to version 3').waitFor();
});

browserTest("a conflict names a colleague behind one's own later change, and what a save would remove", async (t) => {
  const { hub, page, type, annSaves } = await editor(t, rule('a'));
  await type('# Bob');
  await hub.send([{ ip: '192.0.2.1', verdict: { action: 'block', rule: 'a' } }]);
  await page.link('Refusals').click();
  await page.getByText('Your edits of the rules are not saved').waitFor();
  await page.button('Let this visitor in').waitFor();
  await annSaves(rule('a') + rule('ann'));
  await page.button('Let this visitor in').click();
  await page.getByText('Version 3 has the rule').waitFor();
  await page.link('Rules').click();
  await page.getByText('Someone else (Ann) has changed the rules').waitFor();
  await page.getByText('Saving removes "let in 192.0.2.1", "ann"').waitFor();
});

browserTest('a rollback whose answer is lost is found to be done, though a colleague has saved since', async (t) => {
  const { link, page, annSaves } = await editor(t, rule('a'));
  const [rolling] = await Promise.all([link.hold('PATCH'), page.button('Roll back to this').click()]);
  await annSaves(rule('ann'));
  rolling.lose();
  await page.getByText('version 2: back to version 0').waitFor();
});
