// The choice of a backend, and memory. The tests' only adapter is a software one.
import { check, equal, fails, printed } from './expect.mjs';

export default {
  async 'with none named, a small model or a software adapter means the CPU'({ create, url }) {
    const small = (await create(url('affine.onnx'))).placement;
    equal([small.backend, Object.keys(small.passedOver)], ['cpu', ['webgpu', 'webnn']]);
    check(/too small/.test(small.passedOver.webgpu), 'the size as the reason');
    const large = (await create(url('large.onnx'))).placement;
    check(
      large.backend === 'cpu' && /software adapter/.test(large.passedOver.webgpu),
      'the adapter as the reason',
    );
  },

  async 'an unavailable backend gives way to the next, or says why'({ open }) {
    const warnings = await printed('warn', async () => {
      equal(
        (await open('fixed', { executionProviders: ['cuda', { name: 'cpu' }] })).placement.backend,
        'cpu',
      );
    });
    check(/'cuda' cannot start.*using 'cpu'/.test(warnings[0]), 'a warning');
    await fails('provider_unavailable', /'webgl' cannot start/, () =>
      open('fixed', { executionProviders: ['webgl'] }),
    );
    await fails('invalid_argument', /cannot read the arguments/, () =>
      open('fixed', { externalData: 1 }),
    );
    await fails('invalid_argument', /should be an array/, () =>
      open('fixed', { executionProviders: 'wasm' }),
    );
  },

  async 'threads and either kind of SIMD give the same answer'({ ort, open }) {
    const x = new ort.Tensor(
      Float32Array.from({ length: 64 * 512 }, (_, i) => i % 97),
      [64, 512],
    );
    for (const [simd, intraOpNumThreads] of [
      ['fixed', 1],
      ['relaxed', 3],
    ]) {
      ort.env.wasm.simd = simd;
      const session = await open('wide', { intraOpNumThreads });
      check(session.placement.device.includes(`${intraOpNumThreads} thread`), 'those threads');
      for (let run = 0; run < 50; ++run) {
        const { y } = await session.run({ x });
        check(
          y.data.every((element, i) => element === x.data[i]),
          'the input again',
        );
      }
    }
  },

  async 'an error on another thread is an error of the run'({ ort, open, floats }) {
    const session = await open('gather', { intraOpNumThreads: 3 });
    const indices = new BigInt64Array(200_000);
    const run = () => session.run({ x: floats([5]), i: new ort.Tensor(indices) });
    for (let round = 0; round < 40; ++round) {
      indices.fill(0n).fill(7n, 5000 * round);
      await fails('invalid_argument', /index 7 is out of range/, run);
    }
    indices.fill(0n);
    check(
      (await run()).y.data.every((element) => element === 5),
      'fives',
    );
  },

  async 'a crash ends the sessions that it hit, and new ones work'({ open, floats }) {
    const feeds = { x: floats([1, 2, 3]) };
    const [session, other] = [await open('fixed', { enableProfiling: true }), await open('fixed')];
    // Profiling reads the clock, where an error makes the core abort.
    const running = session.run(feeds);
    performance.now = () => {
      delete performance.now;
      throw new Error('no clock');
    };
    await fails('internal', /crashed.*unreachable/, () => running);
    await fails('internal', /crashed/, () => other.run(feeds));
    equal((await (await open('fixed')).run(feeds)).y.data, [-1, -2, -3]);
  },

  async 'release frees the heap, and drops one that has grown'({ ort, open, floats }) {
    const cycle = async () => {
      const session = await open('wide');
      await session.run({ x: floats(new Float32Array(512), [1, 512]) });
      const held = ort.memoryUsage().heapBytes;
      await session.release();
      return [held, ort.memoryUsage().heapBytes];
    };
    const [held, left] = await cycle();
    check(held - left >= 4 * 512 ** 2, 'the weights to be freed');
    for (let again = 0; again < 5; ++again) check((await cycle())[1] <= left + 256, 'no leak');

    const large = await open('large');
    const grown = ort.memoryUsage().heapCapacity;
    await large.release();
    check(grown - ort.memoryUsage().heapCapacity > 90e6, 'the heap to be dropped');
  },

  async 'more than the heap can hold is refused, and the session goes on'({ open, floats }) {
    const session = await open('outer');
    const run = (n) => session.run({ x: floats(new Float32Array(n).fill(1), [n, 1]) });
    await fails('out_of_memory', /past the limit of 2 GiB/, () => run(40_000));
    await fails('out_of_memory', /could not allocate \d{10} bytes/, () => run(19_000));
    equal((await run(4)).y.data, [1]);
  },

  async 'a chain of 5,000 nodes fits the stack'({ open, floats }) {
    equal((await (await open('deep')).run({ x0: floats([3]) })).x5000.data, [3]);
  },

  async "ONNX Runtime's own files are never loaded"({ ort, open }) {
    equal(ort.env.versions.web, undefined);
    const ortFiles = { wasm: '/missing/ort-wasm-simd-threaded.wasm', mjs: '/missing/ort.mjs' };
    try {
      for (const wasmPaths of ['/missing/', ortFiles]) {
        Object.assign(ort.env.wasm, { wasmPaths, wasmBinary: new Uint8Array(12e6) });
        equal((await open('fixed')).inputNames, ['x']);
      }
      ort.env.wasm.wasmPaths = { wasm: '/missing/ours.wasm' };
      await fails('provider_unavailable', /cannot load .*ours\.wasm/, () => open('fixed'));
    } finally {
      Object.assign(ort.env.wasm, { wasmPaths: undefined, wasmBinary: undefined });
    }
  },
};
