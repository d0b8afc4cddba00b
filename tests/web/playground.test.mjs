import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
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
    assert.match(await shown(page, '#chances'), /^star 9\d\.\d%|^star 100/);
    assert.ok(await page.isVisible('#drawing'));
    await page.getByLabel('batch').fill('3');
    await page.getByText('WebGPU', { exact: true }).click();
    assert.match(await shown(page, '#placement-note'), /all on WebGPU/);
    assert.match(await shown(page, '#outputs'), /float32\[3, /);
    assert.match(await shown(page, '#kernels'), /Conv/);
    assert.ok(Number(await shown(page, '#figures div:last-child b')) < 1e-4);
  }));

test('it checks the GPU, and shows a report to paste', () =>
  withPage(browser, server.url, async (page) => {
    await shown(page, '#status');
    await page.getByText('Check this GPU').click();
    assert.equal(await shown(page, '#status'), 'Every check passed.');
    const { browser, checks } = JSON.parse(await shown(page, '#findings'));
    assert.deepEqual([/Chrome/.test(browser), checks.arithmetic], [true, 'passed']);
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

const fileOf = async (path) => ({
  name: basename(path),
  mimeType: '',
  buffer: await readFile(small(path)),
});

test('external data can come later, by itself or in its folder', () =>
  withPage(browser, server.url, async (page) => {
    await shown(page, '#status');
    await page.setInputFiles('#files', await fileOf('nested/model.onnx'));
    assert.match(await shown(page, '#error'), /weights in 'data\/weights\.bin'\. Add that file/);
    await page.setInputFiles('#files', await fileOf('nested/data/weights.bin'));
    assert.match(await shown(page, '#outputs'), /x1\s+float32\[1, 32\]/);

    await page.click('#bundled');
    assert.equal(await shown(page, '#model-name'), 'shapes.onnx');
    await page.setInputFiles('#folder', small('nested'));
    assert.match(await shown(page, '#outputs'), /x1\s+float32\[1, 32\]/);
    assert.match(await shown(page, '#model-size'), /in 2 files/);
  }));

test('a run can be cancelled, and shows no results of the model before', () =>
  withPage(browser, server.url, async (page) => {
    await shown(page, '#status');
    await page.setInputFiles('#files', small('count.onnx'));
    await shown(page, '#outputs');
    await page.getByLabel('fill with').first().fill('1e15');
    await page.getByRole('button', { name: 'Run' }).click();
    await page.getByText('running once').waitFor();
    await page.getByRole('button', { name: 'Cancel' }).click();
    assert.equal(await shown(page, '#status'), 'Cancelled.');

    await page.click('#bundled');
    await shown(page, '#outputs');
    await page.setInputFiles('#files', small('deep.onnx'));
    assert.deepEqual(
      [await page.innerText('#model-name'), await page.isVisible('#report')],
      ['deep.onnx', false],
    );
  }));

test('huge inputs are refused, and all of an output can be read on a phone', () =>
  withPage(browser, server.url, async (page) => {
    await page.setViewportSize({ width: 360, height: 700 });
    await shown(page, '#status');
    await page.setInputFiles('#files', small('wide.onnx'));
    await shown(page, '#outputs');
    const count = async () => (await page.innerText('#outputs p')).match(/[^, ]+/g).length;
    assert.equal(await count(), 10);
    await page.getByText('Show more').click();
    assert.deepEqual([await count(), await page.isVisible('#outputs button')], [512, false]);
    const isCut = (element) => element.scrollWidth > element.clientWidth;
    for (const part of ['html', '#outputs p'])
      assert.equal(await page.$eval(part, isCut), false, part);

    await page.getByLabel('n', { exact: true }).fill('1000000000');
    await page.getByRole('button', { name: 'Run' }).click();
    assert.match(await shown(page, '#error'), /float32\[1000000000, 512\].*smaller dimensions/);
  }));

test('a slow or failed download of the bundled model gets in no way', () =>
  withPage(browser, server.url, async (page) => {
    await page.route('**/shapes.onnx', (route) => route.abort());
    await page.reload();
    assert.match(await shown(page, '#error'), /Could not download shapes\/shapes\.onnx: check/);

    const held = Promise.withResolvers();
    await page.route('**/shapes.onnx', (route) => held.resolve(route));
    await page.reload();
    await page.setInputFiles('#files', small('fixed.onnx'));
    await shown(page, '#outputs');
    await Promise.all([page.waitForEvent('requestfinished'), (await held.promise).continue()]);
    await page.getByRole('button', { name: 'Run' }).click();
    assert.equal(await shown(page, '#model-name'), 'fixed.onnx');
  }));

test('with no adapter it offers the CPU', async () =>
  withPage(await startBrowser({ webgpu: false }), server.url, async (page) => {
    await shown(page, '#status');
    await page.getByText('WebGPU', { exact: true }).click();
    assert.match(await shown(page, '#error'), /no WebGPU adapter/);
    await page.getByText('Run it on the CPU').click();
    assert.match(await shown(page, '#status'), /Ran on WebAssembly/);
  }));
