// Picks the first of a session's backends that starts.
import { fail, messageOf } from './errors.js';
import { log, WARNING } from './log.js';
import type { LoadedModel } from './protocol.js';
import type { Runtime } from './runtime.js';
import type { Backend, Settings } from './settings.js';
import { isAlive, sharedDevice } from './webgpu/devices.js';

export interface Choice {
  backend: Backend;
  /** Absent for the CPU. */
  device?: GPUDevice;
  passedOver: Record<string, string>;
}

function unavailable(reason: string): never {
  return fail('provider_unavailable', reason);
}

async function deviceFor(
  { name, device }: Backend,
  settings: Settings,
  model: LoadedModel,
  runtime: Runtime,
): Promise<GPUDevice | undefined> {
  const onlyIfFaster = !settings.named && Boolean(model.cpuFallback);
  if (name === 'cpu' || name === 'wasm') {
    if (!settings.named && !model.cpuFallback) unavailable('disable_cpu_ep_fallback is set');
    return undefined;
  }
  if (name !== 'webgpu') unavailable('this package has the backends webgpu and wasm (or cpu)');
  if (!runtime.has('openGpu'))
    unavailable("this entry point has only the CPU: import 'sanderling'");
  // Whoever brings a device wants their tensors on it.
  if (device) return (await isAlive(device)) ? device : unavailable('the given device is lost');
  if (onlyIfFaster && !model.wantsGpu) unavailable('the model is too small to gain from a GPU');
  return sharedDevice.open(settings.gpu, onlyIfFaster);
}

export async function chooseBackend(
  settings: Settings,
  model: LoadedModel,
  runtime: Runtime,
): Promise<Choice> {
  const reasons: [name: string, reason: string][] = [];
  const explain = (): string[] => reasons.map(([name, why]) => `'${name}' cannot start: ${why}`);
  for (const backend of settings.backends) {
    try {
      const device = await deviceFor(backend, settings, model, runtime);
      if (settings.named && settings.core.logLevel <= WARNING) {
        for (const line of explain()) log(WARNING, `${line}; using '${backend.name}'`);
      }
      return { backend, device, passedOver: Object.fromEntries(reasons) };
    } catch (error) {
      reasons.push([backend.name, messageOf(error)]);
    }
  }
  return unavailable(`no backend is left: ${explain().join('; ')}`);
}
