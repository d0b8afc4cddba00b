// Where a steady run's time goes, from what is saved as its inputs and outputs stay on the GPU.
import { median, onGpu, open, repeat, steadyMilliseconds, warmUp } from './meters.mjs';

/** Calls the work with one of WebGPU's methods replaced. */
async function intercepting(kind, name, replace, work) {
  const original = kind.prototype[name];
  kind.prototype[name] = function (...parts) {
    return replace((...others) => original.apply(this, others), ...parts);
  };
  return work().finally(() => (kind.prototype[name] = original));
}

/** By the GPU's clock, summed over the passes of a run. */
async function kernelMilliseconds(device, run) {
  const RUNS = 16;
  const querySet = device.createQuerySet({ type: 'timestamp', count: 1024 });
  const [size, usage] = [8 * querySet.count, GPUBufferUsage];
  const resolved = device.createBuffer({ size, usage: usage.QUERY_RESOLVE | usage.COPY_SRC });
  const staging = device.createBuffer({ size, usage: usage.MAP_READ | usage.COPY_DST });
  let count = 0;
  const timed = (begin) =>
    begin({
      timestampWrites: {
        querySet,
        beginningOfPassWriteIndex: count++,
        endOfPassWriteIndex: count++,
      },
    });
  await intercepting(GPUCommandEncoder, 'beginComputePass', timed, () => repeat(run, 0, RUNS));
  const encoder = device.createCommandEncoder();
  encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
  encoder.copyBufferToBuffer(resolved, 0, staging, 0, size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  const ticks = new BigInt64Array(staging.getMappedRange());
  let [nanoseconds, passes] = [0, 0];
  // A pass that was encoded ahead has not run.
  for (let i = 0; i < count && ticks[i + 1]; i += 2, ++passes) {
    nanoseconds += Number(ticks[i + 1] - ticks[i]);
  }
  return ((nanoseconds / passes) * Math.round(count / 2 / RUNS)) / 1e6;
}

/** Until the run's last submit. */
async function scriptMilliseconds(run, seconds) {
  let submitted;
  const note = (submit, commands) => {
    submit(commands);
    if (commands.length > 0) submitted = performance.now();
  };
  const times = [];
  const timed = async () => {
    const start = performance.now();
    await run();
    times.push(submitted - start);
  };
  await intercepting(GPUQueue, 'submit', note, () => repeat(timed, seconds));
  return median(times);
}

export async function split(job, model, opened, inputs, hostToHostMs) {
  const seconds = job.seconds / 2;
  const feeds = {};
  for (const [name, input] of Object.entries(inputs)) {
    const [tensor, fill] = onGpu(opened, input);
    feeds[name] = tensor;
    fill();
  }
  const fromGpuMs = await steadyMilliseconds(() => opened.session.run(feeds), seconds);
  const { session } = await open(job, model, { preferredOutputLocation: 'gpu-buffer' });
  const run = async () => {
    for (const output of Object.values(await session.run(feeds))) output.dispose();
  };
  await warmUp(run);
  const onGpuMs = await steadyMilliseconds(run, seconds);
  const scriptMs = await scriptMilliseconds(run, seconds / 2);
  const kernelsMs = await kernelMilliseconds(opened.device, run);
  return {
    up_ms: hostToHostMs - fromGpuMs,
    script_ms: scriptMs,
    browser_ms: onGpuMs - scriptMs - kernelsMs,
    kernels_ms: kernelsMs,
    down_ms: fromGpuMs - onGpuMs,
  };
}
