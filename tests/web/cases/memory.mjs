// Memory does not grow with the number of runs or of sessions.
import { check } from './expect.mjs';

async function staysFlat(ort, { warmUp, count }, work) {
  for (let i = 0; i < warmUp; ++i) await work();
  const before = ort.memoryUsage();
  for (let i = 0; i < count; ++i) await work();
  const after = ort.memoryUsage();
  const grown = (key) => after[key] - before[key];
  check(grown('heapBytes') < 20_000, `a flat heap, not ${grown('heapBytes')} bytes more`);
  check(grown('gpuBytes') <= 0, `flat GPU memory, not ${grown('gpuBytes')} bytes more`);
}

export default {
  async 'runs at random shapes'({ ort, open, floats, isThorough }) {
    const session = await open('affine');
    let state = 1;
    const run = () => {
      state = (state * 48271) % 2147483647;
      const rows = 1 + (state % 40);
      return session.run({ x: floats(new Float32Array(2 * rows), [rows, 2]) });
    };
    for (let i = 0; i < 100; ++i) await run();
    // A profiled run waits for the kernels that are compiled in the background.
    session.startProfiling();
    await run();
    await session.endProfiling();
    await staysFlat(ort, { warmUp: 100, count: isThorough ? 10_000 : 500 }, run);
  },

  async 'sessions that come and go'({ ort, open, options, bytes, floats, isThorough }) {
    await open('fixed'); // With no session left, the whole heap might be dropped.
    const model = await bytes('affine.onnx');
    await staysFlat(ort, { warmUp: 20, count: isThorough ? 1000 : 50 }, async () => {
      const session = await ort.InferenceSession.create(model, options);
      await session.run({ x: floats([1, 2], [1, 2]) });
      await session.release();
    });
  },
};
