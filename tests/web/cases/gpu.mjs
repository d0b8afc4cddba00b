import { count, on, ON_GPU, sleep } from './devices.mjs';
import { check, equal, fails, printed } from './expect.mjs';

const [MAP_READ, COPY_SRC, COPY_DST, STORAGE] = [0x1, 0x4, 0x8, 0x80];
const WRITE_MODE = 0x2;

function upload(device, elements, usage = STORAGE | COPY_SRC | COPY_DST) {
  const buffer = device.createBuffer({ size: 4 * elements.length, usage, mappedAtCreation: true });
  new Float32Array(buffer.getMappedRange()).set(elements);
  buffer.unmap();
  return buffer;
}

async function read(device, buffer, count) {
  const staging = device.createBuffer({ size: 4 * count, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, staging.size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(MAP_READ);
  return [...new Float32Array(staging.getMappedRange())];
}

/** Counts the calls that a device has yet to answer, and holds back those of compiles and uploads. */
function slowDown(device) {
  const calls = { made: 0, unanswered: 0 };
  const delay = (object, name, delayOf) => {
    const original = object[name].bind(object);
    object[name] = (...parts) => {
      ++calls.made;
      ++calls.unanswered;
      return original(...parts)
        .finally(() => sleep(delayOf(...parts)))
        .finally(() => --calls.unanswered);
    };
  };
  delay(device, 'createComputePipelineAsync', () => 1000);
  delay(device, 'popErrorScope', () => 0);
  const createBuffer = device.createBuffer.bind(device);
  device.createBuffer = (descriptor) => {
    const buffer = createBuffer(descriptor);
    delay(buffer, 'mapAsync', (mode) => (mode === WRITE_MODE ? 2000 : 0));
    return buffer;
  };
  return calls;
}

export default {
  async 'outputs stay on the GPU, and feed any session'({ ort, open, floats, newDevice }) {
    const session = await open('affine', { preferredOutputLocation: { y: 'gpu-buffer' } });
    const { y, z } = await session.run({ x: floats([1, 0], [1, 2]) });
    equal([y.location, z.location], ['gpu-buffer', 'cpu']);
    equal(await read(await ort.env.webgpu.device, y.gpuBuffer, 2), [1, 2]);
    const others = [{}, on(await newDevice()), { executionProviders: ['wasm'], extra: {} }];
    for (const options of others) {
      equal((await (await open('affine', options)).run({ x: y })).y.data, [7, 10]);
    }
    const view = y.reshape([2]);
    await session.release();
    equal([y.location, ort.memoryUsage().gpuTensors], ['gpu-buffer', 1]);
    equal(await y.getData(true), [1, 2]);
    equal([y.location, ort.memoryUsage().gpuTensors], ['cpu', 0]);
    await fails('invalid_argument', /disposed/, () => view.gpuBuffer);
  },

  async 'a cache that is fed and fetched is updated in place'({ ort, open, floats }) {
    const session = await open('overwrite', ON_GPU);
    const device = await ort.env.webgpu.device;
    const at = (row) => new ort.Tensor('int64', [BigInt(row)], [1, 1]);
    const zeros = Array(8).fill(0);
    const first = { past: floats(zeros, [4, 2]), x: floats([0, 0], [1, 2]), at: at(0) };
    const form = { dataType: 'float32', dims: [4, 2] };
    // With no COPY_DST, the caller's buffer cannot have been given a copy.
    const callers = ort.Tensor.fromGpuBuffer(upload(device, zeros, STORAGE | COPY_SRC), form);
    for (const past of [callers, (await session.run(first)).present]) {
      for (const row of [2, 0]) {
        const x = floats([row + 1, 7], [1, 2]);
        const { present } = await session.run({ past, x, at: at(row) }, { present: past });
        check(present === past);
      }
      equal(await read(device, past.gpuBuffer, 8), [1, 7, 0, 0, 3, 7, 0, 0]);
      past.dispose();
    }
  },

  async 'a loop that feeds its output back makes nothing new'({ open, floats, ort }) {
    const session = await open('fixed', ON_GPU);
    let x = floats([1, 2, 3]);
    const step = async () => {
      const running = session.run({ x });
      x.dispose();
      x = (await running).y;
    };
    for (let i = 0; i < 4; ++i) await step();
    const before = [session.statistics, ort.memoryUsage().gpuBytes];
    for (let i = 0; i < 7; ++i) await step();
    const made = ({ buffers, bindGroups, pipelines, readbacks }) => [
      buffers,
      bindGroups,
      pipelines,
      readbacks,
    ];
    equal([made(session.statistics), ort.memoryUsage().gpuBytes], [made(before[0]), before[1]]);
    equal(await x.getData(true), [-1, -2, -3]);
  },

  async 'runs that repeat see each new input, however large'({ open, floats }) {
    const session = await open('identity');
    // The largest takes more than all the buffers for uploads.
    for (const length of [5, 1_400_003, 9_000_001]) {
      for (let run = 0; run < 4; ++run) {
        const x = new Float32Array(length).map((_, i) => i + run);
        const { data } = (await session.run({ x: floats(x) })).y;
        check(data.length === length && data.every((y, i) => y === x[i]), `run ${run}'s input`);
      }
    }
  },

  async 'a cache grows in place, and one past can have two futures'({ open, floats, ort }) {
    const session = await open('append', ON_GPU);
    const append = async (past, value) =>
      (await session.run({ past, x: floats(new Array(8).fill(value), [2, 1, 4]) })).present;
    let cache = floats([], [2, 0, 4]);
    let before;
    for (let value = 0; value < 8; ++value) {
      if (value === 4) before = session.statistics;
      const past = cache;
      cache = await append(past, value);
      past.dispose();
    }
    const made = ({ compiles, buffers, bindGroups }) => [compiles, buffers, bindGroups];
    equal(made(session.statistics), made(before));

    const rows = (...more) => {
      const row = [0, 1, 2, 3, 4, 5, 6, 7, ...more].flatMap((value) => new Array(4).fill(value));
      return [...row, ...row];
    };
    const [first, second] = [await append(cache, 10), await append(cache, 20)];
    equal(await read(await ort.env.webgpu.device, first.gpuBuffer, 72), rows(10));
    equal(await (await append(first, 11)).getData(true), rows(10, 11));
    equal(await first.getData(true), rows(10));
    equal(await second.getData(true), rows(20));
    equal(await cache.getData(true), rows());
  },

  async 'a step of a cache is one submit, and copies nothing'({ open, floats, newDevice }) {
    const device = await newDevice();
    const session = await open('append', { ...on(device), ...ON_GPU });
    let past = floats([], [2, 0, 4]);
    const step = async () => {
      const { present } = await session.run({ past, x: floats(new Array(8).fill(1), [2, 1, 4]) });
      past.dispose();
      past = present;
    };
    for (let i = 0; i < 4; ++i) await step();

    const calls = {};
    count(calls, device.queue, 'submit');
    const createEncoder = device.createCommandEncoder.bind(device);
    device.createCommandEncoder = () => count(calls, createEncoder(), 'copyBufferToBuffer');
    for (let i = 0; i < 5; ++i) await step();
    equal(calls, { submit: 5, copyBufferToBuffer: 0 });
    equal(await past.getData(true), new Array(72).fill(1));
  },

  async 'a session runs while another waits for its pipelines'({ open, floats, newDevice }) {
    const device = await newDevice();
    const running = await open('fixed', on(device));
    const createPipeline = device.createComputePipelineAsync.bind(device);
    let results;
    const runMeanwhile = async () => (await running.run({ x: floats([1, 2, 3]) })).y.data;
    device.createComputePipelineAsync = async (descriptor) => {
      await (results ??= runMeanwhile());
      return createPipeline(descriptor);
    };
    await open('large', on(device));
    equal(await results, [-1, -2, -3]);
  },

  async "a session does not hear of another's errors"({ ort, open, floats, newDevice }) {
    const device = await newDevice();
    const [good, bad] = [await open('fixed', on(device)), await open('fixed', on(device))];
    const destroyed = upload(device, [1, 2, 3, 4]);
    destroyed.destroy();
    const succeed = async () =>
      equal((await good.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
    const fail = () =>
      fails('device_failure', /destroyed/, () =>
        bad.run({ x: ort.Tensor.fromGpuBuffer(destroyed, { dims: [3] }) }),
      );
    await Promise.all([succeed(), fail(), succeed(), fail(), succeed()]);
  },

  async "the caller's device and buffers are used in place"({ ort, open, newDevice }) {
    const device = await newDevice();
    const session = await open('affine', on(device));
    const tensor = (buffer) =>
      ort.Tensor.fromGpuBuffer(buffer, { dataType: 'float32', dims: [2, 2] });
    const [input, output] = [upload(device, [1, 0, 0, 1], STORAGE), upload(device, [0, 0, 0, 0])];
    const run = () => session.run({ x: tensor(input) }, { y: tensor(output) });
    await run();
    const { bindGroups } = session.statistics;
    check((await run()).y.gpuBuffer === output, 'the given buffer');
    equal(
      [await read(device, output, 4), session.statistics.bindGroups],
      [[1, 2, 3, 4], bindGroups],
    );
    await session.release();
    equal(await read(device, output, 4), [1, 2, 3, 4]);
  },

  async 'a buffer of any size will do, and an output outlives it'({ ort, create, url, newDevice }) {
    const device = (ort.env.webgpu.device = await newDevice());
    const session = await create(url('identity.onnx'), ON_GPU);
    for (const elements of [
      [1, 2, 3],
      [1, 2, 3, 4],
    ]) {
      const buffer = upload(device, elements);
      const { y, length } = await session.run({
        x: ort.Tensor.fromGpuBuffer(buffer, { dims: [elements.length] }),
      });
      buffer.destroy();
      equal([y.location, length.location], ['gpu-buffer', 'gpu-buffer']);
      equal(
        [await y.getData(true), await length.getData(true)],
        [elements, [BigInt(elements.length)]],
      );
    }
  },

  async 'a buffer that will not do is refused, and the session goes on'({
    ort,
    open,
    floats,
    newDevice,
  }) {
    const device = await newDevice();
    const session = await open('fixed', on(device));
    const run = (buffer) => session.run({ x: ort.Tensor.fromGpuBuffer(buffer, { dims: [3] }) });
    await fails('invalid_argument', /input 'x'.*STORAGE/, () =>
      run(upload(device, [1, 2, 3], COPY_SRC)),
    );
    await fails('invalid_argument', /has 8 bytes, and needs 12/, () => run(upload(device, [1, 2])));
    await fails('device_failure', /device/i, async () =>
      run(upload(await newDevice(), [1, 2, 3, 4])),
    );
    const destroyed = upload(device, [1, 2, 3, 4]);
    destroyed.destroy();
    await fails('device_failure', /destroyed/, () => run(destroyed));
    equal((await session.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
  },

  async 'a session survives a GPU that runs out of memory'({ open, floats, newDevice }) {
    // A real shortage gives an invalid buffer at once, and an error later.
    const device = await newDevice();
    const [createBuffer, popErrorScope] = [device.createBuffer, device.popErrorScope];
    let isShort = false;
    device.createBuffer = (descriptor) => {
      isShort = descriptor.size > 1e6;
      return createBuffer.call(device, isShort ? { ...descriptor, usage: 0 } : descriptor);
    };
    device.popErrorScope = () => {
      const real = popErrorScope.call(device);
      const verdict = isShort ? Promise.resolve({ message: 'full' }) : real;
      isShort = false;
      return verdict;
    };
    const session = await open('affine', on(device));
    const run = (rows) => session.run({ x: floats(new Float32Array(2 * rows).fill(1), [rows, 2]) });
    await fails('out_of_memory', /out of memory/, () => run(2e5));
    equal((await run(2)).y.data, [4, 6, 4, 6]);
  },

  async 'with no backend named, a large model goes to a hardware adapter'({
    ort,
    open,
    create,
    url,
    newAdapter,
  }) {
    await open('fixed');
    ort.env.webgpu.device.destroy();
    const info = { value: { vendor: 'hardware' } };
    ort.env.webgpu.adapter = Object.defineProperty(await newAdapter(), 'info', info);
    try {
      const sessions = [await create(url('large.onnx')), await create(url('fixed.onnx'))];
      equal(
        sessions.map(({ placement }) => placement.backend),
        ['webgpu', 'cpu'],
      );
    } finally {
      (await ort.env.webgpu.device).destroy();
      ort.env.webgpu.adapter = undefined;
    }
  },

  async "with no backend named, any model goes to the caller's device"({
    ort,
    create,
    url,
    newDevice,
  }) {
    ort.env.webgpu.device = await newDevice();
    const { placement } = await create(url('affine.onnx'));
    equal([placement.backend, Object.keys(placement.passedOver)], ['webgpu', []]);
  },

  async 'named nodes are kept on the CPU'({ open, floats }) {
    const session = await open('affine', {
      ...on(undefined, { forceCpuNodeNames: ['negation'] }),
      extra: {},
    });
    equal((await session.run({ x: floats([1, 1], [1, 2]) })).z.data, [-4, -6]);
    equal(
      session.placement.steps.map(({ nodes, provider, reason }) => [nodes, provider, reason]),
      [
        [['product'], 'webgpu', ''],
        [['negation'], 'cpu', 'it is in forceCpuNodeNames'],
      ],
    );
  },

  async 'env.webgpu.profiling reports each kernel'({ ort, open, floats, newDevice }) {
    const feeds = { x: floats([1, 1], [1, 2]) };
    // The second device has no timestamps.
    for (const session of [await open('affine'), await open('affine', on(await newDevice()))]) {
      const reports = [];
      ort.env.webgpu.profiling = { mode: 'default', ondata: (data) => reports.push(data) };
      equal((await session.run(feeds)).z.data, [-4, -6]);
      equal(
        reports.map((data) => [data.version, data.kernelName]),
        [
          [1, 'product'],
          [1, 'negation'],
        ],
      );
      const [first, second] = reports;
      check(first.programName && first.kernelType === 'MatMul', 'the names');
      check(
        first.startTime <= first.endTime && first.endTime <= second.startTime,
        'times in order',
      );
      equal(first.inputsMetadata[0], { dataType: 'float32', dims: [1, 2] });
      ort.env.webgpu.profiling = { mode: 'default' };
      check(
        /product.* ns$/.test((await printed('log', () => session.run(feeds)))[0]),
        'a line on the console',
      );
    }
  },

  async 'verbose logging shows each pipeline once'({ open, newDevice }) {
    const options = { ...on(await newDevice()), logSeverityLevel: 0 };
    const compiled = async () =>
      (await printed('log', () => open('fixed', options))).filter((line) =>
        /compiling.*@compute/s.test(line),
      );
    equal([(await compiled()).length, (await compiled()).length], [1, 0]);
  },

  // Dawn aborts Node if a worker ends while the device owes it an answer. A page need not wait.
  async 'a cancelled load waits for the answers that are owed only in Node'(context) {
    const { ort, open, newDevice } = context;
    const device = await newDevice();
    const calls = slowDown(device);
    const controller = new AbortController();
    const onProgress = ({ phase }) => phase === 'weights' && controller.abort();
    await fails('cancelled', /cancelled/, () =>
      open('large', { ...on(device), onProgress, signal: controller.signal }),
    );
    while (ort.memoryUsage().sessions > 0) await sleep(10);
    equal([calls.made > 0, calls.unanswered === 0], [true, 'process' in globalThis]);
  },

  async 'the proxy refuses what cannot leave its worker'({ ort, open, newDevice }) {
    ort.env.wasm.proxy = true;
    await fails('invalid_argument', /proxy.*GPUDevice/, async () =>
      open('fixed', on(await newDevice())),
    );
    const { y } = await (
      await open('fixed', ON_GPU)
    ).run({ x: new ort.Tensor(new Float32Array(3)) });
    await fails('invalid_argument', /proxy's worker/, () => y.gpuBuffer);
    y.dispose();
  },

  async "a cache stays in the proxy's worker, and outlives its session"({ ort, open, floats }) {
    const onPage = await open('append');
    ort.env.wasm.proxy = true;
    const session = await open('append', ON_GPU);
    const row = (value) => floats(new Array(8).fill(value), [2, 1, 4]);
    let past = floats([], [2, 0, 4]);
    for (let value = 0; value < 3; ++value) {
      const running = session.run({ past, x: row(value) });
      past.dispose();
      past = (await running).present;
    }
    equal([past.location, past.dims, session.statistics.readbacks], ['gpu-buffer', [2, 3, 4], 0]);

    const rows = (...values) => [...values, ...values].flatMap((value) => new Array(4).fill(value));
    const others = [onPage, await open('append', { executionProviders: ['wasm'], extra: {} })];
    for (const other of others) {
      equal((await other.run({ past, x: row(9) })).present.data, rows(0, 1, 2, 9));
    }
    await Promise.all([session, ...others].map((each) => each.release()));
    const view = past.reshape([24]);
    equal(await past.getData(true), rows(0, 1, 2));
    await fails('invalid_argument', /disposed/, () => view.getData());
  },

  async 'a run that does not wait maps nothing, and its error follows its result'({
    ort,
    open,
    floats,
    newDevice,
  }) {
    const device = await newDevice();
    let mappings = 0;
    const createBuffer = device.createBuffer.bind(device);
    device.createBuffer = (descriptor) => {
      const buffer = createBuffer(descriptor);
      const mapAsync = buffer.mapAsync.bind(buffer);
      return Object.assign(buffer, { mapAsync: (...parts) => (++mappings, mapAsync(...parts)) });
    };
    const options = { ...on(device), ...ON_GPU };
    const [session, next] = [await open('gather', options), await open('fixed', options)];
    const pick = async (...indices) => {
      const feeds = { x: floats([10, 20, 30]), i: new ort.Tensor('int64', indices) };
      return (await session.run(feeds, { wait: false })).y;
    };
    const before = mappings;
    const [bad, good] = [await pick(0, 7, 1), await pick(2, 1, 0)];
    const made = (await next.run({ x: bad }, { wait: false })).y;
    equal(mappings, before);
    equal(await good.getData(true), [30, 20, 10]);
    for (const work of [() => bad.getData(), () => made.getData(), () => next.run({ x: bad })]) {
      await fails('invalid_argument', /Gather.*index 7/, work);
    }
    for (const tensor of [bad, made]) tensor.dispose();

    const destroyed = upload(device, [1, 2, 3, 4]);
    destroyed.destroy();
    const x = ort.Tensor.fromGpuBuffer(destroyed, { dims: [3] });
    await fails('device_failure', /destroyed/, () => next.run({ x }, { wait: false }));
  },

  async "an image's buffer is not used again while a run has yet to read it"({ ort, open }) {
    const session = await open('identity');
    const frame = async (level) => {
      const image = { width: 2, height: 2, data: new Uint8ClampedArray(16).fill(level) };
      return ort.Tensor.fromImage(image, { location: 'gpu-buffer', norm: { mean: 1 } });
    };
    const [runs, buffers] = [[], new Set()];
    for (const level of [0, 255, 0, 255]) {
      const image = await frame(level);
      buffers.add(image.gpuBuffer);
      runs.push(session.run({ x: image.reshape([12]) }));
      image.dispose();
    }
    equal(
      (await Promise.all(runs)).map(({ y }) => y.data[11]),
      [0, 255, 0, 255],
    );
    check(buffers.has((await frame(0)).gpuBuffer), 'a buffer that has served before');
  },
};
