// ONNX's test cases and real models. On Dawn they put every shader through Tint.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { difference, loadCases } from '../../bench/web/cases.mjs';
import { runConformance } from './cases/conformance.mjs';
import { gainOf } from './cases/files.mjs';
import {
  FIXTURES,
  importFrom,
  importPackage,
  PROJECT,
  SLOW,
  startBrowser,
  startServer,
  withPage,
} from './support.mjs';

const { url: origin } = await startServer();
const browser = await startBrowser();
const ort = await importPackage();
const dawn = (await importFrom(PROJECT, 'webgpu')).create([]);
const real = await loadCases(`${origin}/fixtures/real`);
const WASM = { name: 'wasm' };
const WEBGPU = { name: 'webgpu' };
const GPU_ALONE = { 'session.disable_cpu_ep_fallback': true };

/** With default limits and no features. A hardware GPU gets other kernels, so it poses as one. */
async function plainHardware() {
  const device = await (await dawn.requestAdapter()).requestDevice();
  Object.defineProperty(device, 'adapterInfo', { value: { vendor: 'nvidia' } });
  return { name: 'webgpu', device };
}

function inNode(provider, simd) {
  return async (sample) => {
    ort.env.wasm.simd = simd;
    return runConformance(ort, { origin, provider: await provider(), ...sample });
  };
}

function inChromium(provider) {
  return (sample) =>
    withPage(browser, origin, (page) =>
      page.evaluate(
        async (request) => {
          const { runConformance } = await import('/source/tests/web/cases/conformance.mjs');
          return runConformance(await import('/package/sanderling.mjs'), request);
        },
        { origin, provider, ...sample },
      ),
    );
}

// Each setting, and the share of the cases that it runs without and with the slow tests.
const SETTINGS = [
  ['wasm in Node', inNode(() => WASM), 1, 1],
  ['wasm without relaxed SIMD in Node', inNode(() => WASM, 'fixed'), 6, 1],
  ['Dawn in Node', inNode(() => WEBGPU), 16, 1],
  ['Dawn as a plain hardware GPU', inNode(plainHardware), 16, 1],
  ['wasm in Chromium', inChromium(WASM), 12, 1],
  ['WebGPU in Chromium', inChromium(WEBGPU), 36, 6],
];

SETTINGS.forEach(([setting, run, ...shares], index) => {
  const every = shares[SLOW.skip ? 0 : 1];
  test(`ONNX's cases pass on ${setting} (1 in ${every})`, async (t) => {
    const { surprises, run: count, passed, helped } = await run({ every, first: index % every });
    t.diagnostic(`${passed} of ${count} pass, ${helped} of them with the CPU's help`);
    assert.deepEqual(surprises, []);
    assert.ok(passed > 1400 / every);
  });
});

// The kernels differ from the native ones in their vectors and tiles, and pointers have 32 bits.
for (const simd of ['fixed', 'relaxed']) {
  test(`random graphs agree with ONNX Runtime on wasm with ${simd} SIMD`, async () => {
    const { surprises, passed } = await inNode(() => WASM, simd)({ set: 'random', every: 1 });
    assert.deepEqual(surprises, []);
    assert.ok(passed >= 600);
  });
}

for (const [setting, run] of [SETTINGS[0], SETTINGS[3]]) {
  test(`language models agree with ONNX Runtime on ${setting}`, async (t) => {
    const { surprises, passed } = await run({ set: 'language', every: 1 });
    t.diagnostic(`${passed} cases pass`);
    assert.deepEqual(surprises, []);
    assert.ok(passed > (SLOW.skip ? 5 : 130));
  });
}

async function openAndCheck(name, provider) {
  const { model, feeds, expected } = real[name];
  const options = { executionProviders: [provider], extra: provider === WASM ? {} : GPU_ALONE };
  const session = await ort.InferenceSession.create(model, options);
  assert.ok(difference(await session.run(feeds(ort)), expected(ort)) < 1e-4);
  return session;
}

for (const name of Object.keys(real)) {
  test(`${name} agrees with ONNX Runtime on wasm`, async () => {
    await (await openAndCheck(name, WASM)).release();
  });
  test(`${name} agrees with it on a hardware GPU's kernels`, SLOW, async () => {
    const { feeds, expected } = real[name];
    const session = await openAndCheck(name, await plainHardware());
    session.startProfiling(); // and so past the drafts
    assert.ok(difference(await session.run(feeds(ort)), expected(ort)) < 1e-4);
    await session.release();
  });
}

test('PP-OCR recognition starts on drafts, and then a run makes nothing new', async (t) => {
  const { feeds, expected } = real['ocr-rec'];
  const device = await (await dawn.requestAdapter()).requestDevice();
  const session = await openAndCheck('ocr-rec', { ...WEBGPU, device });
  const hasDrafts = () => session.placement.steps.some(({ kernel }) => kernel.endsWith('draft'));
  assert.ok(hasDrafts());
  session.startProfiling();
  assert.ok(difference(await session.run(feeds(ort)), expected(ort)) < 1e-4);
  session.endProfiling();
  assert.ok(!hasDrafts());
  await session.run(feeds(ort));
  const spy = (object, method) => t.mock.method(Object.getPrototypeOf(object), method).mock;
  const spies = {
    bindGroups: spy(device, 'createBindGroup'),
    buffers: spy(device, 'createBuffer'),
    writes: spy(device.queue, 'writeBuffer'),
    submits: spy(device.queue, 'submit'),
    readbacks: spy(device.createBuffer({ size: 4, usage: 1 }), 'mapAsync'),
  };
  spies.buffers.resetCalls();
  await session.run(feeds(ort));
  const counts = Object.fromEntries(
    Object.entries(spies).map(([name, mock]) => [name, mock.callCount()]),
  );
  assert.deepEqual(counts, { bindGroups: 0, buffers: 0, writes: 1, submits: 1, readbacks: 1 });
  await session.release();
});

for (const [way, folder] of Object.entries({ path: FIXTURES, URL: `${origin}/fixtures` })) {
  test(`4.7 GB of weights stream to the GPU from a ${way}`, SLOW, async () => {
    const options = { executionProviders: [WEBGPU], extra: GPU_ALONE };
    const session = await ort.InferenceSession.create(`${folder}/small/huge.onnx`, options);
    assert.equal(await gainOf(session, ort), 2 ** 70);
    const { gpuBytes, heapCapacity } = ort.memoryUsage();
    assert.ok(gpuBytes > 2 ** 32 && heapCapacity < 400e6);
    await session.release();
  });
}
