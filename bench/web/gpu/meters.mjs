// Clocks, and what the jobs share besides.

export const STORAGE_AND_COPIES = 0x8c;

export const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];

export async function milliseconds(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function repeat(work, seconds, atLeast = 5) {
  const times = [];
  const end = performance.now() + 1000 * seconds;
  while (times.length < atLeast || performance.now() < end) times.push(await milliseconds(work));
  return times;
}

export async function steadyMilliseconds(work, seconds) {
  await repeat(work, seconds / 2);
  return median(await repeat(work, seconds));
}

let compiles = 0;
const { createComputePipelineAsync: createPipeline } = GPUDevice.prototype;
GPUDevice.prototype.createComputePipelineAsync = function (descriptor) {
  ++compiles;
  return createPipeline.call(this, descriptor).finally(() => --compiles);
};

/** Repeats the work until nothing is being compiled in the background. */
export async function warmUp(work) {
  // Some start only after a pause.
  for (let quiet = 0; quiet < 6; quiet = compiles > 0 ? 0 : quiet + 1) await repeat(work, 0.05, 1);
}

/** The longest that the work keeps this thread from a timer. */
export async function longestBlock(work) {
  let [last, longest] = [performance.now(), 0];
  const beat = () => {
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  };
  const timer = setInterval(beat, 4);
  await work().finally(() => clearInterval(timer));
  beat();
  return longest;
}

/** Chromium looks for finished work when it is spoken to, and else on a timer. */
export async function prodding(device, work) {
  let isOver = false;
  const over = work.finally(() => (isOver = true));
  while (!isOver) {
    device.pushErrorScope('validation');
    await Promise.race([device.popErrorScope(), over]);
  }
  return over;
}

export function check(error, tolerance, figures) {
  if (!(error < tolerance)) throw new Error(`it differs from ORT's CPU by ${error}`);
  figures.difference = Math.max(error, figures.difference ?? 0);
}

/** Imports a runtime and opens a model with one of the settings in __main__.py. */
export async function open({ entry, options }, model, more = {}) {
  const ort = await import(entry);
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ['webgpu'],
    logSeverityLevel: 3,
    ...options,
    ...more,
  });
  return { ort, session, device: await ort.env.webgpu.device };
}

/** A tensor on a new buffer, and a function that fills it. */
export function onGpu({ ort, device }, { type, dims, data }) {
  const size = 16 * Math.ceil(data.byteLength / 16);
  const buffer = device.createBuffer({ size, usage: STORAGE_AND_COPIES });
  const tensor = ort.Tensor.fromGpuBuffer(buffer, { dataType: type, dims });
  return [tensor, () => device.queue.writeBuffer(buffer, 0, data)];
}

/** A function from arrays to arrays. A captured graph replays on fixed buffers. */
export function hostToHost(opened, job, inputs) {
  const { session } = opened;
  if (!job.options.enableGraphCapture) return () => session.run(inputs);
  const places = Object.entries(inputs).map(([name, input]) => [name, ...onGpu(opened, input)]);
  const feeds = Object.fromEntries(places);
  return async () => {
    for (const [, , fill] of places) fill();
    const outputs = await session.run(feeds);
    await Promise.all(Object.values(outputs).map((output) => output.getData()));
    return outputs;
  };
}
