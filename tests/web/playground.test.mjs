import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { serveExample } from '../../examples/serve.mjs';
import { FIXTURES, startBrowser, withPage } from './support.mjs';

const server = await serveExample('playground', 0);
after(() => server.close());
const browser = await startBrowser();
const small = (name) => join(FIXTURES, 'small', name);

/** Waits until the page is done, and gives an element's text. */
async function shown(page, selector) {
  await page.waitForSelector('[aria-busy=false]');
  return page.innerText(selector);
}

test('the playground runs its bundled model on each backend', () =>
  withPage(browser, server.url, async (page) => {
    assert.match(await shown(page, '#status'), /WebAssembly.*too small/);
    assert.match(await shown(page, '#inputs'), /float32\[batch, 1, 32, 32\]/);
    await page.getByLabel('batch').fill('3');
    await page.getByText('WebGPU', { exact: true }).click();
    assert.match(await shown(page, '#placement-note'), /all on WebGPU/);
    assert.match(await shown(page, '#outputs'), /float32\[3, /);
    assert.match(await shown(page, '#kernels'), /Conv/);
    assert.ok(Number(await shown(page, '#figures div:last-child b')) < 1e-4);
  }));

test('it takes a model with external data, and says what is wrong with a bad one', () =>
  withPage(browser, server.url, async (page) => {
    await shown(page, '#status');
    // By their contents: in the C locale, Chromium cannot be handed a path with accents.
    const files = ['poids #1 100%.bin', 'split.onnx'].map(async (name) => ({
      name,
      mimeType: '',
      buffer: await readFile(small(`dossier été/${name}`)),
    }));
    await page.setInputFiles('#files', await Promise.all(files));
    assert.match(await shown(page, '#outputs'), /x2\s+float32\[1, 32\]/);
    await page.setInputFiles('#files', small('unknown.onnx'));
    assert.match(await shown(page, '#error'), /Unsupported.*Frobnicate/s);
  }));

test("a model's names stay text", () =>
  withPage(browser, server.url, async (page) => {
    await shown(page, '#status');
    const text = (await readFile(small('affine.onnx'), 'latin1')).replace('product', '<b>x<b>');
    await page.setInputFiles('#files', {
      name: '<i>.onnx',
      mimeType: '',
      buffer: Buffer.from(text, 'latin1'),
    });
    assert.match(await shown(page, '#steps'), /<b>x<b>/);
    assert.equal(await shown(page, '#model-name'), '<i>.onnx');
  }));
