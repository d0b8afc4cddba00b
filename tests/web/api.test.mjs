// Runs each case of cases/ in Node and in Chromium.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { runCase } from './cases/run-case.mjs';
import {
  importFrom,
  importPackage,
  openPage,
  PROJECT,
  startBrowser,
  startServer,
} from './support.mjs';

const { url: origin } = await startServer();
const browser = await startBrowser();
const ort = await importPackage();
const dawn = (await importFrom(PROJECT, 'webgpu')).create([]);

// One page runs them all, as one process does in Node.
const { page, problems } = await openPage(browser, origin);

const PLACES = {
  Node: (request) => runCase(ort, request, dawn),
  async Chromium(request) {
    await page.evaluate(async (request) => {
      const { runCase } = await import('/source/tests/web/cases/run-case.mjs');
      await runCase(await import('/package/sanderling.mjs'), request, navigator.gpu);
    }, request);
    assert.deepEqual(problems.splice(0), []);
  },
};
const EVERY_WAY = [false, true].flatMap((proxy) =>
  ['wasm', 'webgpu'].map((backend) => ({ backend, proxy })),
);
const isThorough = Boolean(process.env.SANDERLING_SLOW_TESTS);
const FILES = {
  tensors: [{}],
  backends: [{}],
  sessions: EVERY_WAY,
  files: EVERY_WAY,
  adapters: EVERY_WAY,
  gpu: [{ backend: 'webgpu' }],
  faults: [{ backend: 'webgpu' }],
  pace: [{ backend: 'webgpu' }],
  memory: ['wasm', 'webgpu'].map((backend) => ({ backend, isThorough })),
};

const modules = await Promise.all(Object.keys(FILES).map((file) => import(`./cases/${file}.mjs`)));

for (const [index, [file, ways]] of Object.entries(FILES).entries()) {
  const names = Object.keys(modules[index].default);
  for (const [place, run] of Object.entries(PLACES)) {
    for (const way of ways) {
      describe(`${file} in ${place} ${way.backend ?? ''}${way.proxy ? ' by proxy' : ''}`, () => {
        for (const name of names)
          test(name, { timeout: way.isThorough ? 900e3 : 120e3 }, () =>
            run({ file, name, origin, ...way }),
          );
      });
    }
  }
}
