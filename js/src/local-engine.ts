// A session in this thread's runtime.
import { platform } from '#platform';
import type { InferenceSession } from '../types/index.js';
import type { Accelerator } from './accelerator.js';
import { chooseBackend, type Choice, type Wishes } from './backends.js';
import { inOneBurst } from './bursts.js';
import { checkpointFor } from './cancellation.js';
import type { Description, Engine, Hooks, Run, RunResult } from './engine.js';
import { about, fail, SanderlingError } from './errors.js';
import { log } from './log.js';
import { ModelFiles } from './model-files.js';
import { pack, unpack } from './packing.js';
import type {
  AdapterFile,
  Address,
  Calls,
  Commands,
  LoadedModel,
  PackedTensor,
  WantedOutput,
} from './protocol.js';
import { Queue } from './queue.js';
import { Runtime } from './runtime.js';
import type { Settings } from './settings.js';
import type { Source } from './source.js';
import { Tensor } from './tensor.js';
import type { Channel, Pace } from './webgpu/channel.js';
import { sharedDevice } from './webgpu/devices.js';
import { findingsFor } from './webgpu/findings.js';
import { Landing } from './webgpu/readback.js';
import { arrayFor, Transfers } from './webgpu/transfers.js';

export class LocalEngine implements Engine {
  static count = 0;

  description!: Description;
  private readonly runtime: Runtime;
  private readonly files: ModelFiles;
  private readonly wishes: Wishes;
  private readonly adapters = new Map<number, Address>();
  private session!: Address;
  private choice?: Choice;
  /** On WebGPU. */
  private channel?: Channel;
  private queue = new Queue();
  /** While the session is being created. */
  private checkpoint?: () => Promise<void> | undefined;

  static async create(
    module: Promise<WebAssembly.Module>,
    settings: Settings,
    hooks: Hooks,
  ): Promise<LocalEngine> {
    const files = new ModelFiles(settings.model, settings.externalData, {
      storage: settings.storage,
      logLevel: settings.core.logLevel,
      onProgress: hooks.onProgress,
    });
    const stopDownloads = (): void => files.abortDownloads();
    hooks.signal?.addEventListener('abort', stopDownloads);
    // While the files are on their way. The choice of a backend will hear of a failure.
    const first = settings.backends.at(0);
    const opening =
      first?.name === 'webgpu' && !first.device
        ? sharedDevice.open(settings.gpu).catch(() => undefined)
        : undefined;
    let checking: Promise<unknown> | undefined = opening;
    let engine: LocalEngine | undefined;
    try {
      const runtime = await Runtime.acquire(await module);
      engine = new LocalEngine(runtime, files, settings);
      if (runtime.has('checkGpu')) {
        checking = opening?.then((device) => device && findingsFor(runtime, device)).catch(String);
      }
      await engine.open(settings, hooks);
      return engine;
    } catch (error) {
      if (platform.gpuMustAnswer) await checking;
      await (engine ? engine.release() : files.close());
      throw error;
    } finally {
      hooks.signal?.removeEventListener('abort', stopDownloads);
    }
  }

  private constructor(runtime: Runtime, files: ModelFiles, settings: Settings) {
    const { backends, defaultDevice, gpu, webnnUrls, core } = settings;
    this.wishes = { backends, defaultDevice, gpu, webnnUrls, core };
    this.runtime = runtime;
    this.files = files;
    ++LocalEngine.count;
  }

  get accelerator(): Accelerator | undefined {
    return this.choice?.accelerator;
  }

  run(run: Run): Promise<RunResult> {
    return this.queue.reserve(async (turn) => {
      try {
        return await this.runInTurn(run, turn);
      } catch (error) {
        // A browser tells of a buffer that it could not make only after the plan has kept it.
        const isFull = error instanceof SanderlingError && error.code === 'out_of_memory';
        if (isFull) await turn.then(() => this.start());
        if (run.signal?.aborted) this.channel?.stopCompiling();
        await this.accelerator?.drain?.();
        throw error;
      }
    });
  }

  ask<Name extends keyof Commands>(
    name: Name,
    request: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    const whole = { ...request, session: this.session } as Calls[Name][0];
    return this.queue.add(() => {
      this.setPace({});
      return this.runtime.call(name, whole);
    });
  }

  steps(): InferenceSession.Step[] {
    return this.runtime.now('sessionSteps', this.session);
  }

  statistics(): InferenceSession.Statistics {
    return this.runtime.now('sessionStatistics', this.session);
  }

  release(): Promise<void> {
    return this.queue.add(async () => {
      this.channel?.stopCompiling();
      await this.accelerator?.drain?.();
      if (this.session) this.runtime.free('deleteSession', this.session);
      this.freeAdapters(this.adapters.keys());
      this.accelerator?.leave();
      this.files.close();
      this.runtime.release();
      --LocalEngine.count;
    });
  }

  private async open(settings: Settings, hooks: Hooks): Promise<void> {
    const { runtime } = this;
    const startsOnDevice = settings.backends.at(0)?.name.startsWith('web');
    if (!startsOnDevice) runtime.threads.warm(settings.core.threads - 1);
    this.checkpoint = hooks.signal && checkpointFor(hooks.signal);
    const model = await this.load(settings, hooks);
    this.session = model.address;

    const { inputs, outputs } = model;
    this.description = { inputs, outputs, eval: model.eval, placement: await this.choose() };
    this.queue = this.accelerator?.queue ?? this.queue;

    await this.queue.add(async () => {
      this.start();
      this.setPace({ signal: hooks.signal });
      await runtime.call('prepareSession', { session: this.session, move: this.move });
    });
    this.checkpoint = undefined;
  }

  private async choose(movesFrom?: number): Promise<Description['placement']> {
    const { runtime, wishes } = this;
    this.choice = await chooseBackend(wishes, this.session, runtime, movesFrom);
    const { accelerator, passedOver } = this.choice;
    if (accelerator) return { backend: accelerator.backend, device: accelerator.name, passedOver };
    return {
      backend: 'cpu',
      // A worker's refusal may come after the session is made.
      get device() {
        const count = Math.min(wishes.core.threads, runtime.threads.mostThatWork);
        return `WebAssembly, ${count} thread${count > 1 ? 's' : ''}`;
      },
      passedOver,
    };
  }

  /** The core calls it, in the turn of a call that the device has failed. */
  private readonly move = async (firstPlace: number): Promise<void> => {
    const { accelerator: left, channel } = this;
    channel?.stopCompiling();
    await left?.drain?.();
    this.description.placement = await this.choose(firstPlace);
    this.start();
    this.setPace(channel?.pace ?? {});
    // The runs that are waiting may have inputs there.
    void this.queue.add(() => left?.leave());
  };

  private async load(settings: Settings, { onProgress }: Hooks): Promise<LoadedModel> {
    const stoppable = (source: Source): Source => ({
      size: source.size,
      read: (offset, into) =>
        this.checkpoint?.()?.then(() => source.read(offset, into)) ?? source.read(offset, into),
    });
    const { files, runtime } = this;
    const others = Object.entries(settings.training?.files ?? {}).map(
      ([key, file]) => [key, file, files.open(file)] as const,
    );
    let missing: unknown;
    const request = {
      ...settings.core,
      source: stoppable(await files.main),
      openExternal: async (name: string) => {
        const opening = files.openExternal(name);
        opening.catch((error: unknown) => (missing = error));
        return stoppable(await opening);
      },
      log,
      progress: (loaded: number, total: number) =>
        onProgress?.({ phase: 'weights', loaded, total }),
    };
    // The core would pass on only a code that it knows, and the message.
    const explain = (error: unknown): never => {
      throw missing instanceof SanderlingError && missing.url ? missing : error;
    };
    if (!settings.training) return runtime.call('loadSession', request).catch(explain);
    if (!runtime.has('loadTraining'))
      fail('provider_unavailable', 'env.wasm names a module that does not train');
    const named: Calls['loadTraining'][0]['files'] = {};
    for (const [key, file, source] of [
      ['model', settings.model, request.source] as const,
      ...others,
    ]) {
      const name = typeof file === 'string' ? file.slice(0, 200) : '';
      named[key] = { source: await source, name };
    }
    const training = settings.training.options;
    return runtime.call('loadTraining', { ...request, files: named, training }).catch(explain);
  }

  /** Starts with no plan and no weights. */
  private start(): void {
    const { choice, session } = this;
    this.channel?.stopCompiling();
    this.channel = undefined;
    if (!choice?.accelerator) return this.runtime.now('startOnCpu', session);
    choice.accelerator.start(session, choice.options);
    this.channel = choice.accelerator.channelOf?.(session);
  }

  private setPace(pace: Pace): void {
    if (this.channel) this.channel.pace = pace;
  }

  private async runInTurn(run: Run, turn: Promise<unknown>): Promise<RunResult> {
    const { runtime, session, channel } = this;
    const waits = run.waits || !channel;
    const transfers = channel && new Transfers(runtime, session, channel);
    const releases = run.feeds.map(([, tensor]) => tensor.remote?.hold?.());
    let hasFailed = true;
    try {
      const result = await inOneBurst(() => this.call(run, turn, waits, transfers));
      const tensors = await this.unpackOutputs(run, result, waits);
      hasFailed = false;
      return { outputs: tensors, kernels: result.kernels, inPlace: result.inPlace };
    } finally {
      for (const release of releases) release?.();
      transfers?.end(hasFailed);
    }
  }

  /** Takes the inputs before it returns. */
  private call(
    run: Run,
    turn: Promise<unknown>,
    waits: boolean,
    transfers?: Transfers,
  ): Promise<Calls['runSession'][1]> {
    const { runtime } = this;
    const { frameBudget, signal } = run;
    const borrowed: Address[] = [];
    this.freeAdapters(run.goneAdapters ?? []);
    try {
      return runtime.call(run.evaluates ? 'runEval' : 'runSession', {
        session: this.session,
        move: this.move,
        mayRepeat: !run.targets?.some((target) => target?.remote),
        adapters: run.adapters?.map((file) => this.adapterOf(file)),
        inputs: run.feeds.map(([name, tensor]) => ({
          name,
          tensor: about(`input '${name}'`, () => {
            const packed = this.packInput(tensor, borrowed);
            return transfers?.upload(name, packed) ?? packed;
          }),
        })),
        outputs: run.outputs.map((output, i) => this.withInputUnder(output, run, run.targets?.[i])),
        turn: turn.then(() => {
          this.setPace({ frameBudget, signal });
          // A profile is of the kernels that will stay, and not of those that stand in for them.
          if (run.profile && this.channel) return this.channel.catchUp();
          return runtime.threads.needEventLoop ? platform.nextTask() : undefined;
        }),
        profile: run.profile,
        waits,
        checkpoint: signal && checkpointFor(signal),
        arrayFor: transfers && ((...output) => arrayFor(run, ...output)),
      });
    } finally {
      for (const address of borrowed) runtime.free('deleteTensor', address);
    }
  }

  /** A cache that is given as both a feed and a fetch can be updated where it lies. */
  private withInputUnder(output: WantedOutput, run: Run, target?: Tensor | null): WantedOutput {
    const remote = output.onDevice && this.channel && target?.remote;
    const feed = remote && run.feeds.find(([, tensor]) => tensor.remote === remote);
    if (!feed || String(feed[1].dims) !== String(target.dims)) return output;
    return {
      ...output,
      over: { input: feed[0], isBorrowed: remote.output?.owner !== this.accelerator },
    };
  }

  private adapterOf(file: AdapterFile): Address {
    const address = this.adapters.get(file.id) ?? this.runtime.now('loadAdapter', file);
    this.adapters.set(file.id, address);
    return address;
  }

  private freeAdapters(ids: Iterable<number>): void {
    for (const id of ids) {
      const address = this.adapters.get(id);
      if (address) this.runtime.free('deleteAdapter', address);
      this.adapters.delete(id);
    }
  }

  private packInput(tensor: Tensor, borrowed: Address[]): PackedTensor {
    const { accelerator } = this;
    return tensor.location === accelerator?.location
      ? accelerator.pack(tensor, borrowed)
      : pack(tensor);
  }

  /** If one cannot be given, none is left holding the device's memory. */
  private async unpackOutputs(
    run: Run,
    { outputs: packed, inPlace }: Calls['runSession'][1],
    waited: boolean,
  ): Promise<Tensor[]> {
    const { accelerator } = this;
    const tensors: Tensor[] = [];
    try {
      const hasCallersBuffer = run.feeds.some(([, { remote }]) => remote && !remote.output);
      if (!waited) await this.channel?.settle(hasCallersBuffer);
      for (const [i, output] of packed.entries()) {
        const tensor = about(`output '${run.outputs[i].name}'`, () => {
          if (inPlace.includes(run.outputs[i].name)) return new Tensor('uint8', []);
          if (!output) fail('unsupported', 'JavaScript has no sequences and no empty optionals');
          if (output.data instanceof Landing) output.data = output.data.bytes;
          return accelerator && output.address ? accelerator.tensorOf(output) : unpack(output);
        });
        tensors.push(await tensor);
      }
      return tensors;
    } catch (error) {
      for (const tensor of tensors) tensor.dispose();
      for (const output of packed.slice(tensors.length)) {
        if (output?.address) this.runtime.free('deleteTensor', output.address);
      }
      throw error;
    }
  }
}
