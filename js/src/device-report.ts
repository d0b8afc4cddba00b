// Checks the GPU that sessions would get, for a report that a user can paste into a bug.
import type { InferenceSession } from '../types/index.js';
import { callersDevice, env } from './env.js';
import { fail } from './errors.js';
import { loadModule, type ModuleUrls } from './modules.js';
import { Runtime } from './runtime.js';
import { capabilitiesOf } from './webgpu/bridge.js';
import { nameOf, sharedDevice } from './webgpu/devices.js';
import { checkAfresh } from './webgpu/findings.js';

export async function checkDevice(urls: ModuleUrls): Promise<InferenceSession.DeviceReport> {
  const runtime = await Runtime.acquire(await loadModule(urls, env.wasm));
  try {
    if (!runtime.has('checkGpu')) fail('provider_unavailable', 'this entry point has only the CPU');
    const device = callersDevice() ?? (await sharedDevice.open(env.webgpu));
    const findings = await checkAfresh(runtime, device);
    const { rates, ...checks } = Object.fromEntries(findings.map(({ key, value }) => [key, value]));
    return {
      version: VERSION,
      device: nameOf(device.adapterInfo),
      details: { ...capabilitiesOf(device), rates },
      checks,
    };
  } finally {
    runtime.release();
  }
}
