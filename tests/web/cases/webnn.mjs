import { difference, loadCases } from '../../../bench/web/cases.mjs';
import { runConformance } from './conformance.mjs';
import { check, equal, fails } from './expect.mjs';

const IN_WEBNN = { preferredOutputLocation: 'ml-tensor' };
const on = (context, more) => ({ executionProviders: [{ name: 'webnn', context }], ...more });
const WITH_CPU = { extra: {} };

/** A context that reports other limits than its own. */
async function contextWith(change = () => {}) {
  const context = await navigator.ml.createContext();
  const limits = context.opSupportLimits();
  change(limits);
  return Object.assign(context, { opSupportLimits: () => limits });
}

const preferring = (layout) => contextWith((limits) => (limits.preferredInputLayout = layout));

function remove(type, limits) {
  limits.dataTypes = limits.dataTypes.filter((each) => each !== type);
}

export async function runInLayout(ort, { layout, ...request }) {
  return runConformance(ort, {
    ...request,
    provider: { name: 'webnn', context: await preferring(layout) },
  });
}

/** The arguments of each call to a method of this class, from now on. Each case has its own page. */
function spyOn({ prototype }) {
  const calls = {};
  for (const [name, { value: method }] of Object.entries(
    Object.getOwnPropertyDescriptors(prototype),
  )) {
    if (typeof method !== 'function' || name === 'constructor') continue;
    calls[name] = [];
    prototype[name] = function (...parts) {
      calls[name].push(parts);
      return method.apply(this, parts);
    };
  }
  return calls;
}

/** Holds it to ONNX Runtime's CPU at two sizes. Each run is one graph. */
async function checkNetwork({ ort, origin, create, options }, name, more) {
  const cases = await loadCases(`${origin}/fixtures/networks`);
  const session = await create(cases[`${name}-0`].model, { ...options, ...more });
  for (const [run, size] of [0, 1, 0].entries()) {
    const { feeds, expected } = cases[`${name}-${size}`];
    const error = difference(await session.run(feeds(ort)), expected(ort));
    check(error < 1e-4, `agreement, not a difference of ${error}`);
    check(
      session.placement.steps.every(({ provider }) => provider === 'webnn'),
      'only WebNN',
    );
    equal(session.statistics.dispatches, run + 1);
  }
  equal(session.statistics.pipelines, 2);
  return session;
}

const NETWORKS = ['mobilenetv2', 'resnet50', 'minilm', 'ocr-det', 'ocr-rec', 'gru', 'lstm'];

/** The nodes that the CPU computes, with the reasons. */
async function declinedIn({ open, floats }, change) {
  const session = await open('choice', on(await contextWith(change), WITH_CPU));
  const { y, small } = await session.run({ x: floats([0.25, 4]) });
  equal([y.data[0], small.data], [-0.25, [1, 0]]);
  // WebNN's square root need not be exact, and with AVX-512 Chromium's is not.
  check(Math.abs(y.data[1] + 2) < 1e-6, `-2, not ${y.data[1]}`);
  const declined = session.placement.steps.filter(({ reason }) => reason.startsWith('WebNN'));
  return declined.map(({ nodes, provider, reason }) => `${nodes} on ${provider}: ${reason}`);
}

async function tensorWith(context, elements, access = { writable: true }) {
  const tensor = await context.createTensor({
    dataType: 'float32',
    shape: [elements.length],
    ...access,
  });
  if (access.writable) context.writeTensor(tensor, new Float32Array(elements));
  return tensor;
}

/** Each node of 'indexed' fails by its name, and after each failure the session works. */
async function checkIndices({ ort, open, floats }, more) {
  const far = 2 ** 32; // 0 as an int32
  const session = await open('indexed', more);
  const longs = (numbers, dims) => new ort.Tensor('int64', numbers.map(BigInt), dims);
  const run = async ({ g = [-3, 2], e = [-1, 0], n = [1, -3], s = [-1, 0] }) => {
    const outputs = await session.run({
      x: floats([1, 2, 3, 4, 5, 6], [2, 3]),
      g: longs(g),
      e: new ort.Tensor('int32', e, [2, 1]),
      n: longs(n, [1, 2]),
      s: longs(s, [2, 1]),
    });
    return Promise.all(Object.values(outputs).map((output) => output.getData(true)));
  };
  for (const [indices, pattern] of [
    [{ g: [0, 3] }, /^node 'columns' \(Gather\): index 3 is out of range for an axis of length 3/],
    [{ g: [-4, 0] }, /'columns'.*index -4 is/],
    [{ g: [0, far] }, new RegExp(`'columns'.*index ${far} is`)],
    [{ g: [-far, 0] }, new RegExp(`'columns'.*index -${far} is`)],
    [{ e: [3, 0] }, /'elements' \(GatherElements\): index 3 is/],
    [{ n: [0, 3] }, /'tuples' \(GatherND\): index 3 is/],
    [{ s: [0, 2] }, /'rows' \(ScatterND\): index 2 is/],
    [{ s: [-3, 0] }, /'rows'.*index -3 is/],
  ]) {
    await fails('invalid_argument', pattern, () => run(indices));
    equal(await run({}), [[1, 3, 4, 6], [3, 4], [4], [4, 5, 6, 1, 2, 3]]);
  }
  return session;
}

export default {
  ...Object.fromEntries(
    NETWORKS.map((name) => [
      `${name} is one graph, and agrees at two sizes`,
      (context) => checkNetwork(context, name),
    ]),
  ),

  async 'composites stay whole'(context) {
    const calls = spyOn(globalThis.MLGraphBuilder);
    await checkNetwork(context, 'composites');
    for (const name of ['hardSwish', 'hardSigmoid', 'leakyRelu', 'gelu', 'softmax'])
      check(calls[name].length > 0, name);
    for (const name of [
      'conv2d',
      'convTranspose2d',
      'instanceNormalization',
      'layerNormalization',
    ]) {
      check(
        calls[name].some((parts) => parts.at(-1).bias),
        `${name} with its bias`,
      );
    }
    check(
      calls.gemm.some((parts) => parts.at(-1).c),
      'gemm with its bias',
    );
    equal(
      [...new Set(calls.resample2d.map(([, { mode }]) => mode))],
      ['linear', 'nearest-neighbor'],
    );
  },

  async 'weights stay quantised'(context) {
    const calls = spyOn(globalThis.MLGraphBuilder);
    const session = await checkNetwork(context, 'quantized');
    const types = new Set(calls.dequantizeLinear.map(([{ dataType }]) => dataType));
    equal([[...types].sort(), calls.quantizeLinear.length > 0], [['int4', 'int8', 'uint8'], true]);
    check(
      session.statistics.weightBytes < 2 * 400e3,
      'under a byte for each weight, in each graph',
    );
  },

  async 'a type that one input lacks sends its node to the CPU'(context) {
    equal(await declinedIn(context), []);
    equal(await declinedIn(context, ({ where }) => remove('float32', where.falseValue)), [
      "selection on cpu: WebNN takes no float32[2] as where's falseValue",
    ]);
  },

  async 'so does a type that an output lacks, a rank, or a missing operator'(context) {
    equal(await declinedIn(context, ({ sqrt }) => remove('float32', sqrt.output)), [
      "root on cpu: WebNN takes no float32[2] as sqrt's output",
    ]);
    equal(await declinedIn(context, ({ neg }) => (neg.input.rankRange.min = 2)), [
      "negation on cpu: WebNN takes no float32[2] as neg's input",
    ]);
    equal(await declinedIn(context, (limits) => delete limits.lesser), [
      'comparison on cpu: WebNN has no lesser',
    ]);
  },

  async "a graph's own types count only at its edges"(context) {
    equal(await declinedIn(context, ({ input }) => remove('uint8', input)), []);
    const comparison = "comparison on cpu: WebNN takes no uint8[2] as a graph's output";
    equal(await declinedIn(context, ({ output }) => remove('uint8', output)), [comparison]);
    equal(
      await declinedIn(context, ({ input, output }) =>
        [input, output].map((limits) => remove('uint8', limits)),
      ),
      [comparison, "selection on cpu: WebNN takes no uint8[2] as a graph's input"],
    );
    const narrow = on(await contextWith(({ constant }) => remove('float32', constant)));
    await fails('unsupported', /'product'.*takes no float32.2, 2. as a constant/, async () =>
      (await context.open('affine', narrow)).run({ x: context.floats([1, 1], [1, 2]) }),
    );
  },

  async 'the preferred layout is used, with no transposes between convolutions'(context) {
    const graphs = spyOn(globalThis.MLGraphBuilder);
    const nchw = on(await preferring('nchw'));
    await checkNetwork(context, 'mobilenetv2', nchw);
    check(
      graphs.conv2d.every(([, , { inputLayout }]) => inputLayout === 'nchw'),
      'nchw',
    );
    // By now every node is known, so this makes only the calls for the two graphs.
    graphs.transpose.length = 0;
    await checkNetwork(context, 'mobilenetv2', nchw);
    equal(graphs.transpose.length, 0);
    for (const name of ['ocr-det', 'ocr-rec', 'composites'])
      await checkNetwork(context, name, nchw);
  },

  async 'what the back end refuses within its limits runs on the CPU'(context) {
    const { prototype } = globalThis.MLGraphBuilder;
    const { sqrt, build } = prototype;
    prototype.sqrt = function (...parts) {
      this.refuses = true;
      return sqrt.apply(this, parts);
    };
    prototype.build = function (...parts) {
      return this.refuses ? Promise.reject(new Error('not today')) : build.apply(this, parts);
    };
    equal(await declinedIn(context), ['root on cpu: WebNN could not build it: not today']);
  },

  async 'an index out of range is an error that names the node'(context) {
    const { statistics } = await checkIndices(context);
    equal([statistics.pipelines, statistics.dispatches], [1, 16]);
    await fails('invalid_argument', /'fixed'.*index 3 is out of range/, async () =>
      (await context.open('stray')).run({ x: context.floats([1, 2, 3]) }),
    );
  },

  'so it is with outputs in MLTensors': (context) => checkIndices(context, IN_WEBNN),

  async 'so it is where integers cannot be reduced'(context) {
    const narrow = await contextWith(({ reduceMax }) =>
      ['int32', 'int64'].map((type) => remove(type, reduceMax.input)),
    );
    await checkIndices(context, on(narrow));
  },

  async 'an index out of range fails no other run, and no read'({ ort, open, floats }) {
    const [session, other] = [await open('gather', IN_WEBNN), await open('gather')];
    const at = (index) => ({ x: floats([5, 6]), i: new ort.Tensor('int64', [index]) });
    const { y } = await session.run(at(1n));
    let isOver = false;
    const runs = Promise.allSettled([session.run(at(2n)), other.run(at(0n))]);
    runs.then(() => (isOver = true));
    const reader = await open('gather', { executionProviders: ['wasm'], extra: {} });
    while (!isOver) equal((await reader.run({ ...at(0n), x: y })).y.data, [6]);
    const [bad, good] = await runs;
    equal([bad.reason?.code, good.value?.y.data], ['invalid_argument', [5]]);
    y.dispose();
  },

  async 'ArgMax picks as the CPU does, whichever of equals WebNN would'({ open, floats }) {
    const { prototype } = globalThis.MLGraphBuilder;
    for (const name of ['argMax', 'argMin']) {
      const findFirst = prototype[name];
      prototype[name] = function (input, axis, options) {
        const found = findFirst.call(this, this.reverse(input, { axes: [axis] }), axis, options);
        return this.sub(this.constant(found.dataType, input.shape[axis] - 1), found);
      };
    }
    const rows = [
      [1, 7, 7, 1],
      [2, NaN, 9, NaN],
      [0, -0, 0, -0],
      Array(4).fill(-Infinity),
      Array(4).fill(Infinity),
    ];
    const x = floats(rows.flat(), [rows.length, 4]);
    const { first, last, least } = await (await open('extremes')).run({ x });
    equal(first.data, [1n, 1n, 0n, 0n, 0n]);
    equal(last.data, [2n, 3n, 3n, 3n, 3n]);
    equal(least.data, [0n, 1n, 0n, 0n, 0n]);
  },

  async 'an integer divided by zero is zero, and the lowest by -1 wraps'({ ort, open }) {
    const lowest = -(2 ** 31);
    const [a, b] = [
      [7, -7, 0, -7, 5, lowest],
      [0, 0, 0, 2, -1, -1],
    ].map((numbers) => new ort.Tensor('int32', numbers));
    const { quotient, remainder } = await (await open('division')).run({ a, b });
    equal(quotient.data, [0, 0, 0, -3, -5, lowest]);
    equal(remainder.data, [0, 0, 0, -1, 0, 0]);
  },

  async 'graphs are kept for a bounded number of shapes, and empty tensors work'({ open, floats }) {
    const [graphs, session] = [spyOn(globalThis.MLGraph), await open('affine', WITH_CPU)];
    async function runUpTo(end) {
      for (const rows of Array(end).keys()) {
        const x = floats(new Float32Array(2 * rows).fill(1), [rows, 2]);
        equal((await session.run({ x })).y.data, Array(rows).fill([4, 6]).flat());
      }
      return [session.statistics.pipelines, session.statistics.pipelines - graphs.destroy.length];
    }
    for (let round = 0; round < 2; ++round) equal(await runUpTo(20), [19, 19]);
    // The empty run has a plan but no graph, and the latest 12 stay even if their lot is drawn.
    const [built, kept] = await runUpTo(170);
    equal([built, kept >= 127 && kept < 128 + 12], [169, true]);
  },

  async 'tensors are reused between runs, and destroyed on release'({ open, floats }) {
    const [contexts, tensors] = [spyOn(globalThis.MLContext), spyOn(globalThis.MLTensor)];
    const session = await open('fixed', IN_WEBNN);
    let x = floats([1, 2, 3]);
    for (let run = 0; run < 9; ++run) {
      const running = session.run({ x });
      x.dispose();
      x = (await running).y;
    }
    equal([x.location, x.mlTensor.shape, contexts.readTensor.length], ['ml-tensor', [3], 0]);
    equal([contexts.createTensor.length, contexts.writeTensor.length], [3, 1]);
    await session.release();
    equal(await x.getData(true), [-1, -2, -3]);
    equal(tensors.destroy.length, 3);
  },

  async 'outputs feed any session, in any shape'({ open, floats }) {
    const { y } = await (await open('affine', IN_WEBNN)).run({ x: floats([1, 0], [1, 2]) }, ['y']);
    for (const options of [
      {},
      on(await contextWith()),
      { executionProviders: ['wasm'], extra: {} },
    ]) {
      equal((await (await open('affine', options)).run({ x: y })).y.data, [7, 10]);
    }
    const flat = y.reshape([2]);
    equal((await (await open('sum')).run({ a: flat, b: flat })).y.data, [2, 4]);
    y.dispose();
  },

  async "the caller's context and tensors are used in place"({ ort, open }) {
    const context = await contextWith();
    const wrap = (tensor, dims = [3]) => ort.Tensor.fromMLTensor(tensor, { dims });
    const [input, output] = [
      await tensorWith(context, [1, 2, 3]),
      await tensorWith(context, [0, 0, 0], { readable: true }),
    ];
    const session = await open('fixed', on(context));
    const { y } = await session.run({ x: wrap(input) }, { y: wrap(output) });
    check(y.mlTensor === output, 'the given tensor');
    equal(new Float32Array(await context.readTensor(output)), [-1, -2, -3]);

    const passed = await (await open('identity', on(context, IN_WEBNN))).run({ x: wrap(input) });
    input.destroy();
    equal([passed.y.location, passed.length.location], ['ml-tensor', 'ml-tensor']);
    equal([await passed.y.getData(true), await passed.length.getData(true)], [[1, 2, 3], [3n]]);

    const refused = async (pattern, tensor) =>
      fails('invalid_argument', pattern, () => session.run({ x: wrap(tensor) }));
    await refused(/input 'x'.*its MLTensor is float32.2/, await tensorWith(context, [1, 2]));
    await refused(/input 'x'.*not made from an MLTensor/, {});
    await refused(/context/i, await tensorWith(await contextWith(), [1, 2, 3]));
    equal((await session.run({ x: wrap(output) })).y.data, [1, 2, 3]);
  },

  async 'the options reach a shared context'({ open }) {
    const { createContext } = spyOn(globalThis.ML);
    const options = { deviceType: 'cpu', powerPreference: 'low-power' };
    const asking = (more) =>
      open('fixed', { executionProviders: [{ name: 'webnn', ...options, ...more }] });
    equal(
      [(await asking()).placement.device, (await asking()).placement.backend],
      ['WebNN, cpu', 'webnn'],
    );
    equal(createContext, [[{ ...options, accelerated: false }]]);
    await fails('provider_unavailable', /'thrifty'/, () => asking({ powerPreference: 'thrifty' }));
  },

  async 'with no backend named, it takes a large model of fixed shapes'({ create, url, origin }) {
    equal((await create(url('large.onnx'))).placement.backend, 'webnn');
    const { placement } = await create(`${origin}/fixtures/networks/minilm-0.onnx`);
    equal(
      [placement.backend, placement.passedOver.webnn],
      ['cpu', 'each new shape would cost a new graph'],
    );
  },

  async 'a lost context rejects, and a new session works'({ open, floats }) {
    const { prototype } = globalThis.MLContext;
    const { dispatch } = prototype;
    let context;
    prototype.dispatch = function (...parts) {
      context = this;
      return dispatch.apply(this, parts);
    };
    const feeds = { x: floats([1, 2, 3]) };
    const [session, other] = [await open('fixed', IN_WEBNN), await open('identity')];
    const { y } = await session.run(feeds);
    const running = session.run(feeds);
    context.destroy();
    for (const work of [
      () => running,
      () => session.run(feeds),
      () => y.getData(),
      () => other.run(feeds),
    ]) {
      await fails('device_failure', /lost.*new session/, work);
    }
    y.dispose();
    await fails('provider_unavailable', /lost/, () => open('fixed', on(context)));
    equal((await (await open('fixed')).run(feeds)).y.data, [-1, -2, -3]);
  },
};
