import assert from 'node:assert/strict';
import { mkdtemp, readdir, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { serveExample } from '../../examples/serve.mjs';
import { runCase } from './cases/run-case.mjs';
import cases from './cases/training.mjs';
import {
  FIXTURES,
  importFrom,
  importPackage,
  openPage,
  PROJECT,
  SLOW,
  startBrowser,
  startServer,
  withPage,
} from './support.mjs';

const { url: origin } = await startServer();
const example = await serveExample('training', 0);
after(() => example.close());
const browser = await startBrowser();
// Another entry point comes first, as when a library has loaded it.
await importPackage('sanderling-cpu');
const ort = await importPackage('sanderling-training');
const { page, problems } = await openPage(browser, origin);

const PLACES = {
  Node: (request) => runCase(ort, request),
  async Chromium(request) {
    await page.evaluate(async (request) => {
      const { runCase } = await import('/source/tests/web/cases/run-case.mjs');
      await runCase(await import('/package/sanderling-training.mjs'), request);
    }, request);
    assert.deepEqual(problems.splice(0), []);
  },
};

for (const [place, run] of Object.entries(PLACES)) {
  for (const [backend, proxy] of [
    ['wasm', false],
    ['wasm', true],
    ['webgpu', false],
  ]) {
    describe(`training in ${place} on ${backend}${proxy ? ' by proxy' : ''}`, () => {
      for (const name of Object.keys(cases))
        test(name, { timeout: 120e3 }, () =>
          run({ file: 'training', name, origin, backend, proxy }),
        );
    });
  }
}

test('in Node, files are saved to a path', async (t) => {
  const { TrainingSession } = await importFrom(PROJECT, 'sanderling/training');
  const folder = await mkdtemp(join(tmpdir(), 'étape '));
  t.after(() => rm(folder, { recursive: true }));
  const session = await TrainingSession.create({
    model: join(FIXTURES, 'training/mlp/model.onnx'),
    loss: 'mse',
  });
  t.after(() => session.release());
  const bytes = await session.saveCheckpoint(join(folder, 'saved'));
  assert.deepEqual(new Uint8Array(await readFile(join(folder, 'saved'))), bytes);
  await session.exportModel({ path: join(folder, 'model.onnx') });
  await assert.rejects(session.saveCheckpoint(join(folder, 'no/such')), /cannot write '.*such'/);
  assert.deepEqual((await readdir(folder)).sort(), ['model.onnx', 'saved']);
});

for (const [backend, options] of [
  ['CPU', {}],
  ['WebGPU', SLOW],
]) {
  test(`the page reads 95% of the held-out digits on ${backend}`, options, (t) =>
    withPage(browser, example.url, async (page) => {
      await page.getByLabel('Backend').selectOption(backend);
      await page.getByLabel('Passes').fill('4');
      await page.getByRole('button', { name: 'Train' }).click();
      await page.waitForSelector('[aria-busy=false]', { timeout: 600e3 });
      const status = await page.innerText('#status');
      t.diagnostic(status);
      assert.ok(Number(/([\d.]+)%/.exec(status)?.[1]) >= 95, status);
      assert.ok(await page.getByText('Download').isVisible());
    }),
  );
}

test('the page stops, goes on from there, and starts again', () =>
  withPage(browser, example.url, async (page) => {
    const press = (name) => page.getByRole('button', { name, exact: true }).click();
    const stepsDone = async (word) => {
      await page.waitForSelector('[aria-busy=false]', { timeout: 120e3 });
      return Number(
        new RegExp(`^${word} after (\\d+) steps`).exec(await page.innerText('#status'))[1],
      );
    };
    await page.getByLabel('Passes').fill('100');
    await press('Train');
    await page.getByText(/^Step \d+ of/).waitFor();
    await press('Stop');
    const stopped = await stepsDone('Stopped');
    assert.ok(await page.getByText('Download').isVisible());

    await page.getByLabel('Passes').fill('1');
    await press('Train more');
    const more = await stepsDone('Done');
    await press('Start again');
    await press('Train');
    assert.equal(await stepsDone('Done'), more - stopped);
  }));

test('it names a file that does not come, and offers the CPU where there is no adapter', async () =>
  withPage(await startBrowser({ webgpu: false }), example.url, async (page) => {
    const outcome = async (button) => {
      await page.getByRole('button', { name: button, exact: true }).click();
      await page.waitForSelector('[aria-busy=false]', { timeout: 120e3 });
      return page.innerText('#status');
    };
    await page.getByLabel('Passes').fill('1');
    await page.getByLabel('Backend').selectOption('webgpu');
    await page.route('**/digits.json', (route) => route.fulfill({ status: 503 }), { times: 1 });
    assert.equal(
      await outcome('Train'),
      'Could not download digits/digits.json: the server answered 503.',
    );
    assert.match(await outcome('Train'), /cannot use WebGPU/);
    assert.match(await outcome('Train on the CPU'), /^Done.*WebAssembly/);
  }));
