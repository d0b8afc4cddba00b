import type { Global } from './global.js';

export declare namespace Tensor {
  interface DataTypeMap {
    float32: Float32Array;
    /** A Float16Array where the engine has one. */
    float16: Uint16Array;
    float64: Float64Array;
    int8: Int8Array;
    uint8: Uint8Array;
    int16: Int16Array;
    uint16: Uint16Array;
    int32: Int32Array;
    uint32: Uint32Array;
    int64: BigInt64Array;
    uint64: BigUint64Array;
    bool: Uint8Array;
    string: string[];
    /** Two to a byte, the first in the low bits. */
    int4: Int8Array;
    uint4: Uint8Array;
  }
  type Type = keyof DataTypeMap;
  type DataType = DataTypeMap[Type];
  type ElementTypeMap = {
    [T in Type]: T extends 'bool' ? boolean : DataTypeMap[T][number];
  };
  type ElementType = ElementTypeMap[Type];
  type DataLocation = 'none' | 'cpu' | 'cpu-pinned' | 'texture' | 'gpu-buffer' | 'ml-tensor';

  type CpuPinnedDataTypes = Exclude<Type, 'string'>;
  type GpuBufferDataTypes = Exclude<Type, 'string'>;
  type MLTensorDataTypes = Exclude<Type, 'string'>;
  type TextureDataTypes = 'float32';
  type GpuBufferTypeFallback = { size: number; mapState: 'unmapped' | 'pending' | 'mapped' };
  type GpuBufferType = Global<'GPUBuffer', GpuBufferTypeFallback>;
  type MLTensorTypeFallback = { destroy(): void };
  type MLTensorType = Global<'MLTensor', MLTensorTypeFallback>;
  type TextureType = Global<'WebGLTexture'>;
}

export interface TypedTensor<T extends Tensor.Type> {
  readonly type: T;
  readonly dims: readonly number[];
  readonly size: number;
  readonly location: Tensor.DataLocation;
  /** Each of these four throws unless the tensor is there. */
  readonly data: Tensor.DataTypeMap[T];
  readonly gpuBuffer: Tensor.GpuBufferType;
  readonly mlTensor: Tensor.MLTensorType;
  readonly texture: Tensor.TextureType;
  /** Makes it a map, or one for each row: the string or int64 keys of its last axis. */
  keys?: Tensor;

  /** Moves the tensor to the CPU. Its device memory is freed now if `release`, else by `dispose`. */
  getData(release?: boolean): Promise<Tensor.DataTypeMap[T]>;
  dispose(): void;
  /** Shares this tensor's elements. */
  reshape(dims: readonly number[]): TypedTensor<T>;
  toImageData(options?: TensorToImageOptions): Global<'ImageData'>;
  toDataURL(options?: TensorToImageOptions): string;
  /**
   * Gives the canvas the image's size, and draws it. A tensor on the GPU is not read back, and takes
   * a canvas that has no '2d' context.
   */
  draw(canvas: { width: number; height: number }, options?: TensorToImageOptions): Promise<void>;
}

export type Tensor = TypedTensor<Tensor.Type>;
export type OnnxValue = Tensor;
export type OnnxValueDataLocation = Tensor.DataLocation;

export type ImageFormat = 'RGB' | 'RGBA' | 'BGR' | 'RBG';
export type ImageTensorLayout = 'NCHW' | 'NHWC';

export interface ImageOptions {
  tensorLayout?: ImageTensorLayout;
  /** For all channels, or for each of R, G, B and A. `mean` is 255, or 1 for uint8. */
  norm?: { bias?: number | readonly number[]; mean?: number | readonly number[] };
}

/** Red, green, blue and alpha, from 0 to 255. */
export type Color = readonly [number, number, number, number?];

/** A pixel is (element - bias) * mean. One channel is grey. */
export interface TensorToImageOptions extends ImageOptions {
  format?: ImageFormat;
  /**
   * A pixel takes the colour of its largest channel. If there is one channel, an integer names a
   * colour, and a float blends the first two.
   */
  palette?: readonly Color[];
}

/** An element is (pixel + bias) / mean. */
export interface TensorFromImageOptions extends ImageOptions {
  tensorFormat?: ImageFormat;
  /** 'float16' only on the GPU. */
  dataType?: 'float32' | 'float16' | 'uint8';
  /** With 'gpu-buffer' the work is done on `device`, by default `env.webgpu.device`. */
  location?: 'cpu' | 'gpu-buffer';
  device?: Global<'GPUDevice'>;
  /** 'contain' and 'cover' keep the image's proportions, and centre it. */
  fit?: 'fill' | 'contain' | 'cover';
  /** Around an image that is contained. Black by default. */
  background?: Color;
  resizedHeight?: number;
  resizedWidth?: number;
  /** The same as the two above. */
  height?: number;
  width?: number;
}

export type ImageSource =
  | string
  | { readonly width: number; readonly height: number }
  | { readonly displayWidth: number; readonly displayHeight: number };

export interface DeviceTensorOptions<T extends Tensor.Type> {
  /** 'float32' by default. */
  dataType?: T;
  dims: readonly number[];
  download?: () => Promise<Tensor.DataTypeMap[T]>;
  dispose?: () => void;
}

export interface TensorFromTextureOptions<T extends Tensor.TextureDataTypes> extends Omit<
  DeviceTensorOptions<T>,
  'dims'
> {
  width: number;
  height: number;
  format?: ImageFormat;
}

type Elements<T extends Tensor.Type> =
  | Tensor.DataTypeMap[T]
  | readonly Tensor.ElementTypeMap[T][]
  | (T extends 'string' ? never : readonly number[])
  | (T extends 'uint8' ? Uint8ClampedArray : never)
  | (T extends 'float16' ? Global<'Float16Array'> & ArrayBufferView : never);

type Inferable = Exclude<Tensor.Type, 'bool' | 'float16' | 'int4' | 'uint4'>;
type TypeOf<Data> = {
  [T in Inferable]: Data extends Tensor.DataTypeMap[T] ? T : never;
}[Inferable];

export interface TensorConstructor {
  new <T extends Tensor.Type>(type: T, data: Elements<T>, dims?: readonly number[]): TypedTensor<T>;
  new (data: readonly string[], dims?: readonly number[]): TypedTensor<'string'>;
  new (data: readonly boolean[], dims?: readonly number[]): TypedTensor<'bool'>;
  new (data: Uint8ClampedArray, dims?: readonly number[]): TypedTensor<'uint8'>;
  new <Data extends Tensor.DataType>(
    data: Data,
    dims?: readonly number[],
  ): TypedTensor<TypeOf<Data>>;

  /** From ImageData, a URL, or anything that a canvas can draw; on the GPU also from a GPUTexture. */
  fromImage<Options extends TensorFromImageOptions = TensorFromImageOptions>(
    image: ImageSource,
    options?: Options,
  ): Promise<
    Options extends { dataType: 'float16' }
      ? TypedTensor<'float16'>
      : TypedTensor<'float32'> | TypedTensor<'uint8'>
  >;
  /** The buffer needs the usage STORAGE, and COPY_DST to take an output. */
  fromGpuBuffer<T extends Tensor.GpuBufferDataTypes = 'float32'>(
    buffer: Tensor.GpuBufferType,
    options: DeviceTensorOptions<T>,
  ): TypedTensor<T>;
  fromMLTensor<T extends Tensor.MLTensorDataTypes = 'float32'>(
    tensor: Tensor.MLTensorType,
    options: DeviceTensorOptions<T>,
  ): TypedTensor<T>;
  fromTexture<T extends Tensor.TextureDataTypes = 'float32'>(
    texture: Tensor.TextureType,
    options: TensorFromTextureOptions<T>,
  ): TypedTensor<'float32'>;
  fromPinnedBuffer<T extends Tensor.CpuPinnedDataTypes>(
    type: T,
    data: Tensor.DataTypeMap[T],
    dims?: readonly number[],
  ): TypedTensor<T>;
}

export declare const Tensor: TensorConstructor;

// Keeps the helper types above private.
export {};
