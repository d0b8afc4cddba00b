import { equal } from './expect.mjs';

/**
 * Runs one case of this folder, in a page or in Node. Afterwards it releases the case's sessions,
 * and checks that nothing is left of them.
 */
export async function runCase(ort, request, gpu) {
  const { file, name, origin, backend = 'wasm', proxy = false, isThorough = false } = request;
  const sessions = [];
  const url = (model) => `${origin}/fixtures/small/${model}`;
  const keep = (session) => sessions[sessions.push(session) - 1];
  const create = async (...parts) => keep(await ort.InferenceSession.create(...parts));
  const options = {
    executionProviders: [backend],
    extra: { session: { disable_cpu_ep_fallback: !['wasm', 'cpu'].includes(backend) } },
  };
  const context = {
    ort,
    origin,
    backend,
    proxy,
    isThorough,
    isNative: request.isNative,
    options,
    url,
    keep,
    create,
    open: (model, more) => create(url(`${model}.onnx`), { ...options, ...more }),
    bytes: async (model) => new Uint8Array(await (await fetch(url(model))).arrayBuffer()),
    floats: (elements, dims) => new ort.Tensor('float32', elements, dims),
    newAdapter: () => gpu.requestAdapter(),
    /** With WebGPU's default limits, and no optional features. */
    newDevice: async () => (await gpu.requestAdapter()).requestDevice(),
  };
  ort.env.wasm.proxy = proxy;
  try {
    await (await import(`./${file}.mjs`)).default[name](context);
  } finally {
    await Promise.all(sessions.map((session) => session.release()));
    ort.env.wasm.proxy = false;
    ort.env.webgpu.profiling = {};
    ort.env.webgpu.device = undefined;
  }
  const { sessions: open, gpuTensors, gpuBytes } = ort.memoryUsage();
  equal({ open, gpuTensors, gpuBytes }, { open: 0, gpuTensors: 0, gpuBytes: 0 });
}
