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
  async '10,000 runs at random shapes'({ ort, open, floats }) {
    const session = await open('outer');
    let state = 1;
    await staysFlat(ort, { warmUp: 500, count: 10_000 }, () => {
      state = (state * 48271) % 2147483647;
      const rows = 1 + (state % 12);
      return session.run({ x: floats(new Float32Array(rows), [rows, 1]) });
    });
  },

  async '1,000 sessions'({ ort, open, options, bytes, floats }) {
    await open('fixed'); // With no session left, the whole heap might be dropped.
    const model = await bytes('affine.onnx');
    await staysFlat(ort, { warmUp: 20, count: 1000 }, async () => {
      const session = await ort.InferenceSession.create(model, options);
      await session.run({ x: floats([1, 2], [1, 2]) });
      await session.release();
    });
  },
};
