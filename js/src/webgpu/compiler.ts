// Compiles a device's pipelines in the background. What a browser has been given cannot be taken
// back, so it is given a few at a time.
import { platform } from '#platform';
import type { Queue } from '../queue.js';
import { ErrorScopes } from './errors.js';
import { COMPUTE_STAGE } from './flags.js';
import { MATRIX_DIRECTIVES } from './matrices.js';

const BINDING_TYPES = { r: 'read-only-storage', w: 'storage', u: 'uniform' } as const;

/** The device counts as quiet after this long without work. */
const QUIET_MS = 100;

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
  compiled?: Compiled;
  /** Whether it has been compiled, or has failed. Whoever asks is making do without it. */
  poll(): boolean;
}

interface Job extends Pipeline {
  ended?: Promise<Error | undefined>;
  end?: (failure?: Error) => void;
  isStarted?: boolean;
  hasEnded?: boolean;
}

function endOf(job: Job): Promise<Error | undefined> {
  return (job.ended ??= new Promise((end) => (job.end = end)));
}

/** Pipelines in the order in which they are to start, each with the session that wants it. */
type Line = Map<Job, object>;

export class Compiler {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  private readonly urgent: Line = new Map();
  private readonly missed: Line = new Map();
  private readonly foreseen: Line = new Map();
  private readonly waiting = new Map<object, Job[]>();
  /** With whether each is urgent. */
  private readonly running = new Map<Job, boolean>();
  private lastUrgent = 0;
  private lastWork = 0;
  private timer?: ReturnType<typeof setTimeout>;

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  create(client: object, shaders: Shader[]): Pipeline[] {
    this.advanceLater();
    return shaders.map((shader) => {
      const job: Job = { ...shader, poll: () => this.poll(job) };
      this.foreseen.set(job, client);
      return job;
    });
  }

  hurry(client: object, jobs: Job[]): void {
    for (const job of jobs) if (!job.isStarted) this.urgent.set(job, client);
    this.advance();
  }

  async wait(client: object, jobs: Job[]): Promise<void> {
    const ends = jobs.map((job) => endOf(job));
    this.waiting.set(client, jobs);
    this.hurry(client, jobs);
    const failures = await Promise.all(ends);
    if (this.waiting.get(client) === jobs) this.waiting.delete(client);
    const failure = failures.find(Boolean);
    if (!failure) return;
    // Whoever needs one next tries again.
    for (const job of jobs.filter(({ compiled }) => !compiled)) {
      job.ended = job.isStarted = job.hasEnded = undefined;
    }
    throw failure;
  }

  /** Waits for all that it has asked for so far. */
  catchUp(client: object): Promise<void> {
    const own = [...this.foreseen].filter(([, owner]) => owner === client).map(([job]) => job);
    return this.wait(client, [...this.running.keys(), ...this.missed.keys(), ...own]);
  }

  /** Starts nothing more for it, unless it asks again. */
  forget(client: object): void {
    this.waiting.delete(client);
    for (const line of [this.urgent, this.missed, this.foreseen]) {
      for (const [job, owner] of line) if (owner === client || owner === this) line.delete(job);
    }
    // Others may be waiting for the same ones.
    for (const [other, jobs] of this.waiting) this.hurry(other, jobs);
  }

  noteWork(): void {
    this.lastWork = performance.now();
  }

  private poll(job: Job): boolean {
    if (!job.isStarted) {
      this.missed.set(job, this.foreseen.get(job) ?? this);
      this.advanceLater();
    }
    return Boolean(job.hasEnded);
  }

  /** By then the run that is being prepared has said what it cannot do without. */
  private advanceLater(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.advance();
    }, QUIET_MS);
    // A script in Node that has its result need not stay for better kernels.
    (this.timer as { unref?: () => void }).unref?.();
  }

  private advance(): void {
    const { cores } = platform;
    // More than can run, as it may be a while before this thread hears that one is done.
    this.start(this.urgent, 2 * cores);
    if (this.missed.size + this.foreseen.size === 0) return;
    // The browser parses each on the thread that also takes the runs, which then have to wait.
    const [few, now] = [Math.max(cores / 4, 2), performance.now()];
    const isUrgent = this.urgent.size > 0 || [...this.running.values()].includes(true);
    if (!isUrgent && now - this.lastUrgent >= QUIET_MS) {
      this.start(this.missed, few);
      if (now - this.lastWork >= QUIET_MS) this.start(this.foreseen, few);
    }
    this.advanceLater();
  }

  private start(line: Line, atOnce: number): void {
    for (const job of line.keys()) {
      if (!job.isStarted && this.running.size >= atOnce) return;
      line.delete(job);
      if (job.isStarted) continue;
      this.running.set(job, line === this.urgent);
      this.background.include(this.compile(job));
    }
  }

  private async compile(job: Job): Promise<void> {
    job.isStarted = true;
    void endOf(job);
    const errors = new ErrorScopes(this.device, this.background);
    try {
      job.compiled = await errors.settle(errors.watch(() => this.build(job)));
      job.end?.();
    } catch (error) {
      job.end?.(error as Error);
    }
    job.hasEnded = true;
    if (this.running.get(job)) this.lastUrgent = performance.now();
    this.running.delete(job);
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
