// Picks the first of a session's backends that starts.
import { Accelerator } from './accelerator.js';
import { fail, messageOf } from './errors.js';
import { log, WARNING } from './log.js';
import type { LoadedModel } from './protocol.js';
import type { Runtime } from './runtime.js';
import type { Backend, Settings } from './settings.js';
import { GpuAccelerator } from './webgpu/accelerator.js';
import { isAlive, sharedDevice } from './webgpu/devices.js';
import { joinWebNN } from './webnn/accelerator.js';

export interface Choice {
  backend: Backend;
  /** Absent for the CPU. The session has joined it. */
  accelerator?: Accelerator;
  passedOver: Record<string, string>;
}

function unavailable(reason: string): never {
  return fail('provider_unavailable', reason);
}

function hasFixedShapes({ inputs }: LoadedModel): boolean {
  return inputs.every(({ shape }) => shape?.every((axis) => typeof axis === 'number'));
}

async function acceleratorFor(
  backend: Backend,
  settings: Settings,
  model: LoadedModel,
  runtime: Runtime,
): Promise<Accelerator | undefined> {
  const { name, device: given } = backend;
  const onlyIfFaster = !settings.named && Boolean(model.cpuFallback);
  if (name === 'cpu' || name === 'wasm') {
    if (!settings.named && !model.cpuFallback) unavailable('disable_cpu_ep_fallback is set');
    return undefined;
  }
  if (name !== 'webgpu' && name !== 'webnn') {
    unavailable('this package has the backends webgpu, webnn and wasm (or cpu)');
  }
  if (name === 'webnn' && settings.training) unavailable('WebNN does not train');
  if (!runtime.has('openGpu'))
    unavailable("this entry point has only the CPU: import 'sanderling'");
  // Whoever brings a device wants their tensors on it.
  if (onlyIfFaster && !model.wantsGpu && !given)
    unavailable('the model is too small to gain from it');
  if (name === 'webnn') {
    if (onlyIfFaster && !hasFixedShapes(model))
      unavailable('each new shape would cost a new graph');
    return joinWebNN(runtime, backend, settings.webnnUrls);
  }
  if (given && !(await isAlive(given))) unavailable('the given device is lost');
  const device = given ?? (await sharedDevice.open(settings.gpu, onlyIfFaster));
  return Accelerator.join(runtime, device, () => new GpuAccelerator(runtime, device));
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
      const accelerator = await acceleratorFor(backend, settings, model, runtime);
      if (settings.named && settings.core.logLevel <= WARNING) {
        for (const line of explain()) log(WARNING, `${line}; using '${backend.name}'`);
      }
      return { backend, accelerator, passedOver: Object.fromEntries(reasons) };
    } catch (error) {
      reasons.push([backend.name, messageOf(error)]);
    }
  }
  return unavailable(`no backend is left: ${explain().join('; ')}`);
}
