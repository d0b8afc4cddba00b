// The Channel of src/providers/webgpu/gpu.h: one session's calls to a device, and their errors.
import { platform } from '#platform';
import { abortable, throwIfAborted } from '../cancellation.js';
import { fail } from '../errors.js';
import type { Queue } from '../queue.js';
import { addPass, Slicer, withHeadStart, type BindGroup, type Command } from './commands.js';
import type { Compiled, Compiler, Pipeline, Shader } from './compiler.js';
import { lossOf } from './devices.js';
import { ErrorScopes } from './errors.js';
import * as flags from './flags.js';
import { Readback, type Read } from './readback.js';
import type { Spares } from './spares.js';
import type { Uploads } from './uploads.js';
import type { Vigil } from './vigil.js';

/** What the channels of one device share. */
interface Gpu {
  device: GPUDevice;
  background: Queue;
  compiler: Compiler;
  uploads: Uploads;
  spares: Spares;
  vigil: Vigil;
  allocate(size: number, usage: number): GPUBuffer;
  destroyBuffer(buffer: GPUBuffer): void;
}

/** What the caller has asked of the call that is under way. */
export interface Pace {
  frameBudget?: number;
  signal?: AbortSignal;
}

/** A query set holds 4096 timestamps. */
const TIMED_AT_ONCE = 2048;
/** A browser's clock may be too coarse to see a slice. */
const LEAST_SLICE_MS = 0.1;

export class Channel {
  pace: Pace = {};
  private readonly gpu: Gpu;
  private readonly device: GPUDevice;
  private readonly errors: ErrorScopes;
  private readonly slicer = new Slicer();
  /** The latest commands that `finish` was given, and how long they took. */
  private last: { key: unknown[]; again?: GPUCommandBuffer[] } = { key: [] };
  private lastMs = 0;
  /** Whether nothing has been made since the device was last found to have refused nothing. */
  private isRoutine = false;

  constructor(gpu: Gpu) {
    this.gpu = gpu;
    this.device = gpu.device;
    this.errors = new ErrorScopes(gpu.device, gpu.background, () => gpu.uploads.flush());
  }

  get isLost(): boolean {
    return Boolean(lossOf(this.device));
  }

  createBuffer(size: number, uniform: boolean): GPUBuffer {
    return this.allocate(
      size,
      flags.COPY_DST | (uniform ? flags.UNIFORM : flags.STORAGE | flags.COPY_SRC),
    );
  }

  createPipelines(shaders: Shader[]): Pipeline[] {
    const pipelines = this.gpu.compiler.create(this, shaders);
    if (!platform.compilesInBackground) this.hurry(pipelines);
    return pipelines;
  }

  hurry(pipelines: Pipeline[]): void {
    this.gpu.compiler.hurry(this, pipelines);
  }

  async awaitPipelines(pipelines: Pipeline[]): Promise<void> {
    const { signal } = this.pace;
    await abortable(this.gpu.compiler.wait(this, pipelines), signal, () => undefined);
  }

  /** A failure is left for the run to find. */
  async catchUp(): Promise<void> {
    const { signal } = this.pace;
    await abortable(this.gpu.compiler.catchUp(this), signal, () => undefined).catch(
      () => undefined,
    );
  }

  stopCompiling(): void {
    this.gpu.compiler.forget(this);
  }

  createBindGroup({ compiled }: Pipeline, ranges: GPUBufferBinding[]): BindGroup {
    const { pipeline, layout } = compiled as Compiled;
    this.isRoutine = false;
    const entries = ranges.map((resource, binding) => ({ binding, resource }));
    return {
      pipeline,
      group: this.errors.watch(() => this.device.createBindGroup({ layout, entries })),
    };
  }

  write(to: GPUBuffer, bytes: Uint8Array, offset: number): void {
    this.errors.watch(() => this.gpu.uploads.write(to, offset, bytes));
  }

  copyRows(from: GPUBuffer, to: GPUBuffer, rows: number, bytes: number, pitch: number): void {
    if (!(from.usage & flags.COPY_SRC)) {
      fail('invalid_argument', 'its buffer has to be copied, and lacks the usage COPY_SRC');
    }
    this.send((encoder) => {
      for (let row = 0; row < rows; ++row) {
        encoder.copyBufferToBuffer(from, row * pitch, to, row * bytes, flags.wholeWords(bytes));
      }
    });
  }

  submit(commands: Command[]): void {
    this.errors.watch(() => this.submitInTurn(this.encodeParts(commands)));
  }

  /** Submits the commands, waits for all work, and reads the start of each buffer. */
  async finish(commands: Command[], reads: Read[]): Promise<void> {
    const { frameBudget, signal } = this.pace;
    if (!frameBudget || commands.length === 0) return this.trip(commands, reads);
    for (let done = 0; done < commands.length;) {
      throwIfAborted(signal);
      const slice = this.slicer.cut(commands, done, frameBudget);
      await this.trip(slice, []);
      this.slicer.learn(slice, Math.max(this.lastMs, LEAST_SLICE_MS));
      done += slice.length;
    }
    if (reads.length > 0) await this.trip([], reads);
  }

  /** The buffer is free to change as soon as this returns. */
  readAtOnce(read: Read): Promise<void> {
    return this.trip([], [read], true);
  }

  /**
   * Throws what the device has refused so far. It does not wait for the work, nor for the device at
   * all if that has taken the same calls on the same objects before.
   */
  async settle(hasCallersBuffer: boolean): Promise<void> {
    const isSure = this.isRoutine && !hasCallersBuffer && !this.isLost;
    if (isSure && !platform.gpuMustAnswer) return;
    this.isRoutine = false;
    await this.errors.settle(Promise.resolve());
    this.isRoutine = true;
  }

  /** Puts each pass between two timestamps. */
  async time(commands: Command[], perPass: number): Promise<{ startUs: number; endUs: number }[]> {
    const passes = Array.from({ length: commands.length / perPass }, (_, i) =>
      commands.slice(i * perPass, (i + 1) * perPass),
    );
    const ticks = new BigInt64Array(2 * passes.length);
    for (let first = 0; first < passes.length; first += TIMED_AT_ONCE) {
      const batch = passes.slice(first, first + TIMED_AT_ONCE);
      const count = 2 * batch.length;
      const querySet = this.device.createQuerySet({ type: 'timestamp', count });
      const resolved = this.allocate(8 * count, flags.QUERY_RESOLVE | flags.COPY_SRC);
      this.send((encoder) => {
        batch.forEach((pass, i) => {
          const places = { beginningOfPassWriteIndex: 2 * i, endOfPassWriteIndex: 2 * i + 1 };
          addPass(encoder, pass, { timestampWrites: { querySet, ...places } });
        });
        encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
      });
      const to = new Uint8Array(ticks.buffer, 16 * first, 8 * count);
      await this.trip([], [{ from: resolved, to }]).finally(() => {
        querySet.destroy();
        this.gpu.destroyBuffer(resolved);
      });
    }
    const sinceStart = (i: number): number => Number(ticks[i] - ticks[0]) / 1000;
    return passes.map((_, i) => ({ startUs: sinceStart(2 * i), endUs: sinceStart(2 * i + 1) }));
  }

  private async trip(commands: Command[], reads: Read[], atOnce = false): Promise<void> {
    const { errors, gpu } = this;
    const readback = errors.watch(() => new Readback(reads, gpu.spares, atOnce));
    try {
      await errors.settle(errors.watch(() => this.runAndRead(commands, readback)));
    } catch (error) {
      this.isRoutine = false;
      for (const buffer of readback.staging) gpu.destroyBuffer(buffer);
      throw error;
    }
    gpu.spares.put(readback.staging);
  }

  private async runAndRead(commands: Command[], readback: Readback): Promise<void> {
    const start = performance.now();
    const { pieces, staging } = readback;
    const encode = (): GPUCommandBuffer[] =>
      this.encodeParts(commands, (encoder) =>
        staging.forEach((_, piece) => readback.encode(encoder, piece)),
      );
    const key = [commands, ...readback.key];
    const { key: lastKey, again } = this.last;
    const repeats = key.length === lastKey.length && key.every((part, i) => part === lastKey[i]);
    this.submitInTurn((repeats && again) || encode());
    let mapped = readback.map(0);
    // What has come twice will likely come again, so it is encoded while the GPU works.
    if (commands.length > 0) this.last = { key, again: repeats ? encode() : undefined };

    const chores = readback.touchPages();
    await this.gpu.vigil.wait(mapped, commands.length > 0 ? this.lastMs : 0, chores);
    if (commands.length > 0) this.lastMs = performance.now() - start;
    for (let next = 1; next < pieces.length; ++next) {
      mapped = this.errors.watch(() => readback.map(next));
      // The browser hears of a mapping only when the script pauses.
      await Promise.resolve();
      readback.take();
      const refill = next - 1 + staging.length;
      if (refill < pieces.length) this.send((encoder) => readback.encode(encoder, refill));
      await this.gpu.vigil.wait(mapped, 0, chores);
    }
    readback.take();
  }

  private allocate(size: number, usage: number): GPUBuffer {
    this.isRoutine = false;
    return this.errors.watch(() => this.gpu.allocate(size, usage));
  }

  private encode(add: (encoder: GPUCommandEncoder) => void): GPUCommandBuffer {
    const encoder = this.device.createCommandEncoder();
    add(encoder);
    return encoder.finish();
  }

  /** `end` adds to the last part. */
  private encodeParts(
    commands: Command[],
    end?: (encoder: GPUCommandEncoder) => void,
  ): GPUCommandBuffer[] {
    const parts = this.gpu.vigil.isWorthIt ? withHeadStart(commands) : [commands];
    return parts.map((part) =>
      this.encode((encoder) => {
        if (part.length > 0) addPass(encoder, part);
        if (part === parts.at(-1)) end?.(encoder);
      }),
    );
  }

  private submitInTurn(buffers: GPUCommandBuffer[]): void {
    this.gpu.uploads.flush();
    this.gpu.compiler.noteWork();
    for (const buffer of buffers) this.device.queue.submit([buffer]);
  }

  private send(add: (encoder: GPUCommandEncoder) => void): void {
    this.errors.watch(() => this.submitInTurn([this.encode(add)]));
  }
}
