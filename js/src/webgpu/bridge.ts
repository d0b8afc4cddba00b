// The device interface of src/providers/webgpu/gpu.h, on WebGPU's JavaScript API.
import { fail } from '../errors.js';
import { Queue } from '../queue.js';
import { isSoftware, lossOf } from './devices.js';
import { ErrorScopes } from './errors.js';
import * as flags from './flags.js';
import { wholeWords } from './flags.js';
import { MATRIX_DIRECTIVES, type Matrices, matricesOf } from './matrices.js';
import { Uploads } from './uploads.js';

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
/** A larger readback gets its buffers for that one time. */
const LARGEST_STAGING = 64 << 20;

export class Bridge {
  /** In the buffers that it has made and not destroyed. */
  bytes = 0;
  readonly device: GPUDevice;
  readonly capabilities: Record<string, number | boolean | Matrices | undefined>;
  private readonly errors: ErrorScopes;
  private readonly uploads: Uploads;
  /** Compiles and mappings, which a failed or cancelled call leaves running. */
  private readonly background = new Queue();
  private readonly buffers = new Set<GPUBuffer>();
  private readonly callersBuffers = new WeakMap<GPUBuffer, number>();
  private callersCount = 0;
  private spareStaging?: GPUBuffer;
  /** The latest commands that `finish` was given. */
  private last: { key: unknown[]; again?: GPUCommandBuffer } = { key: [] };

  constructor(device: GPUDevice) {
    const { limits, features, adapterInfo } = device;
    this.device = device;
    this.errors = new ErrorScopes(device);
    this.uploads = new Uploads(device, this.background);
    this.capabilities = {
      bufferBytes: Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize),
      storageBuffers: limits.maxStorageBuffersPerShaderStage,
      workgroupBytes: limits.maxComputeWorkgroupStorageSize,
      workgroupThreads: Math.min(
        limits.maxComputeInvocationsPerWorkgroup,
        limits.maxComputeWorkgroupSizeX,
      ),
      // Our shuffles need full subgroups, and Intel's may have fewer threads than they report.
      subgroups: features.has('subgroups') && adapterInfo.vendor !== 'intel',
      matrices: matricesOf(device),
      timestamps: features.has('timestamp-query'),
      software: isSoftware(adapterInfo),
      // A browser does not say, and only this vendor's GPUs are nearly all discrete.
      discrete: adapterInfo.vendor === 'nvidia',
    };
  }

  get lost(): string | undefined {
    return lossOf(this.device);
  }

  createBuffer(size: number, uniform: boolean): GPUBuffer {
    return this.allocate(
      size,
      flags.COPY_DST | (uniform ? flags.UNIFORM : flags.STORAGE | flags.COPY_SRC),
    );
  }

  destroyBuffer(buffer: GPUBuffer): void {
    if (this.disown(buffer)) buffer.destroy();
  }

  /** Returns whether it was ours. */
  disown(buffer: GPUBuffer): boolean {
    const wasOurs = this.buffers.delete(buffer);
    if (wasOurs) this.bytes -= buffer.size;
    return wasOurs;
  }

  /** Checks a caller's buffer, and returns a number that it keeps for life. */
  admit(buffer: GPUBuffer, bytes: number): number {
    if (!(buffer.usage & flags.STORAGE))
      fail('invalid_argument', 'its buffer lacks the usage STORAGE');
    if (buffer.size < wholeWords(bytes)) {
      fail(
        'invalid_argument',
        `its buffer has ${buffer.size} bytes, and needs ${wholeWords(bytes)}`,
      );
    }
    const number = this.callersBuffers.get(buffer) ?? ++this.callersCount;
    this.callersBuffers.set(buffer, number);
    return number;
  }

  /** All compile side by side, off the page's thread. */
  createPipelines(sources: { code: string; bindings: string }[]): Promise<Pipeline[]> {
    const pipelines = this.errors.watch(() =>
      sources.map(({ code, bindings }) => this.createPipeline(code, bindings)),
    );
    const settled = this.errors.settle(Promise.all(pipelines));
    // The core waits for them later, unless something else fails first.
    this.background.include(Promise.allSettled([settled, ...pipelines]));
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
    this.errors.watch(() => this.uploads.write(to, words));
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
      staging: this.takeStaging(batch.bytes),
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
      for (const { staging } of batches) this.destroyBuffer(staging);
      throw error;
    }
    for (const { staging, bytes, parts } of batches) {
      const contents = staging.getMappedRange(0, bytes);
      for (const { to, offset } of parts) to.set(new Uint8Array(contents, offset, to.length));
      staging.unmap();
      this.returnStaging(staging);
    }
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
        this.destroyBuffer(resolved);
      });
    }
    const sinceStart = (i: number): number => Number(ticks[i] - ticks[0]) / 1000;
    return commands.map((_, i) => ({ startUs: sinceStart(2 * i), endUs: sinceStart(2 * i + 1) }));
  }

  drain(): Promise<void> {
    return this.background.add(() => this.errors.drain());
  }

  /** Destroys whatever buffers are left. */
  close(): void {
    this.uploads.close();
    for (const buffer of this.buffers) this.destroyBuffer(buffer);
  }

  private allocate(size: number, usage: number): GPUBuffer {
    const buffer = this.errors.watch(() => this.device.createBuffer({ size, usage }));
    this.buffers.add(buffer);
    this.bytes += size;
    return buffer;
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

  private takeStaging(bytes: number): GPUBuffer {
    const spare = this.spareStaging;
    if (!spare || spare.size < bytes) {
      const room = Math.max(bytes, Math.min(2 ** Math.ceil(Math.log2(bytes)), LARGEST_STAGING));
      return this.allocate(room, flags.MAP_READ | flags.COPY_DST);
    }
    this.spareStaging = undefined;
    return spare;
  }

  private returnStaging(staging: GPUBuffer): void {
    const spare = this.spareStaging;
    const isBetter = staging.size <= LARGEST_STAGING && staging.size > (spare?.size ?? 0);
    if (isBetter) this.spareStaging = staging;
    const surplus = isBetter ? spare : staging;
    if (surplus) this.destroyBuffer(surplus);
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
