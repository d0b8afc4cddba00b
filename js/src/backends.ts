// Finds and opens the devices that the core asks for, as it chooses a session's backend.
import { Accelerator } from './accelerator.js';
import { fail, messageOf } from './errors.js';
import type { Address, DeviceKind, Entries, FoundDevice } from './protocol.js';
import type { Runtime } from './runtime.js';
import type { Backend, Settings } from './settings.js';
import { GpuAccelerator } from './webgpu/accelerator.js';
import { isAlive, isSoftware, nameOf, sharedDevice } from './webgpu/devices.js';
import { findingsFor } from './webgpu/findings.js';
import { findWebNN, joinWebNN } from './webnn/accelerator.js';

export interface Choice {
  /** Absent for the CPU. The session has joined it. */
  accelerator?: Accelerator;
  /** For the core's provider. */
  options: Entries<string>;
  passedOver: Record<string, string>;
}

/** All of the settings that a session keeps. The others would hold its model's bytes. */
export type Wishes = Pick<Settings, 'backends' | 'defaultDevice' | 'gpu' | 'webnnUrls' | 'core'>;

/** Whatever a browser throws, it means only that this device is not to be had. */
function unavailable(error: unknown): never {
  return fail('provider_unavailable', messageOf(error));
}

export async function chooseBackend(
  settings: Wishes,
  session: Address,
  runtime: Runtime,
  movesFrom?: number,
): Promise<Choice> {
  const { backends, defaultDevice } = settings;
  const preferences = { ...settings.gpu };
  let accelerator: Accelerator | undefined;
  let options: Entries<string> = [];

  async function find(kind: DeviceKind): Promise<FoundDevice> {
    if (kind === 'webnn') return findWebNN();
    const { info } = (preferences.adapter = await sharedDevice.find(preferences));
    return { name: nameOf(info), software: isSoftware(info) };
  }

  async function joinGpu(given?: GPUDevice): Promise<Accelerator> {
    if (given && !(await isAlive(given))) unavailable('the given device is lost');
    const device = given ?? (await sharedDevice.open(preferences));
    const findings = await findingsFor(runtime, device);
    const make = (): Accelerator => new GpuAccelerator(runtime, device, findings, session);
    return Accelerator.join(runtime, device, make);
  }

  async function open(name: DeviceKind, entry?: number): Promise<void> {
    const backend: Backend =
      entry === undefined ? { name, device: defaultDevice, options: [] } : backends[entry];
    accelerator = await (name === 'webnn'
      ? joinWebNN(runtime, backend, settings.webnnUrls)
      : joinGpu(backend.device));
    options = backend.options;
  }

  try {
    const reasons = await runtime.call('chooseProvider', {
      session,
      names: backends.map(({ name }) => name),
      hasDevices: runtime.has('openGpu'),
      bringsGpu: Boolean(defaultDevice),
      movesFrom,
      find: (kind) => find(kind).catch(unavailable),
      open: (kind, entry) => open(kind, entry).catch(unavailable),
    });
    const passedOver = Object.fromEntries(reasons.map(({ key, value }) => [key, value]));
    return { accelerator, options, passedOver };
  } catch (error) {
    accelerator?.leave();
    throw error;
  }
}
