// The Gpu of src/providers/webgpu/gpu.h: what all sessions on one GPUDevice share.
import { platform } from '#platform';
import { fail } from '../errors.js';
import { Queue } from '../queue.js';
import { Channel } from './channel.js';
import { Compiler } from './compiler.js';
import { isSoftware, lossOf } from './devices.js';
import * as flags from './flags.js';
import { wholeWords } from './flags.js';
import { type Matrices, matricesOf } from './matrices.js';
import { Spares } from './spares.js';
import { Uploads } from './uploads.js';
import { Vigil } from './vigil.js';

type Capabilities = Record<string, number | boolean | Matrices | undefined>;

/** As the device offers them, before its self-check. */
export function capabilitiesOf(device: GPUDevice): Capabilities {
  const { limits, features, adapterInfo } = device;
  return {
    bufferBytes: Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize),
    storageBuffers: limits.maxStorageBuffersPerShaderStage,
    workgroupBytes: limits.maxComputeWorkgroupStorageSize,
    workgroupThreads: Math.min(
      limits.maxComputeInvocationsPerWorkgroup,
      limits.maxComputeWorkgroupSizeX,
    ),
    subgroups: features.has('subgroups'),
    matrices: matricesOf(device),
    timestamps: features.has('timestamp-query'),
    compilesInBackground: platform.compilesInBackground,
    software: isSoftware(adapterInfo),
    // A browser does not say, and only this vendor's GPUs are nearly all discrete.
    discrete: adapterInfo.vendor === 'nvidia',
  };
}

export class Bridge {
  /** In the buffers that it has made and not destroyed. */
  bytes = 0;
  keepTunings?: (text: string) => void;
  readonly device: GPUDevice;
  readonly capabilities: Capabilities;
  /** Compiles, mappings and error scopes, which a failed or cancelled call leaves running. */
  readonly background = new Queue();
  readonly uploads: Uploads;
  readonly compiler: Compiler;
  readonly vigil: Vigil;
  readonly spares = new Spares(
    (size) => this.allocate(size, flags.MAP_READ | flags.COPY_DST),
    (buffer) => this.destroyBuffer(buffer),
  );
  private readonly buffers = new Set<GPUBuffer>();
  private readonly callersBuffers = new WeakMap<GPUBuffer, number>();
  private callersCount = 0;

  constructor(device: GPUDevice) {
    this.device = device;
    this.uploads = new Uploads(device, this.background);
    this.compiler = new Compiler(device, this.background);
    this.vigil = new Vigil(device, isSoftware(device.adapterInfo));
    this.capabilities = capabilitiesOf(device);
  }

  get lost(): string | undefined {
    return lossOf(this.device);
  }

  openChannel(): Channel {
    return new Channel(this);
  }

  allocate(size: number, usage: number): GPUBuffer {
    const buffer = this.device.createBuffer({ size, usage });
    this.buffers.add(buffer);
    this.bytes += size;
    return buffer;
  }

  destroyBuffer(buffer: GPUBuffer): void {
    this.uploads.flush();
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

  drain(): Promise<void> {
    return this.background.add(() => undefined);
  }

  /** Destroys whatever buffers are left. */
  close(): void {
    this.uploads.close();
    for (const buffer of this.buffers) this.destroyBuffer(buffer);
  }
}
