// A session in this thread's runtime.
import { platform } from '#platform';
import type { InferenceSession } from '../types/index.js';
import { chooseBackend, type Choice } from './backends.js';
import type { Description, Engine, Hooks, Run, RunResult } from './engine.js';
import { about, fail, SanderlingError } from './errors.js';
import { log } from './log.js';
import { pack, unpack } from './packing.js';
import type { Address, LoadedModel, PackedTensor } from './protocol.js';
import { Runtime } from './runtime.js';
import type { Settings } from './settings.js';
import { ModelFiles, type Source } from './sources.js';
import type { Tensor } from './tensor.js';
import { checkpointFor, Queue } from './waiting.js';
import { addressOf, GpuContext } from './webgpu/context.js';
import { nameOf } from './webgpu/devices.js';

export class LocalEngine implements Engine {
  static count = 0;

  description!: Description;
  private readonly runtime: Runtime;
  private readonly files: ModelFiles;
  private session!: Address;
  private choice!: Choice;
  private gpu?: GpuContext;
  private queue = new Queue();
  /** While the session is being created. */
  private checkpoint?: () => Promise<void> | undefined;

  static async create(
    module: Promise<WebAssembly.Module>,
    settings: Settings,
    hooks: Hooks,
  ): Promise<LocalEngine> {
    const files = new ModelFiles(settings.model, settings.externalData, hooks.onProgress);
    const stopDownloads = (): void => files.abortDownloads();
    hooks.signal?.addEventListener('abort', stopDownloads);
    let engine: LocalEngine | undefined;
    try {
      engine = new LocalEngine(await Runtime.acquire(await module), files);
      await engine.open(settings, hooks);
      return engine;
    } catch (error) {
      await (engine ? engine.release() : files.close());
      throw error;
    } finally {
      hooks.signal?.removeEventListener('abort', stopDownloads);
    }
  }

  private constructor(runtime: Runtime, files: ModelFiles) {
    this.runtime = runtime;
    this.files = files;
    ++LocalEngine.count;
  }

  get device(): GPUDevice | undefined {
    return this.gpu?.bridge.device;
  }

  run(run: Run): Promise<RunResult> {
    return this.queue.reserve(async (turn) => {
      try {
        return await this.runInTurn(run, turn);
      } catch (error) {
        // A browser tells of a buffer that it could not make only after the plan has kept it.
        const isFull = error instanceof SanderlingError && error.code === 'out_of_memory';
        if (isFull) await turn.then(() => this.start());
        throw error;
      }
    });
  }

  steps(): InferenceSession.Step[] {
    return this.runtime.now('sessionSteps', this.session);
  }

  statistics(): InferenceSession.Statistics {
    return this.runtime.now('sessionStatistics', this.session);
  }

  release(): Promise<void> {
    return this.queue.add(() => {
      if (this.session) this.runtime.free('deleteSession', this.session);
      this.gpu?.leave();
      this.files.close();
      this.runtime.release();
      --LocalEngine.count;
    });
  }

  private async open(settings: Settings, hooks: Hooks): Promise<void> {
    const { runtime } = this;
    const startsOnGpu = settings.named && settings.backends[0].name === 'webgpu';
    if (!startsOnGpu) runtime.threads.warm(settings.core.threads - 1);
    this.checkpoint = hooks.signal && checkpointFor(hooks.signal);
    const model = await this.load(settings, hooks);
    this.session = model.address;

    this.choice = await chooseBackend(settings, model, runtime);
    const { device, passedOver } = this.choice;
    if (device) {
      this.gpu = GpuContext.join(runtime, device);
      this.queue = this.gpu.queue;
    }
    const { threads } = settings.core;
    const placement: Description['placement'] = device
      ? { backend: 'webgpu', device: nameOf(device.adapterInfo), passedOver }
      : {
          backend: 'cpu',
          device: `WebAssembly, ${threads} thread${threads > 1 ? 's' : ''}`,
          passedOver,
        };
    this.description = { inputs: model.inputs, outputs: model.outputs, placement };

    await this.queue.add(async () => {
      this.start();
      await runtime.call('prepareSession', this.session);
      await this.gpu?.bridge.finish([], []);
    });
    this.checkpoint = undefined;
  }

  private async load(settings: Settings, { onProgress }: Hooks): Promise<LoadedModel> {
    const stoppable = (source: Source): Source => ({
      size: source.size,
      read: (offset, count) =>
        this.checkpoint?.()?.then(() => source.read(offset, count)) ?? source.read(offset, count),
    });
    return this.runtime.call('loadSession', {
      ...settings.core,
      source: stoppable(await this.files.main),
      openExternal: async (name) => stoppable(await this.files.openExternal(name)),
      log,
      progress: (loaded, total) => onProgress?.({ phase: 'weights', loaded, total }),
    });
  }

  /** Starts with no plan and no weights. */
  private start(): void {
    const { gpu, session } = this;
    if (!gpu) return this.runtime.now('startOnCpu', session);
    const name = this.description.placement.device;
    const { options } = this.choice.backend;
    return this.runtime.now('startOnGpu', { session, gpu: gpu.address, name, options });
  }

  private async runInTurn(run: Run, turn: Promise<unknown>): Promise<RunResult> {
    const { runtime } = this;
    const borrowed: Address[] = [];
    let running;
    try {
      running = runtime.call('runSession', {
        session: this.session,
        inputs: run.feeds.map(([name, tensor]) => ({
          name,
          tensor: about(`input '${name}'`, () => this.packInput(tensor, borrowed)),
        })),
        outputs: run.outputs,
        turn: runtime.threads.needEventLoop ? turn.then(() => platform.nextTask()) : turn,
        profile: run.profile,
        checkpoint: run.signal && checkpointFor(run.signal),
      });
    } finally {
      for (const address of borrowed) runtime.free('deleteTensor', address);
    }
    const { outputs, kernels } = await running;
    return { outputs: this.unpackOutputs(run, outputs), kernels };
  }

  private packInput(tensor: Tensor, borrowed: Address[]): PackedTensor {
    const { gpu } = this;
    if (!gpu || tensor.location !== 'gpu-buffer') return pack(tensor);
    const { type, dims } = tensor;
    const output = tensor.remote?.output;
    if (output?.context === gpu) return { type, dims, address: addressOf(output) };
    const buffer = tensor.gpuBuffer;
    const address = this.runtime.now('borrowBuffer', { gpu: gpu.address, buffer, type, dims });
    borrowed.push(address);
    return { type, dims, address };
  }

  /** If one cannot be given, none is left holding the GPU's memory. */
  private unpackOutputs(run: Run, packed: (PackedTensor | undefined)[]): Tensor[] {
    const tensors: Tensor[] = [];
    try {
      packed.forEach((output, i) => {
        const tensor = about(`output '${run.outputs[i].name}'`, () => {
          if (!output) fail('unsupported', 'JavaScript has no sequences and no empty optionals');
          return this.gpu && output.address ? this.gpu.tensorOf(output) : unpack(output);
        });
        tensors.push(tensor);
      });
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
