// Each case runs on every backend, on this thread and behind the proxy.
import { check, equal, fails } from './expect.mjs';

const steps = (ort, count) => new ort.Tensor('int64', [count], []);

export default {
  async 'a session describes its model and runs it'({ ort, open, floats, backend }) {
    const session = await open('affine');
    check(session instanceof ort.InferenceSession, 'an InferenceSession');
    equal([session.inputNames, session.outputNames], [['x'], ['y', 'z']]);
    equal(session.inputMetadata, [
      { name: 'x', isTensor: true, type: 'float32', shape: ['batch', 2] },
    ]);
    const { y, z } = await session.run({ x: floats([1, 0, 1, 1], [2, 2]) });
    check(y instanceof ort.Tensor, 'a Tensor');
    equal(
      [y.dims, y.data, z.data],
      [
        [2, 2],
        [1, 2, 4, 6],
        [-1, -2, -4, -6],
      ],
    );
    equal((await session.run({ x: floats([], [0, 2]) })).y.dims, [0, 2]);

    const provider = backend === 'wasm' ? 'cpu' : backend;
    const { placement } = session;
    equal(
      [placement.backend, ...new Set(placement.steps.map((step) => step.provider))],
      [provider, provider],
    );
    check(
      placement.steps.some((step) => step.nodes.includes('product')),
      'the node among the steps',
    );
    equal(session.statistics.runs, 2);
  },

  async 'fetches choose the outputs, and may bring tensors to fill'({ open, floats }) {
    const session = await open('affine');
    const feeds = { x: floats([1, 1], [1, 2]) };
    equal(Object.keys(await session.run(feeds, ['z'])), ['z']);
    equal(Object.keys(await session.run(feeds, { z: null }, {})), ['z']);
    equal(Object.keys(await session.run(feeds, { tag: 'options, not fetches' })), ['y', 'z']);
    const y = floats([0, 0], [1, 2]);
    const outputs = await session.run(feeds, { y, z: null });
    check(outputs.y === y, 'the given tensor');
    equal(
      [y.data, outputs.z.data],
      [
        [4, 6],
        [-4, -6],
      ],
    );
    await fails(
      'invalid_argument',
      /output 'y': it is float32\[1, 2\], and was given float32\[1\]/,
      () => session.run(feeds, { y: floats([0]) }),
    );
    await fails('invalid_argument', /no output 'w'; its outputs are 'y', 'z'/, () =>
      session.run(feeds, ['w']),
    );
  },

  async 'overlapping runs keep their order and their inputs'({ open, floats, isNative }) {
    const session = await open('affine');
    const x = floats([0, 0], [1, 2]);
    const order = [];
    const runs = [1, 2, 3, 4].map(async (i) => {
      x.data[0] = i;
      const { y } = await session.run(i === 2 ? {} : { x }).catch(() => ({ y: floats([-1]) }));
      if (i !== 2) order.push(i);
      return y.data[0];
    });
    await session.release();
    equal(
      // The native addon's go side by side.
      [await Promise.all(runs), isNative ? order.sort() : order],
      [
        [1, -1, 3, 4],
        [1, 3, 4],
      ],
    );
    await fails('invalid_argument', /released/, () => session.run({ x }));
  },

  async 'a bad feed is named, and leaves the session usable'({ ort, open, floats }) {
    const session = await open('gather');
    const x = floats([5, 6]);
    const index = (i) => new ort.Tensor('int64', [i]);
    const refused = (pattern, feeds) =>
      fails('invalid_argument', pattern, () => session.run(feeds));
    await refused(/input 'i' is missing/, { x });
    await refused(/no input 'j'/, { x, i: index(0), j: x });
    await refused(/input 'i' should be int64, but is float32/, { x, i: x });
    await refused(/input 'x': it is not a Tensor/, { x: [5, 6], i: index(0) });
    await refused(/feeds should be an object/, [x]);
    await refused(/input 'x': dims \[3\] take 3/, {
      x: Object.assign(floats([1]), { dims: [3] }),
      i: index(0),
    });
    await refused(/Gather.*7/, { x, i: index(7) });
    equal((await session.run({ x, i: index(1) })).y.data, [6]);
  },

  async "another library's tensor is taken by its fields"({ open }) {
    const x = { type: 'float32', dims: [3], data: new Float32Array([0, 1, 2, 3]).subarray(1) };
    equal((await (await open('fixed')).run({ x })).y.data, [-1, -2, -3]);
  },

  async 'strings keep every character'({ ort, open }) {
    const session = await open('strings', { extra: {} });
    const x = new ort.Tensor(['', 'é\0😀', '\ufeff"']);
    equal(
      (await session.run({ x })).y.data,
      x.data.map((text) => text + text),
    );
  },

  async 'an output that JavaScript has no type for is refused by name'({ open, floats }) {
    const feeds = { x: floats([1]) };
    const session = await open('sequence', { extra: {} });
    equal(session.outputMetadata[1], { name: 's', isTensor: false });
    await fails('unsupported', /output 's'.*sequences/, () => session.run(feeds));
    equal((await session.run(feeds, ['y'])).y.data, [-1]);
    await fails('unsupported', /output 'y'.*bfloat16/, async () =>
      (await open('bfloat16')).run(feeds),
    );
  },

  async 'options fix dimensions and turn fusion off'({ open, floats }) {
    const fixed = await open('affine', {
      freeDimensionOverrides: { batch: 3 },
      enableGraphCapture: true,
    });
    equal(fixed.inputMetadata[0].shape, [3, 2]);
    check(fixed.placement.steps.length > 0, 'a plan before the first run');
    const plain = await open('affine', { graphOptimizationLevel: 'disabled' });
    await plain.run({ x: floats([1, 1], [1, 2]) }, ['z']);
    equal(
      plain.placement.steps.map((step) => step.nodes),
      [['product'], ['negation']],
    );
    await fails('invalid_argument', /'batch' should be a whole number/, () =>
      open('affine', { freeDimensionOverrides: { batch: 1.5 } }),
    );
  },

  async 'a signal ends a run that would last for hours'({ ort, open, floats }) {
    const session = await open('count');
    const x = floats([0]);
    const signal = AbortSignal.timeout(200);
    const error = await fails('cancelled', /cancelled/, () =>
      session.run({ n: steps(ort, 1e12), x }, { signal }),
    );
    check(error.name === 'AbortError' && error.cause === signal.reason, "the signal's reason");
    await fails('cancelled', /cancelled/, () => session.run({ n: steps(ort, 1), x }, { signal }));
    await fails('cancelled', /cancelled/, () =>
      session.run({ n: steps(ort, 1), x }, { terminate: true }),
    );
    equal((await session.run({ n: steps(ort, 3), x })).y.data, [3]);
  },

  async 'profiling times each kernel'({ open, floats }) {
    const session = await open('affine', { enableProfiling: true });
    await session.run({ x: floats([1, 1], [1, 2]) });
    const product = session.endProfiling().find((kernel) => kernel.node === 'product');
    check(
      product.op.startsWith('MatMul') && product.kernel && product.durationMs >= 0,
      'a timed MatMul',
    );
    equal(product.outputs, [{ dataType: 'float32', dims: [1, 2] }]);
    await session.run({ x: floats([1, 1], [1, 2]) });
    equal(session.endProfiling(), []);
  },
};
