import type * as api from '../types/index.js';
import {
  byteLengthOf,
  elementsOf,
  inferType,
  isTensorType,
  lengthOf,
  viewAs,
} from './element-types.js';
import { env } from './env.js';
import { fail } from './errors.js';
import { dataUrlOf, imageDataOf, pixelsOf, put, type Canvas } from './images/on-cpu.js';
import { Studio } from './images/studio.js';
import { toCanvas } from './images/to-canvas.js';
import { toGpu } from './images/to-gpu.js';
import type { Address } from './protocol.js';

type Type = api.Tensor.Type;
type Data = api.Tensor.DataType;
type Dims = readonly number[];

/** A tensor that the core holds on a device. It has no address once it is disposed of. */
export interface DeviceOutput {
  /** The accelerator in whose runtime the address is, or the worker. */
  readonly owner: object;
  /** The GPUDevice or MLContext. */
  readonly device: object;
  address?: Address;
}

export function addressOf(output: DeviceOutput): Address {
  return output.address ?? fail('invalid_argument', 'the tensor has been disposed of');
}

/** Elements that are not on the CPU. */
export class Remote {
  readonly location: 'gpu-buffer' | 'ml-tensor' | 'texture';
  /** Gives the GPUBuffer, MLTensor or texture. */
  readonly resource: () => unknown;
  readonly download?: () => Promise<Data>;
  /** Set if the package made them. */
  readonly output?: DeviceOutput;
  /** For a run that reads them: keeps them, disposed of or not, until the result is called. */
  readonly hold?: () => () => void;

  constructor(parts: Remote) {
    this.location = parts.location;
    this.resource = parts.resource;
    this.download = parts.download;
    this.output = parts.output;
    this.hold = parts.hold;
  }
}

export function sizeOf(dims: Dims): number {
  const isLength = (length: number): boolean => Number.isSafeInteger(length) && length >= 0;
  if (!Array.isArray(dims) || !dims.every(isLength)) {
    fail('invalid_argument', `dims should be an array of lengths, and are ${String(dims)}`);
  }
  return (dims as Dims).reduce((size, length) => size * length, 1);
}

export function checkLength(type: Type, dims: Dims, length: number): void {
  const needed = lengthOf(type, sizeOf(dims));
  if (length === needed) return;
  fail(
    'invalid_argument',
    `dims [${dims.join(', ')}] take ${needed} elements, but there are ${length}`,
  );
}

export class Tensor implements api.Tensor {
  readonly type: Type;
  readonly dims: Dims;
  readonly size: number;
  // Clients reach for these two by the names that ONNX Runtime gave them.
  dataLocation: api.Tensor.DataLocation = 'cpu';
  cpuData?: Data;
  declare keys?: Tensor;
  declare remote?: Remote;
  declare free?: () => void;
  declare private downloading?: Promise<Data>;

  constructor(type: Type, data: unknown, dims?: Dims);
  constructor(data: unknown, dims?: Dims);
  constructor(...parts: unknown[]) {
    if (typeof parts[0] !== 'string') parts.unshift(inferType(parts[0]));
    const [type, data, dims] = parts as [unknown, unknown, Dims | undefined];
    if (!isTensorType(type)) fail('invalid_argument', `'${String(type)}' is not a tensor's type`);
    this.type = type;
    if (data instanceof Remote) {
      this.dataLocation = data.location;
      this.remote = data;
      this.dims = dims as Dims;
    } else {
      this.cpuData = elementsOf(type, data);
      this.dims = dims ?? [this.cpuData.length];
      checkLength(type, this.dims, this.cpuData.length);
    }
    this.size = sizeOf(this.dims);
  }

  static async fromImage(
    image: unknown,
    options: api.TensorFromImageOptions = {},
  ): Promise<Tensor> {
    if (options.location === 'gpu-buffer') return imageOnGpu(image, options);
    const { data, dims } = await pixelsOf(image, options);
    return new Tensor(data, dims);
  }

  static fromGpuBuffer(buffer: GPUBuffer, options: api.DeviceTensorOptions<Type>): Tensor {
    return callersTensor('gpu-buffer', buffer, options);
  }

  static fromMLTensor(tensor: unknown, options: api.DeviceTensorOptions<Type>): Tensor {
    return callersTensor('ml-tensor', tensor, options);
  }

  static fromTexture(texture: unknown, options: { width: number; height: number }): Tensor {
    const dims = [1, options.width, options.height, 4];
    return callersTensor('texture', texture, { ...options, dims });
  }

  static fromPinnedBuffer(type: Type, data: Data, dims?: Dims): Tensor {
    return Object.assign(new Tensor(type, data, dims), { dataLocation: 'cpu-pinned' });
  }

  get location(): api.Tensor.DataLocation {
    return this.dataLocation;
  }

  get data(): Data {
    this.checkAlive();
    return (
      this.cpuData ??
      fail('invalid_argument', `the tensor is in a ${this.location}: await getData() to read it`)
    );
  }

  get gpuBuffer(): GPUBuffer {
    return this.resourceAt('gpu-buffer') as GPUBuffer;
  }

  get mlTensor(): api.Tensor.MLTensorType {
    return this.resourceAt('ml-tensor') as api.Tensor.MLTensorType;
  }

  get texture(): WebGLTexture {
    return this.resourceAt('texture') as WebGLTexture;
  }

  async getData(release = false): Promise<Data> {
    this.checkAlive();
    const data = this.cpuData ?? (await (this.downloading ??= this.download()));
    if (release) this.releaseRemote();
    return data;
  }

  dispose(): void {
    this.releaseRemote();
    this.cpuData = undefined;
    this.dataLocation = 'none';
  }

  reshape(dims: Dims): Tensor {
    this.checkAlive();
    if (sizeOf(dims) !== this.size) {
      fail('invalid_argument', `cannot reshape [${this.dims.join(', ')}] to [${dims.join(', ')}]`);
    }
    return new Tensor(this.type, this.cpuData ?? this.remote, dims);
  }

  toImageData(options: api.TensorToImageOptions = {}): ImageData {
    return imageDataOf(this, options);
  }

  toDataURL(options: api.TensorToImageOptions = {}): string {
    return dataUrlOf(imageDataOf(this, options));
  }

  async draw(canvas: unknown, options: api.TensorToImageOptions = {}): Promise<void> {
    const { remote } = this;
    const device = remote?.output
      ? remote.output.device
      : remote?.location === 'gpu-buffer' && (await env.webgpu.device);
    if (device && 'createRenderPipeline' in device) {
      return toCanvas(
        this,
        canvas as Canvas,
        options,
        Studio.of(device as GPUDevice),
        Boolean(remote?.output),
      );
    }
    await this.getData();
    put(imageDataOf(this, options), canvas as Canvas);
  }

  private async download(): Promise<Data> {
    const download =
      this.remote?.download ??
      fail('invalid_argument', `this ${this.location} tensor was made with no download function`);
    try {
      const data = elementsOf(this.type, await download());
      if (this.dataLocation !== 'none') {
        this.cpuData = data;
        this.dataLocation = 'cpu';
      }
      return data;
    } finally {
      this.downloading = undefined;
    }
  }

  private resourceAt(location: Remote['location']): unknown {
    this.checkAlive();
    if (this.remote?.location === location) return this.remote.resource();
    return fail(
      'invalid_argument',
      `the tensor's location is '${this.location}', not '${location}'`,
    );
  }

  private releaseRemote(): void {
    if (!this.remote) return;
    const { free } = this;
    this.remote = this.free = undefined;
    free?.();
  }

  private checkAlive(): void {
    if (this.dataLocation === 'none') fail('invalid_argument', 'the tensor has been disposed of');
  }
}

async function imageOnGpu(image: unknown, options: api.TensorFromImageOptions): Promise<Tensor> {
  const device = options.device ?? (await env.webgpu.device);
  const studio = Studio.of(device);
  const { type, dims, buffer } = await toGpu(image, options, studio);
  let holders = 0;
  const hold = (): (() => void) => {
    ++holders;
    return () => void (--holders === 0 && studio.giveBack(buffer));
  };
  const remote = new Remote({
    location: 'gpu-buffer',
    resource: () => buffer,
    download: async () => viewAs(type, await studio.read(buffer, byteLengthOf(type, sizeOf(dims)))),
    output: { owner: studio, device },
    hold,
  });
  return Object.assign(new Tensor(type, remote, dims), { free: hold() });
}

function callersTensor(
  location: Remote['location'],
  resource: unknown,
  { dataType = 'float32', dims, download, dispose }: api.DeviceTensorOptions<Type>,
): Tensor {
  if (dataType === 'string') fail('invalid_argument', 'strings stay on the CPU');
  const tensor = new Tensor(
    dataType,
    new Remote({ location, resource: () => resource, download }),
    dims,
  );
  tensor.free = dispose;
  return tensor;
}
