// Compiles a device's pipelines in the background. What a browser has been given cannot be taken
// back, so it is given a few at a time.
import { platform } from '#platform';
import type { Queue } from '../queue.js';
import { ErrorScopes } from './errors.js';
import { COMPUTE_STAGE } from './flags.js';
import { X } from './knobs.js';
import { MATRIX_DIRECTIVES } from './matrices.js';

const BINDING_TYPES = { r: 'read-only-storage', w: 'storage', u: 'uniform' } as const;

const GRACE_MS = 100;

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
  /** Whether it is ready. One that was left behind by another session gets in line again. */
  poll(): boolean;
}

export class Compiler {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  /** What each client wants, in the order in which it is to be compiled. */
  private readonly foreseen = new Map<object, Pipeline[]>();
  private readonly needed = new Map<object, { pipelines: Pipeline[]; end?: () => void }>();
  private running = 0;

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  create(client: object, shaders: Shader[]): Pipeline[] {
    const pipelines = shaders.map((shader) => {
      const pipeline: Pipeline = { ...shader, poll: () => this.poll(pipeline) };
      return pipeline;
    });
    this.add(client, pipelines);
    return pipelines;
  }

  private poll(pipeline: Pipeline): boolean {
    const isInLine = (): boolean => [...this.foreseen.values()].some((line) => line.includes(pipeline));
    if (!pipeline.isStarted && !isInLine()) this.add(this, [pipeline]);
    return Boolean(pipeline.isReady);
  }

  private add(client: object, pipelines: Pipeline[]): void {
    this.foreseen.set(client, [...(this.foreseen.get(client) ?? []), ...pipelines]);
    // By then it has had the time to say which are needed first.
    setTimeout(() => this.advance(), GRACE_MS);
  }

  /** Puts these first. Calls `end` when they are ready, or the client is interrupted. */
  hurry(client: object, pipelines: Pipeline[], end?: () => void): void {
    this.needed.set(client, { pipelines, end });
    this.advance();
  }

  interrupt(client: object): void {
    this.needed.get(client)?.end?.();
    this.needed.delete(client);
  }

  /** Starts nothing more for it, unless it asks again. */
  forget(client: object): void {
    this.interrupt(client);
    this.foreseen.delete(client);
  }

  private advance(): void {
    const { cores } = platform;
    for (const [client, { pipelines }] of this.needed) {
      if (pipelines.every(({ isReady }) => isReady)) this.interrupt(client);
      // More than can run, as it may be a while before this thread hears that one is done.
      else this.start(pipelines, 2 * cores);
    }
    if (this.needed.size > 0) return;
    for (const [client, pipelines] of this.foreseen) {
      // The browser parses each on the thread that also takes the runs.
      this.start(pipelines, Math.max(cores / X.share, 2));
      if (pipelines.every(({ isStarted }) => isStarted)) this.foreseen.delete(client);
    }
  }

  private start(pipelines: Pipeline[], atOnce: number): void {
    for (const pipeline of pipelines) {
      if (this.running >= atOnce) return;
      if (!pipeline.isStarted) this.background.include(this.compile(pipeline));
    }
  }

  private async compile(pipeline: Pipeline): Promise<void> {
    pipeline.isStarted = true;
    pipeline.failure = undefined;
    ++this.running;
    const errors = new ErrorScopes(this.device, this.background);
    try {
      pipeline.compiled = await errors.settle(errors.watch(() => this.build(pipeline)));
    } catch (error) {
      pipeline.failure = error as Error;
    }
    pipeline.isReady = true;
    --this.running;
    this.advance();
  }

  private async build({ code, bindings }: Shader): Promise<Compiled> {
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
