// A run on WebGPU waits for nothing that it can do without, and leaves the page its turns.
import { difference } from '../../../bench/web/cases.mjs';
import { controlCompiles, count, on, ON_GPU, sleep } from './devices.mjs';
import { check, equal, fails } from './expect.mjs';

const ON_CPU = { executionProviders: ['wasm'], extra: {} };

const waves = (length) => Float32Array.from({ length }, (_, i) => Math.sin(i * i));
const kernelsOf = (session) => String(session.placement.steps.map(({ kernel }) => kernel));

function checkAgree(outputs, expected, what) {
  const error = difference(outputs, expected);
  check(error < 1e-4, `${what} to agree with the CPU, and it is off by ${error}`);
}

/** Feeds the tiny Llama as transformers.js does. */
function decoderOf(ort, session) {
  const pasts = session.inputNames.filter((name) => name.startsWith('past'));
  let [cache, length] = [[], 0];
  const row = (size, at) => new ort.Tensor('int64', Array.from({ length: size }, at), [1, size]);
  return {
    restart() {
      for (const past of cache) past.dispose();
      cache = pasts.map(() => new ort.Tensor('float32', [], [1, 1, 0, 16]));
      length = 0;
    },
    async feed(tokens) {
      length += tokens;
      const { logits, ...presents } = await session.run({
        input_ids: row(tokens, (_, i) => (7 * (length + i)) % 64),
        attention_mask: row(length, () => 1),
        ...Object.fromEntries(pasts.map((name, i) => [name, cache[i]])),
      });
      for (const past of cache) past.dispose();
      cache = pasts.map((name) => presents[name.replace('past_key_values', 'present')]);
      return { logits };
    },
  };
}

async function openLlama({ ort, open }, device) {
  const slots = ['0.key', '0.value', '1.key', '1.value'];
  const preferredOutputLocation = Object.fromEntries(
    slots.map((slot) => [`present.${slot}`, 'gpu-buffer']),
  );
  const session = await open('llama', { ...on(device), preferredOutputLocation });
  const decoders = [session, await open('llama', ON_CPU)].map((each) => decoderOf(ort, each));
  const restart = () => decoders.forEach((decoder) => decoder.restart());
  restart();
  const feed = async (tokens) => {
    const [outputs, expected] = await Promise.all(decoders.map((each) => each.feed(tokens)));
    checkAgree(outputs, expected, `${tokens} tokens`);
  };
  return { session, feed, restart };
}

export default {
  async 'a new length runs on the kernels at hand, until better ones are compiled'(context) {
    const { open, floats, newDevice } = context;
    const reference = await open('lengths', ON_CPU);
    for (const [first, others] of [
      [3, [1, 5, 17, 62]],
      [70, [17, 4, 257, 1100]],
    ]) {
      const device = await newDevice();
      const compiles = controlCompiles(device);
      const session = await open('lengths', on(device));
      const run = async (length) => {
        const feeds = { x: floats(waves(32 * length), [1, length, 32]) };
        checkAgree(await session.run(feeds), await reference.run(feeds), `length ${length}`);
      };
      await run(first);
      compiles.hold();
      for (const length of others) await run(length);
      const standIns = kernelsOf(session);
      compiles.release();
      await compiles.idle();
      await run(others.at(-1));
      check(kernelsOf(session) !== standIns, 'other kernels');
    }
  },

  async 'a deterministic session takes no stand-in, and nor does a far longer input'(context) {
    const { open, floats, newDevice } = context;
    for (const [useDeterministicCompute, length] of [
      [true, 40],
      [false, 4000],
    ]) {
      const device = await newDevice();
      const compiles = controlCompiles(device);
      const session = await open('wide', { ...on(device), useDeterministicCompute });
      const run = (rows) => session.run({ x: floats(waves(512 * rows), [rows, 512]) });
      await run(3);
      compiles.hold();
      const running = run(length);
      equal(await Promise.race([running, sleep(300)]), undefined);
      compiles.release();
      equal((await running).y.data.at(-1), waves(512 * length).at(-1));
    }
  },

  async 'decoding and longer prompts are prepared with the first prompt'(context) {
    const device = await context.newDevice();
    const compiles = controlCompiles(device);
    const { session, feed, restart } = await openLlama(context, device);
    await feed(20);
    const { pipelines } = session.statistics;
    while (compiles.started < pipelines) await sleep(50);
    // The cache moves twice.
    for (const tokens of [1, 1, 254, 1, 1, 255, 1, 1]) await feed(tokens);
    restart();
    await feed(256);
    restart();
    equal(session.statistics.pipelines, pipelines);
  },

  async 'a token costs one submit, one readback and a few error scopes'(context) {
    const device = await context.newDevice();
    const { feed, restart } = await openLlama(context, device);
    for (const tokens of [5, 1]) await feed(tokens);
    const compiles = controlCompiles(device);
    await compiles.idle();
    for (let i = 0; i < 3; ++i) await feed(1);
    const calls = {};
    count(calls, device, 'pushErrorScope', 'createBuffer', 'createBindGroup');
    count(calls, device.queue, 'submit');
    await feed(1);
    restart();
    equal(calls, { pushErrorScope: 2, createBuffer: 0, createBindGroup: 0, submit: 1 });
  },

  async 'a cancelled or released session starts no more compiles'(context) {
    const { ort, open, newDevice } = context;
    for (const cancels of [true, false]) {
      const device = await newDevice();
      const compiles = controlCompiles(device);
      const controller = new AbortController();
      const session = await open('llama', { ...on(device), ...ON_GPU });
      const run = session.run.bind(session);
      session.run = (feeds) => run(feeds, { signal: controller.signal });
      const decoder = decoderOf(ort, session);
      decoder.restart();
      if (cancels) {
        compiles.hold();
        const running = decoder.feed(20);
        while (compiles.started === 0) await sleep(10);
        await sleep(500);
        controller.abort();
        await fails('cancelled', /cancelled/, () => running);
      } else {
        (await decoder.feed(20)).logits.dispose();
        compiles.hold();
        decoder.restart();
      }
      const released = session.release();
      await sleep(100);
      const { started } = compiles;
      compiles.release();
      await released;
      await compiles.idle();
      equal(compiles.started, started);
    }
  },

  async 'other tasks run while a large graph is compiled'({ ort, bytes, keep, options }) {
    const model = await bytes('deep.onnx');
    let [turns, isOver] = [0, false];
    const creating = ort.InferenceSession.create(model, options).finally(() => (isOver = true));
    for (; !isOver; ++turns) await sleep(0);
    keep(await creating);
    check(turns > 10, `many turns, and there were ${turns}`);
  },

  async 'frameBudget cuts a run into slices that go one at a time'(context) {
    const { open, floats, newDevice } = context;
    const device = await newDevice();
    const session = await open('outer', { ...on(device), frameBudget: 1e-3 });
    const feeds = { x: floats(waves(16), [16, 1]) };
    const submitsOf = async (options) => {
      const calls = {};
      count(calls, device.queue, 'submit');
      checkAgree(await session.run(feeds, options), expected, 'the result');
      return calls.submit;
    };
    const expected = await (await open('outer', ON_CPU)).run(feeds);
    const each = await submitsOf();
    // One more reads the result.
    equal(each, session.statistics.dispatches + 1);
    equal(
      [await submitsOf({ frameBudget: 1e4 }), await submitsOf({ frameBudget: Infinity })],
      [2, 1],
    );

    const controller = new AbortController();
    const submit = device.queue.submit.bind(device.queue);
    let submits = 0;
    device.queue.submit = (buffers) => (++submits, controller.abort(), submit(buffers));
    await fails('cancelled', /cancelled/, () => session.run(feeds, { signal: controller.signal }));
    await session.run(feeds, { frameBudget: Infinity });
    // A failed run ends with a trip of its own.
    equal(submits, 3);
    await fails('invalid_argument', /frameBudget/, () => session.run(feeds, { frameBudget: -1 }));
  },

  async 'Chromium is kept awake only briefly, and never in a hidden tab'(context) {
    const { open, floats, newDevice } = context;
    const device = await newDevice();
    Object.defineProperty(device, 'adapterInfo', { value: { vendor: 'hardware' } });
    // No mapping is answered until the test has counted the questions twice.
    let whileWaiting = () => undefined;
    const createBuffer = device.createBuffer.bind(device);
    device.createBuffer = (descriptor) => {
      const buffer = createBuffer(descriptor);
      const map = buffer.mapAsync.bind(buffer);
      return Object.assign(buffer, { mapAsync: (...parts) => map(...parts).then(whileWaiting) });
    };
    let questions = 0;
    const push = device.pushErrorScope.bind(device);
    device.pushErrorScope = (filter) => ((questions += filter === 'internal'), push(filter));
    const ask = async () => {
      whileWaiting = () => undefined;
      const [session, counts] = [await open('fixed', on(device)), []];
      whileWaiting = async () => {
        for (let i = 0; i < 2; ++i) counts.push(await sleep(100).then(() => questions));
      };
      questions = 0;
      equal((await session.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
      return [counts[0] > 0, counts[1] - counts[0]];
    };
    const { document } = globalThis;
    equal(await ask(), [Boolean(document), 0]);
    if (!document) return;
    Object.defineProperty(document, 'hidden', { value: true, configurable: true });
    equal(await ask().finally(() => delete document.hidden), [false, 0]);
  },

  async 'large inputs and outputs do not pass through the heap'({ ort, open, floats }) {
    const session = await open('sum');
    await session.run({ a: floats([1]), b: floats([2]) });
    await session.run({ a: floats([1, 2]), b: floats([2, 3]) });
    const { heapCapacity } = ort.memoryUsage();
    const length = Math.ceil(heapCapacity / 4) + 3;
    const [a, own] = [new Float32Array(length).map((_, i) => i % 999), new Float32Array(length)];
    const feeds = { a: floats(a), b: floats(a) };
    const outputs = [await session.run(feeds), await session.run(feeds, { y: floats(own) })];
    check(outputs[1].y.data === own, "the caller's array");
    for (const { y } of outputs)
      check(
        y.data.every((sum, i) => sum === 2 * a[i]),
        'the sums',
      );
    equal(ort.memoryUsage().heapCapacity, heapCapacity);
  },

  async 'arrays of any length go straight, and overlapping runs keep their own'({ ort, open }) {
    const session = await open('invert');
    const lengths = [7, 20_001, 300_002, 20_001, 2_400_003];
    const x = new Uint8Array(2_400_004);
    await session.run({ x: new ort.Tensor(x.subarray(0, 5)) });
    const runs = lengths.map((length, run) => {
      for (let i = 0; i < length; ++i) x[i + 1] = i + run;
      return session.run({ x: new ort.Tensor(x.subarray(1, length + 1)) });
    });
    for (const [run, { y }] of (await Promise.all(runs)).entries()) {
      equal(y.dims, [lengths[run]]);
      check(
        y.data.every((byte, i) => byte === (~(i + run) & 255)),
        `run ${run}'s bytes`,
      );
    }
  },

  async 'a failed run leaves an array alone that is its input too'({ ort, open, floats }) {
    const session = await open('gather');
    const state = floats([10, 20, 30]);
    const run = (...indices) =>
      session.run({ x: state, i: new ort.Tensor('int64', indices) }, { y: state });
    await fails('invalid_argument', /index 7/, () => run(2, 7, 0));
    equal(state.data, [10, 20, 30]);
    await run(2, 1, 0);
    equal(state.data, [30, 20, 10]);
  },
};
