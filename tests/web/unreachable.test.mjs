// What a program drops without releasing it is freed, and nothing that it still holds.
import assert from 'node:assert/strict';
import { readdirSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { FIXTURES, importPackage } from './support.mjs';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');

const ort = await importPackage('sanderling-training');
const open = (name, options) =>
  ort.InferenceSession.create(join(FIXTURES, `small/${name}.onnx`), options);
const floats = (...parts) => new ort.Tensor('float32', ...parts);
const ON_GPU = { executionProviders: ['webgpu'], preferredOutputLocation: 'gpu-buffer' };
const [MAP_READ, COPY_DST] = [0x1, 0x8];

async function collectUntil(holds) {
  for (let round = 0; round < 200 && !holds(); ++round) {
    await sleep(20);
    collect();
  }
  assert.ok(holds(), `${holds} does not hold, with ${JSON.stringify(ort.memoryUsage())}`);
}

/** Until a session that is dropped now has been freed. */
async function collectWell() {
  const { sessions } = ort.memoryUsage();
  await open('fixed').then(() => undefined);
  await collectUntil(() => ort.memoryUsage().sessions <= sessions);
}

/** The copies of files that sessions hold, in any thread. */
function openCopies() {
  return readdirSync('/proc/self/fd').filter((number) => {
    try {
      return /sanderling-.* \(deleted\)$/.test(readlinkSync(`/proc/self/fd/${number}`));
    } catch {
      return false;
    }
  }).length;
}

afterEach(async () => {
  ort.env.wasm.proxy = false;
  await collectUntil(() => ort.memoryUsage().sessions + ort.memoryUsage().gpuBytes === 0);
});

for (const proxy of [false, true]) {
  test(`a dropped session is released${proxy ? ' by proxy' : ''}`, async () => {
    ort.env.wasm.proxy = proxy;
    const kept = await open('wide');
    await (async () => {
      // Its own callback leads to it.
      const owner = {};
      owner.session = await open('wide', { onProgress: (event) => (owner.progress = event) });
      assert.equal(openCopies(), 2);
    })();
    await collectUntil(() => openCopies() === 1);
    const x = floats(new Float32Array(512).fill(3), [1, 512]);
    assert.deepEqual((await kept.run({ x })).y.data, x.data);
    await kept.release();
  });
}

test('a session that was released is not released again', async () => {
  await open('fixed').then((session) => session.release());
  const kept = await open('fixed');
  await collectWell();
  assert.equal(ort.memoryUsage().sessions, 1);
  await kept.release();
});

test('a session still reports its progress after a collection', async () => {
  const phases = [];
  const session = await open('wide', { onProgress: ({ phase }) => phases.push(phase) });
  await collectWell();
  await session.run({ x: floats(new Float32Array(512), [1, 512]) });
  assert.ok(phases.includes('weights'));
  await session.release();
});

test('a dropped training session is released', async () => {
  const model = join(FIXTURES, 'small/wide.onnx');
  await ort.TrainingSession.create({ model, loss: 'mse' }).then(() =>
    assert.equal(ort.memoryUsage().sessions, 1),
  );
  await collectUntil(() => ort.memoryUsage().sessions === 0);
});

test('dropped outputs are freed, but not under a reshaped tensor or a kept buffer', async () => {
  const session = await open('fixed', ON_GPU);
  const negated = async (...elements) => (await session.run({ x: floats(elements) })).y;
  const reshaped = await negated(1, 2, 3).then((y) => y.reshape([3, 1]));
  const buffer = await negated(4, 5, 6).then((y) => y.gpuBuffer);
  await negated(7, 8, 9).then(() => undefined);
  await collectUntil(() => ort.memoryUsage().gpuTensors === 1);

  // These would take any buffer that had gone back to the pool.
  const later = await Promise.all([0, 1, 2].map(() => negated(0, 0, 0)));
  assert.deepEqual([...(await reshaped.getData())], [-1, -2, -3]);
  const device = await ort.env.webgpu.device;
  const staging = device.createBuffer({ size: 12, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, 12);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(MAP_READ);
  assert.deepEqual([...new Float32Array(staging.getMappedRange())], [-4, -5, -6]);

  for (const tensor of [reshaped, ...later]) tensor.dispose();
  await session.release();
});
