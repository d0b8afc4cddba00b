// What each host is asked to do. It runs there, and posts what came of it.
import { runConformance } from '../web/cases/conformance.mjs';

const GPU_ALONE = { session: { disable_cpu_ep_fallback: true } };

async function runWide(ort, origin, options) {
  const session = await ort.InferenceSession.create(`${origin}/fixtures/small/wide.onnx`, options);
  const x = new ort.Tensor(new Float32Array(64 * 512).fill(3), [64, 512]);
  let isRight = true;
  // With pauses, in which a worker that is refused can say so.
  for (let run = 0; run < 10; ++run) {
    isRight &&= (await session.run({ x })).y.data.every((element) => element === 3);
    await new Promise((resolve) => setTimeout(resolve, 30));
  }
  const { backend, device } = session.placement;
  await session.release();
  return isRight ? (backend === 'cpu' ? device : backend) : 'wrong';
}

async function tryAll(ort, origin, backends) {
  const report = { samples: {} };
  for (const name of backends) {
    const every = name === 'wasm' ? 8 : 16;
    report.samples[name] = await runConformance(ort, { origin, provider: { name }, every });
  }
  if (backends.includes('webgpu'))
    report.checks = (await ort.InferenceSession.checkDevice()).checks;
  report.threads = await runWide(ort, origin, {
    executionProviders: ['wasm'],
    intraOpNumThreads: 2,
  });
  ort.env.wasm.proxy = true;
  const last = backends.at(-1);
  const options = { executionProviders: [last], extra: last === 'wasm' ? {} : GPU_ALONE };
  report.proxy = await runWide(ort, origin, { ...options, intraOpNumThreads: 2 });
  return report;
}

export async function tryHost(ort, origin, backends) {
  const report = await tryAll(ort, origin, backends).catch((error) => ({
    failure: `${error}\n${error.stack}`,
  }));
  await fetch(`${origin}/report/`, { method: 'POST', body: JSON.stringify(report) });
}
