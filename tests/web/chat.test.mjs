import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { serveExample } from '../../examples/serve.mjs';
import { FIXTURES, SLOW, startBrowser, withPage } from './support.mjs';

const server = await serveExample('chat', 0, { '/models': join(FIXTURES, 'real') });
after(() => server.close());
const browser = await startBrowser();

test('the chat page says why it could not load a model', () =>
  withPage(browser, `${server.url}/?model=/models/<b>none`, async (page) => {
    await page.waitForSelector('.failed');
    assert.match(await page.innerText('#status'), /Could not load \/models\/<b>none.*404/);
    assert.ok(await page.isDisabled('#send'));
  }));

test('it answers, and remembers what was said', SLOW, () => {
  return withPage(browser, `${server.url}/?tokens=8`, async (page) => {
    page.setDefaultTimeout(300_000);
    for (const question of ['What is the capital of France?', 'And of Italy?']) {
      await page.getByLabel('Message').fill(question);
      await page.click('#send');
      await page.waitForSelector('#send:enabled');
    }
    assert.match((await page.locator('.assistant').allInnerTexts()).join('|'), /Paris.*\|.*Rome/);
    assert.match(await page.innerText('#status'), /tokens a second on \w/);
  });
});
