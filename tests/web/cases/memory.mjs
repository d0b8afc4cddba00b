// Memory does not grow with the number of runs or of sessions.
import { check } from './expect.mjs';

async function staysFlat(ort, { warmUp, count }, work) {
  for (let i = 0; i < warmUp; ++i) await work();
  const before = ort.memoryUsage();
  for (let i = 0; i < count; ++i) await work();
  const after = ort.memoryUsage();
  const grown = (key) => after[key] - before[key];
  // A std::deque may take one more block of 4 KB. The smallest leak adds 8 KB in 500 runs.
  check(grown('heapBytes') < 6000, `a flat heap, not ${grown('heapBytes')} bytes more`);
  check(grown('gpuBytes') <= 0, `flat GPU memory, not ${grown('gpuBytes')} bytes more`);
}

export default {
  async 'runs at random shapes'({ ort, open, floats, isThorough }) {
    const session = await open('affine');
    const mostRows = 40;
    const runOn = (rows) => session.run({ x: floats(new Float32Array(2 * rows), [rows, 2]) });
    // A shape's first run may plan a kernel. Its second, being profiled, waits until that compiles.
    session.startProfiling();
    for (let i = 0; i < 2 * mostRows; ++i) await runOn(1 + (i % mostRows));
    await session.endProfiling();
    let state = 1;
    await staysFlat(ort, { warmUp: 200, count: isThorough ? 10_000 : 500 }, () => {
      state = (state * 48271) % 2147483647;
      return runOn(1 + (state % mostRows));
    });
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
