// The Channel of src/providers/webgpu/gpu.h: one session's calls to a device, and their errors.
import { fail } from '../errors.js';
import type { Queue } from '../queue.js';
import { ErrorScopes } from './errors.js';
import * as flags from './flags.js';
import { wholeWords } from './flags.js';
import { MATRIX_DIRECTIVES } from './matrices.js';
import { LARGEST_STAGING, type Spares } from './spares.js';
import type { Uploads } from './uploads.js';

/** What the channels of one device share. */
interface Gpu {
  device: GPUDevice;
  background: Queue;
  uploads: Uploads;
  spares: Spares;
  allocate(size: number, usage: number): GPUBuffer;
  destroyBuffer(buffer: GPUBuffer): void;
}

interface Pipeline {
  pipeline: GPUComputePipeline;
  layout: GPUBindGroupLayout;
}

interface BindGroup {
  pipeline: GPUComputePipeline;
  group: GPUBindGroup;
}

interface Command {
  group: BindGroup;
  x: number;
  y: number;
}

export interface Read {
  from: GPUBuffer;
  to: Uint8Array;
}

const BINDING_TYPES = { r: 'read-only-storage', w: 'storage', u: 'uniform' } as const;
/** A query set holds 4096 timestamps. */
const TIMED_AT_ONCE = 2048;

export class Channel {
  private readonly gpu: Gpu;
  private readonly device: GPUDevice;
  private readonly errors: ErrorScopes;
  /** The latest commands that `finish` was given. */
  private last: { key: unknown[]; again?: GPUCommandBuffer } = { key: [] };

  constructor(gpu: Gpu) {
    this.gpu = gpu;
    this.device = gpu.device;
    this.errors = new ErrorScopes(gpu.device, gpu.background);
  }

  createBuffer(size: number, uniform: boolean): GPUBuffer {
    return this.allocate(
      size,
      flags.COPY_DST | (uniform ? flags.UNIFORM : flags.STORAGE | flags.COPY_SRC),
    );
  }

  /** All compile side by side, off the page's thread. */
  createPipelines(sources: { code: string; bindings: string }[]): Promise<Pipeline[]> {
    const pipelines = this.errors.watch(() =>
      sources.map(({ code, bindings }) => this.createPipeline(code, bindings)),
    );
    const settled = this.errors.settle(Promise.all(pipelines));
    // The core waits for them later, unless something else fails first.
    this.gpu.background.include(Promise.allSettled([settled, ...pipelines]));
    return settled;
  }

  createBindGroup({ pipeline, layout }: Pipeline, ranges: GPUBufferBinding[]): BindGroup {
    const entries = ranges.map((resource, binding) => ({ binding, resource }));
    return {
      pipeline,
      group: this.errors.watch(() => this.device.createBindGroup({ layout, entries })),
    };
  }

  /** The bytes are in the core's heap, where a few more can be read. */
  write(to: GPUBuffer, bytes: Uint8Array): void {
    const words = new Uint8Array(bytes.buffer, bytes.byteOffset, wholeWords(bytes.length));
    this.errors.watch(() => this.gpu.uploads.write(to, words));
  }

  copyRows(from: GPUBuffer, to: GPUBuffer, rows: number, bytes: number, pitch: number): void {
    if (!(from.usage & flags.COPY_SRC)) {
      fail('invalid_argument', 'its buffer has to be copied, and lacks the usage COPY_SRC');
    }
    this.send((encoder) => {
      for (let row = 0; row < rows; ++row) {
        encoder.copyBufferToBuffer(from, row * pitch, to, row * bytes, wholeWords(bytes));
      }
    });
  }

  submit(commands: Command[]): void {
    this.send((encoder) => addPass(encoder, commands));
  }

  /** Submits the commands, waits for all work, and reads the start of each buffer. */
  async finish(commands: Command[], reads: Read[]): Promise<void> {
    const batches = inBatches(reads).map((batch) => ({
      ...batch,
      staging: this.stagingFor(batch.bytes),
    }));
    const encode = (): GPUCommandBuffer =>
      this.encode((encoder) => {
        if (commands.length > 0) addPass(encoder, commands);
        for (const { staging, parts } of batches) {
          // With nothing to read, this still makes the mapping wait for the work.
          if (parts.length === 0) encoder.clearBuffer(staging, 0, 4);
          for (const { from, to, offset } of parts) {
            encoder.copyBufferToBuffer(from, 0, staging, offset, wholeWords(to.length));
          }
        }
      });
    const key = keyOf(commands, batches);
    const { key: lastKey, again } = this.last;
    const repeats = key.length === lastKey.length && key.every((part, i) => part === lastKey[i]);
    try {
      const mapped = this.errors.watch(() => {
        this.device.queue.submit([(repeats && again) || encode()]);
        const mappings = batches.map(({ staging, bytes }) =>
          staging.mapAsync(flags.READ_MODE, 0, bytes),
        );
        // What has come twice will likely come again, so it is encoded while the GPU works.
        if (commands.length > 0) this.last = { key, again: repeats ? encode() : undefined };
        return mappings;
      });
      await this.errors.settle(Promise.all(mapped));
    } catch (error) {
      for (const { staging } of batches) this.gpu.destroyBuffer(staging);
      throw error;
    }
    for (const { staging, bytes, parts } of batches) {
      const contents = staging.getMappedRange(0, bytes);
      for (const { to, offset } of parts) to.set(new Uint8Array(contents, offset, to.length));
      staging.unmap();
      this.gpu.spares.put(staging);
    }
  }

  /** Throws what the device has refused so far. It does not wait for the work. */
  settle(): Promise<void> {
    return this.errors.settle(Promise.resolve());
  }

  /** Gives each command a pass of its own, between two timestamps. */
  async time(commands: Command[]): Promise<{ startUs: number; endUs: number }[]> {
    const ticks = new BigInt64Array(2 * commands.length);
    for (let first = 0; first < commands.length; first += TIMED_AT_ONCE) {
      const batch = commands.slice(first, first + TIMED_AT_ONCE);
      const count = 2 * batch.length;
      const querySet = this.device.createQuerySet({ type: 'timestamp', count });
      const resolved = this.allocate(8 * count, flags.QUERY_RESOLVE | flags.COPY_SRC);
      this.send((encoder) => {
        batch.forEach((command, i) => {
          const places = { beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
          addPass(encoder, [command], { timestampWrites: { querySet, ...places } });
        });
        encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
      });
      const to = new Uint8Array(ticks.buffer, 16 * first, 8 * count);
      await this.finish([], [{ from: resolved, to }]).finally(() => {
        querySet.destroy();
        this.gpu.destroyBuffer(resolved);
      });
    }
    const sinceStart = (i: number): number => Number(ticks[i] - ticks[0]) / 1000;
    return commands.map((_, i) => ({ startUs: sinceStart(2 * i), endUs: sinceStart(2 * i + 1) }));
  }

  private allocate(size: number, usage: number): GPUBuffer {
    return this.errors.watch(() => this.gpu.allocate(size, usage));
  }

  private stagingFor(bytes: number): GPUBuffer {
    const room = Math.max(bytes, Math.min(2 ** Math.ceil(Math.log2(bytes)), LARGEST_STAGING));
    return this.gpu.spares.take(bytes) ?? this.allocate(room, flags.MAP_READ | flags.COPY_DST);
  }

  private encode(add: (encoder: GPUCommandEncoder) => void): GPUCommandBuffer {
    const encoder = this.device.createCommandEncoder();
    add(encoder);
    return encoder.finish();
  }

  private send(add: (encoder: GPUCommandEncoder) => void): void {
    this.errors.watch(() => this.device.queue.submit([this.encode(add)]));
  }

  private async createPipeline(code: string, bindings: string): Promise<Pipeline> {
    const { device } = this;
    const layout = device.createBindGroupLayout({
      entries: Array.from(bindings, (access, binding) => ({
        binding,
        visibility: flags.COMPUTE_STAGE,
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

function addPass(
  encoder: GPUCommandEncoder,
  commands: Command[],
  options?: GPUComputePassDescriptor,
): void {
  const pass = encoder.beginComputePass(options);
  for (const { group, x, y } of commands) {
    pass.setPipeline(group.pipeline);
    pass.setBindGroup(0, group.group);
    pass.dispatchWorkgroups(x, y);
  }
  pass.end();
}

/** The reads that share one staging buffer. */
interface Batch {
  bytes: number;
  parts: (Read & { offset: number })[];
}

/** Equal keys give equal command buffers. */
function keyOf(commands: Command[], batches: (Batch & { staging: GPUBuffer })[]): unknown[] {
  const key: unknown[] = [];
  for (const { group, x, y } of commands) key.push(group, x, y);
  for (const { staging, parts } of batches) {
    key.push(staging);
    for (const { from, to } of parts) key.push(from, to.length);
  }
  return key;
}

/** At least one batch. Each read starts on 8 bytes, from where it is copied fastest. */
function inBatches(reads: Read[]): Batch[] {
  const batches: Batch[] = [];
  for (const read of reads.filter(({ to }) => to.length > 0)) {
    const bytes = 8 * Math.ceil(read.to.length / 8);
    let batch = batches.at(-1);
    if (!batch || batch.bytes + bytes > LARGEST_STAGING)
      batches.push((batch = { bytes: 0, parts: [] }));
    batch.parts.push({ ...read, offset: batch.bytes });
    batch.bytes += bytes;
  }
  return batches.length > 0 ? batches : [{ bytes: 8, parts: [] }];
}
