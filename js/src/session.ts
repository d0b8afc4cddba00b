// The public session: ONNX Runtime's calling conventions, on an engine.
import { native } from '#native';
import { platform } from '#platform';
import type * as api from '../types/index.js';
import { AdaptersInUse } from './adapters.js';
import { abortable, throwIfAborted } from './cancellation.js';
import { checkDevice } from './device-report.js';
import type { Engine, RunResult, TensorHolder } from './engine.js';
import { handleOf, weakly } from './engine-handle.js';
import { callersDevice, env } from './env.js';
import { about, attempt, fail } from './errors.js';
import { feedsOf, fill, tensorOf } from './feeds.js';
import { LocalEngine } from './local-engine.js';
import { isBuffer, modelFileOf } from './model-files.js';
import { loadModule, offerWorkerFile, webnnUrls, type ModuleUrls } from './modules.js';
import { reportKernels, wantsGpuProfile } from './profiling.js';
import type { ValueInfo } from './protocol.js';
import { ProxyEngine } from './proxy/engine.js';
import { Queue } from './queue.js';
import { settingsOf, type Training } from './settings.js';
import type { Tensor } from './tensor.js';

type Options = api.InferenceSession.SessionOptions;
type RunOptions = api.InferenceSession.RunOptions;
/** For each output that is wanted, the tensor to fill if there is one. */
type Fetches = Map<string, api.Tensor | null>;

function metadataOf({ name, type, shape = [] }: ValueInfo): api.InferenceSession.ValueMetadata {
  return type
    ? { name, isTensor: true, type: type as api.Tensor.Type, shape }
    : { name, isTensor: false };
}

/** The outputs that runs leave on the device. A preference for another device has no effect. */
function outputsOnDevice(
  engine: Engine,
  preferred: Options['preferredOutputLocation'] = 'cpu',
): Set<string> {
  const { outputs } = engine.description;
  const locations =
    typeof preferred === 'string'
      ? outputs.map(({ name }) => [name, preferred])
      : Object.entries(preferred);
  const here = engine.accelerator?.location;
  const names = new Set<string>();
  for (const [name, location] of locations) {
    if (!['cpu', 'cpu-pinned', 'gpu-buffer', 'ml-tensor'].includes(location)) {
      fail(
        'invalid_argument',
        `an output's location is 'cpu', 'gpu-buffer' or 'ml-tensor', not '${location}'`,
      );
    }
    if (location === here) names.add(name);
  }
  const { accelerator } = engine;
  const staying = outputs.filter(
    ({ name, type }) => names.has(name) && type && accelerator?.holds(type),
  );
  return new Set(staying.map(({ name }) => name));
}

function checkedBudget(ms: unknown): number | undefined {
  if (ms === undefined || ms === Infinity) return undefined;
  if (typeof ms === 'number' && ms > 0) return ms;
  return fail(
    'invalid_argument',
    `frameBudget should be some milliseconds, not ${JSON.stringify(ms)}`,
  );
}

function disposeOutputs({ outputs }: RunResult): void {
  for (const output of outputs) output.dispose();
}

export class InferenceSession implements api.InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly api.InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly api.InferenceSession.ValueMetadata[];
  #engine?: Engine;
  readonly #onDevice: Set<string>;
  readonly #frameBudget?: number;
  /** For runs whose inputs are still being downloaded, which `release` must not overtake. */
  readonly #runs = new Queue();
  readonly #adapters = new AdaptersInUse();
  #profile?: api.InferenceSession.KernelTime[];
  #gpuClockNs = 0;
  #released?: Promise<void>;

  constructor(engine: Engine, options: Options) {
    const { inputs, outputs } = engine.description;
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
    this.#engine = engine;
    this.#onDevice = outputsOnDevice(engine, options.preferredOutputLocation);
    this.#frameBudget = checkedBudget(options.frameBudget);
    if (options.enableProfiling) this.startProfiling();
  }

  // Vue wraps a plain object in a proxy, through which private fields cannot be reached.
  get [Symbol.toStringTag](): string {
    return 'InferenceSession';
  }

  get placement(): api.InferenceSession.Placement {
    return { ...this.#alive.description.placement, steps: this.#alive.steps() };
  }

  get statistics(): api.InferenceSession.Statistics {
    return this.#alive.statistics();
  }

  async run(
    feeds: unknown,
    second?: object,
    third?: RunOptions,
  ): Promise<Record<string, api.Tensor>> {
    const engine = this.#alive;
    const [fetches, options] = this.#fetchesAndOptions(second, third);
    const signal = options.terminate ? AbortSignal.abort() : options.signal;
    throwIfAborted(signal);
    const frameBudget = checkedBudget(options.frameBudget ?? this.#frameBudget);
    const adapterChanges = this.#adapters.take(options.activeAdapters);
    const targets = [...fetches].map(
      ([name, given]) => given && about(`output '${name}'`, () => tensorOf(given)),
    );
    const outputs = [...fetches.keys()].map((name, i) => {
      const target = targets[i];
      const onDevice = target
        ? target.location !== 'cpu' && engine.accelerator?.reaches(target)
        : this.#onDevice.has(name);
      return { name, onDevice: Boolean(onDevice) };
    });
    const reportsToEnv = engine.description.placement.backend === 'webgpu' && wantsGpuProfile();
    const profile = reportsToEnv || Boolean(this.#profile);

    const running = this.#runs.reserve(async () => {
      const inputs = feedsOf(feeds, engine.accelerator);
      return engine.run({
        feeds: Array.isArray(inputs) ? inputs : await inputs,
        outputs,
        profile,
        waits: options.wait !== false || targets.some(Boolean) || Boolean(frameBudget),
        frameBudget,
        targets,
        signal,
        ...adapterChanges(),
      });
    });
    const result = await abortable(running, signal, disposeOutputs);
    try {
      for (const kernel of result.kernels) this.#profile?.push(kernel);
      if (reportsToEnv) this.#gpuClockNs = reportKernels(result.kernels, this.#gpuClockNs);
      return await this.#deliver(fetches, targets, result, engine.accelerator);
    } catch (error) {
      disposeOutputs(result);
      throw error;
    }
  }

  release(): Promise<void> {
    const engine = this.#engine;
    this.#engine = undefined;
    return (this.#released ??= this.#runs.add(() => engine?.release()));
  }

  startProfiling(): void {
    this.#profile ??= [];
  }

  endProfiling(): api.InferenceSession.KernelTime[] {
    const kernels = this.#profile ?? [];
    this.#profile = undefined;
    return kernels;
  }

  get #alive(): Engine {
    return this.#engine ?? fail('invalid_argument', 'the session has been released');
  }

  /** A second argument that is neither a list nor names an output holds the options. */
  #fetchesAndOptions(
    second: object | undefined,
    third: RunOptions | undefined,
  ): [Fetches, RunOptions] {
    if (Array.isArray(second)) {
      if (second.length === 0) fail('invalid_argument', 'fetches should name at least one output');
      return [new Map(second.map((name) => [String(name), null])), third ?? {}];
    }
    const entries = Object.entries(second ?? {}) as [string, api.Tensor | null][];
    const isFetch = ([name, value]: (typeof entries)[number]): boolean =>
      value === null ? this.outputNames.includes(name) : Array.isArray(value?.dims);
    if (entries.some(isFetch)) return [new Map(entries), third ?? {}];
    return [new Map(this.outputNames.map((name) => [name, null])), third ?? second ?? {}];
  }

  async #deliver(
    fetches: Fetches,
    targets: (Tensor | null)[],
    { outputs, inPlace }: RunResult,
    accelerator: TensorHolder | undefined,
  ): Promise<Record<string, api.Tensor>> {
    const names = [...fetches.keys()];
    for (const [i, target] of targets.entries()) {
      if (!target || inPlace?.includes(names[i])) continue;
      await about(`output '${names[i]}'`, () => fill(target, outputs[i], accelerator));
      outputs[i].dispose();
    }
    return Object.fromEntries(names.map((name, i) => [name, fetches.get(name) ?? outputs[i]]));
  }
}

function modelAndOptions(first: api.FileType, rest: unknown[]): [api.FileType, Options] {
  const isRange = isBuffer(first) && typeof rest[0] === 'number';
  const options = rest[isRange ? (typeof rest[1] === 'object' ? 1 : 2) : 0] ?? {};
  if (typeof options !== 'object') fail('invalid_argument', 'the options should be an object');
  if (!isRange) return [first, options];
  const length = typeof rest[1] === 'number' ? rest[1] : undefined;
  return [about('the byte range', () => new Uint8Array(first, rest[0] as number, length)), options];
}

/** Starts an engine and hands it to `wrap`. If that fails, the engine is released. */
export async function openSession<Session>(
  urls: ModuleUrls,
  model: api.FileType,
  options: Options,
  wrap: (engine: Engine) => Session,
  training?: Training<api.FileType>,
): Promise<Session> {
  const { signal, onProgress } = options;
  throwIfAborted(signal);
  const settings = attempt('invalid_argument', 'cannot read the arguments', () =>
    settingsOf(model, options, env, webnnUrls(urls, env.wasm), callersDevice()),
  );
  if (training) {
    const files = Object.entries(training.files).map(
      ([key, file]) => [key, modelFileOf(file, `the ${key}`)] as const,
    );
    settings.training = { ...training, files: Object.fromEntries(files) };
  }
  offerWorkerFile(urls, env.wasm);
  const Kind = env.wasm.proxy && platform.hasWorkers ? ProxyEngine : LocalEngine;
  const hooks = { signal, onProgress: onProgress && weakly(onProgress) };
  const creating: Promise<Engine> =
    (urls.name !== 'sanderling-cpu' && native?.open(settings, options, hooks)) ||
    Kind.create(loadModule(urls, env.wasm), settings, hooks);
  const engine = handleOf(await abortable(creating, signal, (late) => late.release()), onProgress);
  try {
    return wrap(engine);
  } catch (error) {
    await engine.release();
    throw error;
  }
}

export function sessionFactory(urls: ModuleUrls): api.InferenceSessionFactory {
  const create = async (first: api.FileType, ...rest: unknown[]): Promise<api.InferenceSession> => {
    const [model, options] = modelAndOptions(first, rest);
    return openSession(urls, model, options, (engine) => new InferenceSession(engine, options));
  };
  // `instanceof InferenceSession` holds for the sessions of every entry point.
  return {
    create,
    checkDevice: () => checkDevice(urls),
    [Symbol.hasInstance]: (value: unknown) => value instanceof InferenceSession,
  } as api.InferenceSessionFactory;
}
