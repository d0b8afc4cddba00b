// As bench/measure.py, for the npm package on WebGPU in Node: trial.mjs CASES TRIAL
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ROOT } from '../../scripts/web.mjs';
import { difference, loadCases } from './cases.mjs';

const [folder, trial] = [process.argv[2], JSON.parse(process.argv[3])];
const ort = await import(
  join(ROOT, 'build/web/project/node_modules/sanderling/dist/sanderling.node.mjs')
);
const cases = await loadCases(folder, async (path) => new Response(await readFile(path)));
const { model, feeds, expected, tolerance } = cases[trial.case];

async function repeat(work, seconds, atLeast) {
  const times = [];
  const end = performance.now() + 1000 * seconds;
  while (times.length < atLeast || performance.now() < end) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  return times;
}

async function steadyMilliseconds(work) {
  session.startProfiling(); // which waits for the kernels that take the drafts' places
  await work();
  session.endProfiling();
  // Longer than natively, as the JavaScript engine compiles what runs often.
  await repeat(work, trial.seconds, 1);
  const times = await repeat(work, trial.seconds, 3);
  return times.sort((a, b) => a - b)[times.length >> 1];
}

const figures = {};
async function report(outputs) {
  const [ours, theirs] = [
    session.outputNames.map((name) => outputs[name]),
    Object.values(expected(ort)),
  ];
  for (const output of ours) await output.getData();
  figures.difference = Math.max(difference(ours, theirs), figures.difference ?? 0);
  if (!(figures.difference < tolerance)) {
    console.error(`it differs from ORT's CPU by ${figures.difference}`);
    process.exit(1);
  }
  console.log(JSON.stringify(figures));
}

const open = (preferredOutputLocation) =>
  ort.InferenceSession.create(model, {
    executionProviders: ['webgpu'],
    extra: { session: { disable_cpu_ep_fallback: true } },
    preferredOutputLocation,
  });

const inputs = feeds(ort);
const start = performance.now();
let session = await open('cpu');
await session.run(inputs);
figures.start_ms = performance.now() - start;
figures.host_to_host_ms = await steadyMilliseconds(() => session.run(inputs));
await report(await session.run(inputs));

session = await open('gpu-buffer');
const device = await ort.env.webgpu.device;
const STORAGE_AND_COPIES = 0x8c;
for (const [name, { data, type, dims }] of Object.entries(inputs)) {
  const buffer = device.createBuffer({ size: data.byteLength, usage: STORAGE_AND_COPIES });
  device.queue.writeBuffer(buffer, 0, data.buffer, data.byteOffset, data.byteLength);
  inputs[name] = ort.Tensor.fromGpuBuffer(buffer, { dataType: type, dims });
}
// A run returns only when the GPU has finished.
figures.on_gpu_ms = await steadyMilliseconds(async () => {
  for (const output of Object.values(await session.run(inputs))) output.dispose();
});
await report(await session.run(inputs));
process.exit();
