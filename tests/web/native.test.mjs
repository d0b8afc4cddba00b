// The package in Node, with its native addon installed beside it.
import assert from 'node:assert/strict';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import adapters from './cases/adapters.mjs';
import ml from './cases/ml.mjs';
import sessions from './cases/sessions.mjs';
import { runCase } from './cases/run-case.mjs';
import { FIXTURES, importFrom, PROJECT, startServer } from './support.mjs';

const { url: origin } = await startServer();
const ort = await importFrom(join(PROJECT, '../native'), 'sanderling');
const small = (name) => join(FIXTURES, 'small', name);
const isNative = (session) => !session.placement.device.startsWith('WebAssembly');

/** The cases name their models by URL, which the addon leaves to WebAssembly. */
const fromFiles = {
  ...ort,
  InferenceSession: {
    [Symbol.hasInstance]: (session) => session instanceof ort.InferenceSession,
    async create(model, ...rest) {
      const file =
        typeof model === 'string' ? model.replace(`${origin}/fixtures`, FIXTURES) : model;
      const session = await ort.InferenceSession.create(file, ...rest);
      assert.ok(isNative(session));
      return session;
    },
  },
};

for (const [file, cases] of Object.entries({ sessions, adapters, ml })) {
  for (const backend of ['cpu', 'webgpu']) {
    describe(`${file} natively on ${backend}`, () => {
      for (const name of Object.keys(cases)) {
        test(name, () => runCase(fromFiles, { file, name, origin, backend, isNative: true }));
      }
    });
  }
}

test('WebAssembly takes what is asked of it by name, and what must be downloaded', async () => {
  for (const [model, executionProviders, expected] of [
    [small('fixed.onnx'), undefined, true],
    [await readFile(small('fixed.onnx')), ['cpu'], true],
    [small('fixed.onnx'), ['wasm'], false],
    [`${origin}/fixtures/small/fixed.onnx`, undefined, false],
  ]) {
    const session = await ort.InferenceSession.create(model, { executionProviders });
    assert.equal(isNative(session), expected);
    const { y } = await session.run({ x: new ort.Tensor('float32', [1, 2, 3]) });
    assert.deepEqual([...y.data], [-1, -2, -3]);
    await session.release();
  }
});
