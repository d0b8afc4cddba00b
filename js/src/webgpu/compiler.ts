// Compiles a device's pipelines in the background. What a browser has been given cannot be taken
// back, so it is given a few at a time.
import { platform } from '#platform';
import type { Queue } from '../queue.js';
import { ErrorScopes } from './errors.js';
import { COMPUTE_STAGE } from './flags.js';
import { MATRIX_DIRECTIVES } from './matrices.js';

const BINDING_TYPES = { r: 'read-only-storage', w: 'storage', u: 'uniform' } as const;

export interface Shader {
  code: string;
  /** A letter for each. */
  bindings: string;
}

export interface Compiled {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

/** As Pipeline in src/providers/webgpu/gpu.h. Sessions share them. */
export interface Pipeline extends Shader {
  isReady?: boolean;
  isStarted?: boolean;
  compiled?: Compiled;
  failure?: Error;
}

export class Compiler {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  /** What each client wants, in the order in which it is to be compiled. */
  private readonly foreseen = new Map<object, Pipeline[]>();
  private readonly awaited = new Map<object, { pipelines: Pipeline[]; end: () => void }>();
  private running = 0;

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  add(client: object, pipelines: Pipeline[]): void {
    this.foreseen.set(client, [...(this.foreseen.get(client) ?? []), ...pipelines]);
    this.advance();
  }

  /** Puts these first, and resolves when they are ready or the client leaves. */
  wait(client: object, pipelines: Pipeline[]): Promise<void> {
    return new Promise((end) => {
      this.awaited.set(client, { pipelines, end });
      this.advance();
    });
  }

  /** Ends its wait. */
  interrupt(client: object): void {
    this.awaited.get(client)?.end();
    this.awaited.delete(client);
  }

  /** Starts nothing more for it, unless it comes to wait for that. */
  forget(client: object): void {
    this.foreseen.delete(client);
  }

  private advance(): void {
    for (const [client, { pipelines }] of this.awaited) {
      if (pipelines.every(({ isReady }) => isReady)) this.interrupt(client);
      else this.startSome(pipelines);
    }
    for (const [client, pipelines] of this.foreseen) {
      this.startSome(pipelines);
      if (pipelines.every(({ isStarted }) => isStarted)) this.forget(client);
    }
  }

  private startSome(pipelines: Pipeline[]): void {
    for (const pipeline of pipelines) {
      // More than can run, as it may be a while before this thread hears that one is done.
      if (this.running >= 2 * platform.cores) return;
      if (!pipeline.isStarted) this.background.include(this.compile(pipeline));
    }
  }

  private async compile(pipeline: Pipeline): Promise<void> {
    pipeline.isStarted = true;
    pipeline.failure = undefined;
    ++this.running;
    const errors = new ErrorScopes(this.device, this.background);
    try {
      pipeline.compiled = await errors.settle(errors.watch(() => this.create(pipeline)));
    } catch (error) {
      pipeline.failure = error as Error;
    }
    pipeline.isReady = true;
    --this.running;
    this.advance();
  }

  private async create({ code, bindings }: Shader): Promise<Compiled> {
    const { device } = this;
    const layout = device.createBindGroupLayout({
      entries: Array.from(bindings, (access, binding) => ({
        binding,
        visibility: COMPUTE_STAGE,
        buffer: { type: BINDING_TYPES[access as keyof typeof BINDING_TYPES] },
      })),
    });
    let directives = code.includes('@builtin(subgroup_size)') ? 'enable subgroups;\n' : '';
    if (code.includes('subgroup_matrix_')) directives = MATRIX_DIRECTIVES;
    const pipeline = await device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
      compute: {
        module: device.createShaderModule({ code: directives + code }),
        entryPoint: 'main',
      },
    });
    return { pipeline, layout };
  }
}
