// What the work on images keeps for each device, so that a frame makes nothing new.
import { Queue } from '../queue.js';
import { lossOf } from '../webgpu/devices.js';
import { ErrorScopes } from '../webgpu/errors.js';
import * as flags from '../webgpu/flags.js';

/** Enough for a frame that is being read, one that is running and one that is being made. */
const MOST_IDLE_BUFFERS = 3;

export class Studio {
  private static readonly all = new WeakMap<GPUDevice, Studio>();

  readonly device: GPUDevice;
  readonly sampler: GPUSampler;
  private readonly pipelines = new Map<string, Promise<unknown>>();
  private readonly idle: GPUBuffer[] = [];
  private readonly taken = new Map<string, unknown[] | undefined>();
  private job?: GPUBuffer;
  private texture?: GPUTexture;

  static of(device: GPUDevice): Studio {
    if (!Studio.all.has(device)) Studio.all.set(device, new Studio(device));
    return Studio.all.get(device) as Studio;
  }

  private constructor(device: GPUDevice) {
    this.device = device;
    this.sampler = device.createSampler({ magFilter: 'linear', minFilter: 'linear' });
  }

  /** Throws what the device refuses of these calls. It does not wait for their work. */
  async checked<T>(calls: () => T | Promise<T>): Promise<T> {
    const errors = new ErrorScopes(this.device, new Queue());
    return errors.settle(Promise.resolve(errors.watch(calls)));
  }

  /**
   * The same, but calls that the device took the last time are not worth a trip to it. The `job`
   * has all that could make a difference, and is absent if an object of the caller's might.
   */
  async checkedOnce<T>(kind: string, job: unknown[] | undefined, calls: () => T): Promise<T> {
    const last = this.taken.get(kind);
    if (job?.every((part, i) => part === last?.[i]) && !lossOf(this.device)) return calls();
    this.taken.delete(kind);
    const result = await this.checked(calls);
    this.taken.set(kind, job);
    return result;
  }

  pipeline<T>(code: string, make: (module: GPUShaderModule) => Promise<T>): Promise<T> {
    if (!this.pipelines.has(code)) {
      this.pipelines.set(
        code,
        this.checked(() => make(this.device.createShaderModule({ code }))),
      );
    }
    return this.pipelines.get(code) as Promise<T>;
  }

  /** Submits one pass, whose shader has these words at binding 0 and the resources after that. */
  submit(
    pipeline: GPUPipelineBase,
    words: number[],
    resources: GPUBindingResource[],
    addPass: (encoder: GPUCommandEncoder, group: GPUBindGroup) => void,
  ): void {
    const { device } = this;
    const job = new Float32Array(words);
    if (!this.job || this.job.size < job.byteLength) {
      this.job = device.createBuffer({
        size: job.byteLength,
        usage: flags.STORAGE | flags.COPY_DST,
      });
    }
    device.queue.writeBuffer(this.job, 0, job);
    const entries = [{ buffer: this.job }, ...resources].map((resource, binding) => ({
      binding,
      resource,
    }));
    const encoder = device.createCommandEncoder();
    addPass(encoder, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
    device.queue.submit([encoder.finish()]);
  }

  /** It serves until the next call. */
  textureFor(width: number, height: number): GPUTexture {
    if (this.texture?.width === width && this.texture.height === height) return this.texture;
    this.texture?.destroy();
    const usage = flags.TEXTURE_COPY_DST | flags.TEXTURE_BINDING | flags.RENDER_ATTACHMENT;
    return (this.texture = this.device.createTexture({
      size: [width, height],
      format: 'rgba8unorm',
      usage,
    }));
  }

  /** A session that meets the same buffers again has its commands ready. */
  takeBuffer(size: number): GPUBuffer {
    const place = this.idle.findLastIndex((buffer) => buffer.size === size);
    if (place >= 0) return this.idle.splice(place, 1)[0];
    return this.device.createBuffer({ size, usage: flags.STORAGE | flags.COPY_SRC });
  }

  giveBack(buffer: GPUBuffer): void {
    if (this.idle.push(buffer) > MOST_IDLE_BUFFERS) this.idle.shift()?.destroy();
  }

  async read(buffer: GPUBuffer, bytes: number): Promise<Uint8Array> {
    const { device } = this;
    const { size } = buffer;
    const staging = device.createBuffer({ size, usage: flags.MAP_READ | flags.COPY_DST });
    try {
      await this.checked(() => {
        const encoder = device.createCommandEncoder();
        encoder.copyBufferToBuffer(buffer, 0, staging, 0, size);
        device.queue.submit([encoder.finish()]);
        return staging.mapAsync(flags.READ_MODE);
      });
      return new Uint8Array(staging.getMappedRange()).slice(0, bytes);
    } finally {
      staging.destroy();
    }
  }
}
