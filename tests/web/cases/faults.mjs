// What a session does on a GPU that miscomputes or fails. These devices do so on demand.
import { count, on, ON_GPU } from './devices.mjs';
import { check, equal, fails, printed } from './expect.mjs';

let poses = 0;

/** Under a name of its own, so that nothing is remembered of it. `change` gets each shader. */
async function faulty(newDevice, change, name = `faulty ${++poses}`) {
  const device = await newDevice();
  Object.defineProperty(device, 'adapterInfo', { value: { vendor: name } });
  const create = device.createShaderModule.bind(device);
  device.createShaderModule = ({ code }) => create({ code: change(code) });
  return device;
}

const beforeTheCpu = (device) => ({
  executionProviders: [{ name: 'webgpu', device }, 'wasm'],
  extra: {},
});
const isCheck = (code) => code.includes('crowd_registers');

export default {
  async 'a sound device passes every check'({ ort }) {
    const { checks } = await ort.InferenceSession.checkDevice();
    equal([...new Set(Object.values(checks))], ['passed']);
    check('subgroups' in checks && 'large_workgroups' in checks, 'the optional families');
  },

  async 'WGSL that lacks packed dot products is given ours'({ ort, open, newDevice }) {
    const lacking = (code) =>
      code.includes('fn dot4I8Packed') ? code : code.replaceAll('dot4I8Packed', 'no_such_function');
    const device = await faulty(newDevice, lacking);
    const warnings = await printed('warn', async () => {
      for (const session of [await open('bytes', on(device)), await open('bytes', on(device))]) {
        const x = new ort.Tensor('int8', [1, -2, 127, -128], [2, 2]);
        equal((await session.run({ x })).y.data, [-253, 254, -16129, 16130]);
      }
    });
    equal(
      warnings.map((line) => /check of packed_dots.*without/.test(line)),
      [true],
    );
  },

  async 'a device that cannot add is passed over, and only checked once'(context) {
    const { open, floats, newDevice } = context;
    let checks = 0;
    const wrong = (code) => ((checks += isCheck(code)), code.replace('0.5 * fma', '0.25 * fma'));
    const device = await faulty(newDevice, wrong, 'cannot add');
    await fails('provider_unavailable', /check of arithmetic/, () => open('fixed', on(device)));
    const before = checks;
    const another = await faulty(newDevice, wrong, 'cannot add');
    await printed('warn', async () => {
      const session = await open('fixed', beforeTheCpu(another));
      equal((await session.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
      equal([session.placement.backend, checks], ['cpu', before]);
    });
  },

  async 'a shader that does not compile moves the session on'({ open, floats, newDevice }) {
    const device = await faulty(newDevice, (code) => (isCheck(code) ? code : `${code} }`));
    const warnings = await printed('warn', async () => {
      // One compiles as it is created, and one in its first run.
      const early = await open('fixed', beforeTheCpu(device));
      equal((await early.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
      const affine = await open('affine', { ...beforeTheCpu(device), ...ON_GPU });
      equal(affine.placement.backend, 'webgpu');
      const x = floats([1, 1], [1, 2]);
      const runs = [affine.run({ x }), affine.run({ x })];
      x.data.fill(0);
      for (const { z } of await Promise.all(runs)) equal(z.data, [-4, -6]);
      equal([early.placement.backend, affine.placement.backend], ['cpu', 'cpu']);
    });
    check(/starts again.*failed/.test(warnings[0]), 'a warning');
    await fails('device_failure', /refused/, () => open('fixed', on(device)));
  },

  async 'a full GPU moves the session on'({ open, floats, newDevice }) {
    const device = await newDevice();
    const session = await open('affine', beforeTheCpu(device));
    device.popErrorScope = (
      (pop) => () =>
        pop().then(() => ({ message: 'full' }))
    )(device.popErrorScope.bind(device));
    await printed('warn', async () =>
      equal((await session.run({ x: floats([1, 1], [1, 2]) })).y.data, [4, 6]),
    );
    equal(session.placement.backend, 'cpu');
  },

  async 'a lost device is opened again, and what was on it stays lost'({ ort, open, floats }) {
    const feeds = { x: floats([1, 2, 3]) };
    const [session, idle] = [await open('fixed', ON_GPU), await open('fixed')];
    const { y } = await session.run(feeds);
    const lost = ort.env.webgpu.device;
    await printed('warn', async () => {
      const running = [session.run(feeds), session.run(feeds)];
      lost.destroy();
      for (const run of running) equal(await (await run).y.getData(true), [-1, -2, -3]);
      for (const work of [() => idle.run({ x: y }), () => y.getData()]) {
        await fails('device_failure', /lost/, work);
      }
    });
    y.dispose();
    equal((await idle.run(feeds)).y.data, [-1, -2, -3]);
    equal([session.placement.backend, ort.env.webgpu.device !== lost], ['webgpu', true]);
    await fails('provider_unavailable', /lost/, () => open('fixed', on(lost)));
  },

  async "the caller's own device is not replaced"({ open, floats, newDevice }) {
    const [device, feeds] = [await newDevice(), { x: floats([1, 2, 3]) }];
    const [alone, backed] = [
      await open('fixed', on(device)),
      await open('fixed', beforeTheCpu(device)),
    ];
    device.destroy();
    await fails('device_failure', /lost/, () => alone.run(feeds));
    await printed('warn', async () => equal((await backed.run(feeds)).y.data, [-1, -2, -3]));
  },

  async 'a run is cut up until it is known to be short'({ open, floats, newDevice }) {
    const device = await newDevice();
    const options = {
      ...on(device, { submissionTime: 60_000 }),
      graphOptimizationLevel: 'disabled',
    };
    const session = await open('chain', options);
    const calls = {};
    count(calls, device.queue, 'submit');
    const submitsOfARun = async () => {
      calls.submit = 0;
      equal((await session.run({ x: floats([1]) })).y.data, [41]);
      return calls.submit;
    };
    equal([(await submitsOfARun()) >= 3, await submitsOfARun()], [true, 1]);
  },
};
