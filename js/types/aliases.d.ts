// ONNX Runtime's further names for these types, so that code which is typed against it compiles.
import type { FileType } from './session.js';
import type {
  DeviceTensorOptions,
  ImageOptions,
  Tensor,
  TensorConstructor,
  TensorFromImageOptions,
  TensorToImageOptions,
} from './tensor.js';

export type FileUrlOrPath = string;
export type FileBlob = Blob;
export type FileData = Exclude<FileType, string | URL | Blob>;
export type NonTensorType = never;

export type TensorToDataUrlOptions = TensorToImageOptions;
export type TensorToImageDataOptions = TensorToImageOptions;
export type TensorFromImageDataOptions = TensorFromImageOptions;
export type TensorFromImageElementOptions = TensorFromImageOptions;
export type TensorFromImageBitmapOptions = TensorFromImageOptions;
export type TensorFromUrlOptions = TensorFromImageOptions;
export type TensorFromGpuBufferOptions<T extends Tensor.Type> = DeviceTensorOptions<T>;
export type TensorFromMLTensorOptions<T extends Tensor.Type> = DeviceTensorOptions<T>;

export type OptionsFormat = Pick<TensorToImageOptions, 'format'>;
export type OptionsTensorFormat = Pick<TensorFromImageOptions, 'tensorFormat'>;
export type OptionsTensorDataType = Pick<TensorFromImageOptions, 'dataType'>;
export type OptionsDimensions = Pick<TensorFromImageOptions, 'width' | 'height'>;
export type OptionResizedDimensions = Pick<
  TensorFromImageOptions,
  'resizedWidth' | 'resizedHeight'
>;
export type OptionsTensorLayout = Pick<ImageOptions, 'tensorLayout'>;
export type OptionsNormalizationParameters = Pick<ImageOptions, 'norm'>;

export type ConversionUtils = Pick<Tensor, 'toDataURL' | 'toImageData'>;
export type TensorFactory = Omit<TensorConstructor, 'new'>;
