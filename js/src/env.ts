import type { Env } from '../types/index.js';
import { lossOf, sharedDevice } from './webgpu/devices.js';

let device: GPUDevice | undefined;
let adapter: GPUAdapter | undefined;

/** The device that the caller has set, while it is not lost. */
export function callersDevice(): GPUDevice | undefined {
  return device && !lossOf(device) ? device : undefined;
}

// Not enumerable, so that copying or printing `env` opens no device.
const webgpu = Object.defineProperties({ profiling: {} } as Env.WebGpuFlags, {
  adapter: {
    get: () => adapter ?? sharedDevice.adapter,
    set: (given?: GPUAdapter) => (adapter = given),
  },
  device: {
    get() {
      const shared = sharedDevice.device;
      return callersDevice() ?? (shared && !lossOf(shared) ? shared : sharedDevice.open(webgpu));
    },
    set(given?: GPUDevice) {
      device = given;
      if (given) lossOf(given);
    },
  },
});

export const env: Env = {
  logLevel: 'warning',
  versions: { common: VERSION, sanderling: VERSION },
  wasm: {},
  webgpu,
  webgl: {},
};
