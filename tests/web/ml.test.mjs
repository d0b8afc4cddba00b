import assert from 'node:assert/strict';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import cases from './cases/ml.mjs';
import { runCase } from './cases/run-case.mjs';
import { FIXTURES, importFrom, openPage, PROJECT, startBrowser, startServer } from './support.mjs';

const { url: origin } = await startServer();
const { page, problems } = await openPage(await startBrowser(), origin);
const ort = await importFrom(PROJECT, 'sanderling/ml');

async function inChromium(request) {
  await page.evaluate(async (request) => {
    const { runCase } = await import('/source/tests/web/cases/run-case.mjs');
    await runCase(await import('/package/sanderling-ml.mjs'), request);
  }, request);
  assert.deepEqual(problems.splice(0), []);
}

for (const [place, run, how] of [
  ['in Node', (request) => runCase(ort, request), {}],
  ['in Chromium by proxy', inChromium, { proxy: true }],
  ['in Chromium beside WebGPU', inChromium, { backend: 'webgpu' }],
]) {
  describe(`classical models ${place}`, () => {
    for (const name of Object.keys(cases))
      test(name, () => run({ file: 'ml', name, origin, ...how }));
  });
}

test('the other entry points say which one has them', async () => {
  for (const entry of ['sanderling', 'sanderling/wasm', 'sanderling/training']) {
    const { InferenceSession } = await importFrom(PROJECT, entry);
    for (const name of ['forest.onnx', 'forest.ort', 'words.onnx']) {
      const error = { code: 'unsupported', message: /import 'sanderling\/ml'/ };
      await assert.rejects(InferenceSession.create(join(FIXTURES, 'ml', name)), error);
    }
  }
});
