// A session of the native library, in Node. Its runs go side by side, off the event loop.
import { fileURLToPath, pathToFileURL } from 'node:url';
import type { InferenceSession } from '../../types/index.js';
import { throwIfAborted } from '../cancellation.js';
import type { Description, Engine, Hooks, Run, RunResult } from '../engine.js';
import { env } from '../env.js';
import { about, fail } from '../errors.js';
import type { ModelFile } from '../model-files.js';
import { pack, unpack } from '../packing.js';
import type { AdapterFile, Entries } from '../protocol.js';
import type { Settings } from '../settings.js';
import type { Native } from './absent.js';
import { findAddon, isInstalled, rethrow, type Addon, type Handle, type Opened } from './addon.js';

type Options = InferenceSession.SessionOptions;

class NativeEngine implements Engine {
  static count = 0;

  readonly description: Description;
  private readonly addon: Addon;
  private readonly session: Handle;
  private readonly adapters = new Map<number, Handle>();
  private readonly running = new Set<Promise<unknown>>();

  constructor(addon: Addon, { session, inputs, outputs, backend, device }: Opened) {
    this.addon = addon;
    this.session = session;
    this.description = { inputs, outputs, placement: { backend, device, passedOver: {} } };
    ++NativeEngine.count;
  }

  run(run: Run): Promise<RunResult> {
    const result = this.compute(run).catch(rethrow);
    const end: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.running.delete(end));
    this.running.add(end);
    return result;
  }

  ask(): never {
    return fail('unsupported', 'the native addon does not train');
  }

  steps(): InferenceSession.Step[] {
    return this.addon.steps(this.session);
  }

  statistics(): InferenceSession.Statistics {
    return this.addon.statistics(this.session);
  }

  async release(): Promise<void> {
    await Promise.all(this.running);
    for (const id of this.adapters.keys()) this.forgetAdapter(id);
    await this.addon.release(this.session);
    --NativeEngine.count;
  }

  private async compute(run: Run): Promise<RunResult> {
    const { addon, session } = this;
    const { signal } = run;
    throwIfAborted(signal);
    for (const id of run.goneAdapters ?? []) this.forgetAdapter(id);
    const cancel = signal && addon.makeFlag();
    const raise = (): void => cancel && addon.raiseFlag(cancel);
    signal?.addEventListener('abort', raise);
    try {
      const { outputs, kernels } = await addon.run({
        session,
        inputs: run.feeds.map(([name, tensor]) => ({
          name,
          tensor: about(`input '${name}'`, () => pack(tensor)),
        })),
        outputs: run.outputs.map(({ name }) => name),
        adapters: (run.adapters ?? []).map((file) => this.adapterOf(file)),
        cancel,
        profile: run.profile,
      });
      const tensors = outputs.map((output, i) =>
        about(`output '${run.outputs[i].name}'`, () =>
          unpack(
            output ?? fail('unsupported', 'JavaScript has no sequences and no empty optionals'),
          ),
        ),
      );
      return { outputs: tensors, kernels };
    } finally {
      signal?.removeEventListener('abort', raise);
    }
  }

  private forgetAdapter(id: number): void {
    const adapter = this.adapters.get(id);
    if (adapter) this.addon.releaseAdapter(adapter);
    this.adapters.delete(id);
  }

  private adapterOf(file: AdapterFile): Handle {
    const adapter = this.adapters.get(file.id) ?? this.addon.loadAdapter(file);
    this.adapters.set(file.id, adapter);
    return adapter;
  }
}

/** Whether the library reads a listed file anyway, as it is where the model says. */
function isBeside(model: ModelFile, { path, data }: Settings['externalData'][number]): boolean {
  if (typeof model !== 'string' || typeof data !== 'string') return false;
  const folder = fileURLToPath(new URL('.', model));
  const isInside = data.startsWith(pathToFileURL(folder).href);
  return isInside && [path, folder + path].some((name) => pathToFileURL(name).href === data);
}

/** The library neither downloads nor shares a GPUDevice. */
function suits(
  { model, externalData, backends, ...settings }: Settings,
  options: Options,
): boolean {
  const names = backends.map(({ name }) => name);
  const wantsDevice =
    names.includes('webgpu') || (options.preferredOutputLocation ?? 'cpu') !== 'cpu';
  return (
    !settings.training &&
    !settings.defaultDevice &&
    !backends.some(({ device }) => device) &&
    !(wantsDevice && isInstalled('webgpu')) &&
    !names.includes('wasm') &&
    (typeof model !== 'string' || model.startsWith('file:')) &&
    externalData.every((file) => typeof file.data !== 'string' || isBeside(model, file))
  );
}

async function bytesOf(file: Blob | Uint8Array): Promise<Uint8Array> {
  return file instanceof Blob ? new Uint8Array(await file.arrayBuffer()) : file;
}

/** A listed path may have folders before the name that the model has for it. */
async function filesOf({ externalData }: Settings): Promise<Entries<Uint8Array>> {
  const whole = new Map<string, Uint8Array>();
  const ends = new Map<string, Uint8Array>();
  for (const { path, data } of [...externalData].reverse()) {
    if (typeof data === 'string') continue;
    const bytes = await bytesOf(data);
    const parts = path.replace(/^\.\//, '').split('/');
    for (const i of parts.keys()) (i ? ends : whole).set(parts.slice(i).join('/'), bytes);
  }
  return [...new Map([...ends, ...whole])].map(([key, value]) => ({ key, value }));
}

async function open(
  addon: Addon,
  settings: Settings,
  options: Options,
  hooks: Hooks,
): Promise<Engine> {
  const { model, core, backends } = settings;
  const opened = await addon.open({
    ...core,
    ...(typeof model === 'string'
      ? { path: fileURLToPath(model) }
      : { bytes: await bytesOf(model) }),
    // Unless it is told, it takes all the cores.
    threads: options.intraOpNumThreads || env.wasm.numThreads ? core.threads : 0,
    files: await filesOf(settings),
    backends,
  });
  hooks.onProgress?.({ phase: 'weights', loaded: opened.weightBytes, total: opened.weightBytes });
  return new NativeEngine(addon, opened);
}

export const native: Native = {
  open(settings, options, hooks) {
    const addon = findAddon();
    if (!addon || !suits(settings, options)) return undefined;
    return open(addon, settings, options, hooks).catch(rethrow);
  },
  get sessions() {
    return NativeEngine.count;
  },
};
