// The WebNN backend, in a Chromium where WebNN computes.
import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { describe, test } from 'node:test';
import cases from './cases/webnn.mjs';
import { SLOW, startBrowser, startServer, withPage } from './support.mjs';

const server = await startServer();
const origin = server.url;
const browser = await startBrowser({ webnn: true });

/** Calls a function of cases/ with the package and the request. */
const call = (file, name, request) =>
  withPage(browser, origin, (page) =>
    page.evaluate(
      async ([file, name, request]) => {
        const module = await import(`/source/tests/web/cases/${file}.mjs`);
        return module[name](await import('/package/sanderling.mjs'), request);
      },
      [file, name, { origin, ...request }],
    ),
  );

const conformance = (request) =>
  call('conformance', 'runConformance', { provider: { name: 'webnn' }, ...request });

test('its script is loaded only for a session on it', async () => {
  const loadsScript = async (backend) => {
    await call('run-case', 'runCase', {
      file: 'sessions',
      name: 'profiling times each kernel',
      backend,
    });
    return server.served.splice(0).some((file) => basename(file) === 'sanderling-webnn.mjs');
  };
  assert.deepEqual([await loadsScript('wasm'), await loadsScript('webnn')], [false, true]);
});

test("ONNX's cases pass as on wasm, and at least 800 with no help from the CPU", async (t) => {
  const { surprises, run, passed, helped, skipped } = await conformance({ every: 1 });
  t.diagnostic(`${passed} of ${run} pass, ${helped} of them with the CPU's help`);
  t.diagnostic(`${skipped} are not run, for the reason in expected_failures.py`);
  assert.deepEqual(surprises, []);
  assert.ok(passed - helped >= 800);
});

for (const layout of ['nhwc', 'nchw']) {
  const every = SLOW.skip ? 4 : 1;
  test(`random graphs agree with ONNX Runtime in ${layout} (1 in ${every})`, async () => {
    const { surprises, passed } = await call('webnn', 'runInLayout', {
      set: 'random',
      every,
      layout,
    });
    assert.deepEqual(surprises, []);
    assert.ok(passed >= 600 / every);
  });
}

describe('sessions', () => {
  for (const name of Object.keys(cases)) {
    test(name, { timeout: 120e3 }, () =>
      call('run-case', 'runCase', { file: 'webnn', name, backend: 'webnn' }),
    );
  }
  const SHARED = [
    'fetches choose the outputs, and may bring tensors to fill',
    'overlapping runs keep their order and their inputs',
    'options fix dimensions and turn fusion off',
    'a signal ends a run that would last for hours',
  ];
  for (const name of SHARED) {
    for (const proxy of [false, true]) {
      test(`${name}${proxy ? ', by proxy' : ''}`, () =>
        call('run-case', 'runCase', { file: 'sessions', name, backend: 'webnn', proxy }));
    }
  }
});
