import { check, equal, fails } from './expect.mjs';

/** y = x + x a b, where the adapter `rank<r>` has a and b of ones: y = x + r * sum(x). */
async function adaptable({ ort, open, url, floats }) {
  const session = await open('adaptable');
  const load = (name) => ort.LoraAdapter.load(url(`${name}.onnx_adapter`));
  const run = async (...activeAdapters) =>
    (await session.run({ x: floats([1, 2], [1, 2]) }, { activeAdapters })).y.data;
  return { session, load, run };
}

export default {
  async 'adapters are switched without a compile or an upload'(context) {
    const { session, load, run } = await adaptable(context);
    const one = await load('rank1');
    const four = await context.ort.LoraAdapter.load(await context.bytes('rank4.onnx_adapter'));
    const goRound = async () => {
      equal(await Promise.all([run(four), run(), run(one), run(four)]), [
        [13, 14],
        [1, 2],
        [4, 5],
        [13, 14],
      ]);
      const { compiles, weightBytes } = session.statistics;
      return { compiles, weightBytes };
    };
    const warm = await goRound();
    equal(await goRound(), warm);
    equal(warm.compiles, 2);

    const started = run(four);
    four.release();
    equal(await Promise.all([started, run(one)]), [
      [13, 14],
      [4, 5],
    ]);
    await run(one);
    equal(warm.weightBytes - session.statistics.weightBytes, context.backend === 'webgpu' ? 64 : 0);
    await fails('invalid_argument', /released/, () => run(four));
  },

  async 'an adapter outlives its sessions'(context) {
    const [first, second] = [await adaptable(context), await adaptable(context)];
    const adapter = await first.load('rank4');
    check(adapter instanceof context.ort.LoraAdapter, 'a LoraAdapter');
    equal(await first.run(adapter), [13, 14]);
    await first.session.release();
    equal(await second.run(adapter), [13, 14]);
  },

  async 'mistakes with adapters are named'(context) {
    const { ort, url, floats } = context;
    const { session, load, run } = await adaptable(context);
    const [good, other] = [await load('rank1'), await load('rank4')];
    await fails('no_such_file', /missing/, () => load('missing'));
    await fails('invalid_argument', /URL, a path, a Blob or bytes/, () => ort.LoraAdapter.load(7));
    await fails('invalid_argument', /not from LoraAdapter.load/, () => run({}));
    await fails('invalid_argument', /should be an array/, () =>
      session.run({}, { activeAdapters: good }),
    );
    await fails('invalid_argument', /'a' comes from an adapter/, () => run(good, other));
    const damaged = await ort.LoraAdapter.load(url('affine.onnx'));
    for (let i = 0; i < 2; ++i)
      await fails('invalid_model', /adapter '.*affine.onnx': it does not/, () => run(damaged));
    const plain = await context.open('affine');
    await fails('invalid_argument', /does not fit the model/, () =>
      plain.run({ x: floats([1, 2], [1, 2]) }, { activeAdapters: [good] }),
    );
    equal(await run(good), [4, 5]);
  },
};
