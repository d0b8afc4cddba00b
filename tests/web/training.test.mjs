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
