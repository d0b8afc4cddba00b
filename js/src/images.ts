// Images to tensors' elements, and back.
import type * as api from '../types/index.js';
import { explained, fail } from './errors.js';

interface Channel {
  /** Its place in an RGBA pixel. */
  place: number;
  bias: number;
  mean: number;
}

function channelsOf(format: string, { norm = {} }: api.ImageOptions, type: string): Channel[] {
  if (!['RGB', 'RGBA', 'BGR', 'RBG'].includes(format)) {
    fail('invalid_argument', `an image's format is RGB, RGBA, BGR or RBG, not '${format}'`);
  }
  const pick = (
    given: number | readonly number[] | undefined,
    place: number,
  ): number | undefined => (typeof given === 'number' ? given : given?.[place]);
  return Array.from(format, (letter) => {
    const place = 'RGBA'.indexOf(letter);
    const mean = pick(norm.mean, place) ?? (type === 'uint8' ? 1 : 255);
    return { place, bias: pick(norm.bias, place) ?? 0, mean };
  });
}

/** The steps in a tensor from one pixel to the next, and from one channel to the next. */
function stepsOf(options: api.ImageOptions, pixels: number, channels: number): [number, number] {
  return options.tensorLayout === 'NHWC' ? [channels, 1] : [1, pixels];
}

async function drawn(image: unknown, width?: number, height?: number): Promise<ImageData> {
  const source =
    typeof image === 'string' ? await (await fetch(image)).blob() : (image as ImageBitmapSource);
  const bitmap = await createImageBitmap(source);
  const canvas = new OffscreenCanvas(width ?? bitmap.width, height ?? bitmap.height);
  const context = canvas.getContext('2d') as OffscreenCanvasRenderingContext2D;
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  bitmap.close();
  return context.getImageData(0, 0, canvas.width, canvas.height);
}

async function rgbaOf(image: unknown, options: api.TensorFromImageOptions): Promise<ImageData> {
  const width = options.resizedWidth ?? options.width;
  const height = options.resizedHeight ?? options.height;
  const given = image as Partial<ImageData> | undefined;
  const fits =
    (width ?? given?.width) === given?.width && (height ?? given?.height) === given?.height;
  // A canvas would round the colours of translucent pixels, and Node has none.
  if (given?.data && fits) return given as ImageData;
  try {
    return await drawn(image, width, height);
  } catch (error) {
    throw explained(error, 'invalid_argument', 'cannot read the image');
  }
}

export async function pixelsOf(
  image: unknown,
  options: api.TensorFromImageOptions,
): Promise<{ data: Float32Array | Uint8ClampedArray; dims: number[] }> {
  const { tensorFormat = 'RGB', dataType = 'float32' } = options;
  const channels = channelsOf(tensorFormat, options, dataType);
  const { data: rgba, width, height } = await rgbaOf(image, options);
  const pixels = width * height;
  const data = new (dataType === 'uint8' ? Uint8ClampedArray : Float32Array)(
    pixels * channels.length,
  );
  const [pixelStep, channelStep] = stepsOf(options, pixels, channels.length);
  channels.forEach(({ place, bias, mean }, channel) => {
    for (let pixel = 0; pixel < pixels; ++pixel) {
      data[pixel * pixelStep + channel * channelStep] = (rgba[4 * pixel + place] + bias) / mean;
    }
  });
  const last = options.tensorLayout === 'NHWC';
  return {
    data,
    dims: last ? [1, height, width, channels.length] : [1, channels.length, height, width],
  };
}

export function imageDataOf(tensor: api.Tensor, options: api.TensorToImageOptions): ImageData {
  const axes = tensor.dims.slice(-3);
  const [count, height, width] =
    options.tensorLayout === 'NHWC' ? [axes[2], axes[0], axes[1]] : axes;
  const channels = channelsOf(
    options.format ?? (count === 4 ? 'RGBA' : 'RGB'),
    options,
    tensor.type,
  );
  const pixels = width * height;
  if (count !== channels.length || tensor.size !== count * pixels || pixels === 0) {
    const shape = `[${tensor.dims.join(', ')}]`;
    fail('invalid_argument', `${shape} is not one image with ${channels.length} channels`);
  }
  const image = new ImageData(width, height);
  const rgba = image.data.fill(255);
  const { data } = tensor;
  const [pixelStep, channelStep] = stepsOf(options, pixels, count);
  channels.forEach(({ place, bias, mean }, channel) => {
    for (let pixel = 0; pixel < pixels; ++pixel) {
      const element = Number(data[pixel * pixelStep + channel * channelStep]);
      rgba[4 * pixel + place] = (element - bias) * mean;
    }
  });
  return image;
}

export function dataUrlOf(image: ImageData): string {
  const canvas = document.createElement('canvas');
  canvas.width = image.width;
  canvas.height = image.height;
  canvas.getContext('2d')?.putImageData(image, 0, 0);
  return canvas.toDataURL();
}
