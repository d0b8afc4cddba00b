// Images to tensors' elements, and back.
import type * as api from '../../types/index.js';
import { explained, fail } from '../errors.js';
import { channelsOf, dimsOf, pictureOf, placeOf, rgbaOf } from './formats.js';

/** The steps in a tensor from one pixel to the next, and from one channel to the next. */
function stepsOf(options: api.ImageOptions, pixels: number, channels: number): [number, number] {
  return options.tensorLayout === 'NHWC' ? [channels, 1] : [1, pixels];
}

export async function bitmapOf(image: unknown): Promise<ImageBitmap> {
  try {
    return await createImageBitmap(
      typeof image === 'string' ? await (await fetch(image)).blob() : (image as ImageBitmapSource),
    );
  } catch (error) {
    throw explained(error, 'invalid_argument', 'cannot read the image');
  }
}

async function imageDataFor(
  image: unknown,
  options: api.TensorFromImageOptions,
): Promise<ImageData> {
  const given = image as ImageData | undefined;
  // A canvas would round the colours of translucent pixels, and Node has none.
  if (given?.data) {
    const { size } = placeOf(given, options);
    if (size.width === given.width && size.height === given.height) return given;
  }
  const bitmap = await bitmapOf(image);
  const { size, rectangle } = placeOf(bitmap, options);
  const { x, y, width, height } = rectangle;
  const context = new OffscreenCanvas(size.width, size.height).getContext(
    '2d',
  ) as OffscreenCanvasRenderingContext2D;
  const [red, green, blue, alpha] = rgbaOf(options.background ?? [0, 0, 0]);
  context.fillStyle = `rgb(${red} ${green} ${blue} / ${alpha / 255})`;
  context.fillRect(0, 0, size.width, size.height);
  context.clearRect(x, y, width, height);
  context.drawImage(bitmap, x, y, width, height);
  bitmap.close();
  return context.getImageData(0, 0, size.width, size.height);
}

export async function pixelsOf(
  image: unknown,
  options: api.TensorFromImageOptions,
): Promise<{ data: Float32Array | Uint8ClampedArray; dims: number[] }> {
  const { tensorFormat = 'RGB', dataType = 'float32' } = options;
  if (dataType === 'float16') fail('unsupported', "a float16 image takes location: 'gpu-buffer'");
  const channels = channelsOf(tensorFormat, options, dataType);
  const { data: rgba, width, height } = await imageDataFor(image, options);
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
  return { data, dims: dimsOf({ width, height }, channels.length, options) };
}

export function imageDataOf(tensor: api.Tensor, options: api.TensorToImageOptions): ImageData {
  const { width, height, count, method, channels, palette } = pictureOf(tensor, options);
  const image = new ImageData(width, height);
  const rgba = image.data.fill(255);
  const { data } = tensor;
  const [pixelStep, channelStep] = stepsOf(options, width * height, count);
  for (let pixel = 0; pixel < width * height; ++pixel) {
    const element = (channel: number): number =>
      Number(data[pixel * pixelStep + channel * channelStep]);
    const level = (channel: number): number =>
      (element(channel) - channels[channel].bias) * channels[channel].mean;
    if (method === 'channels') {
      for (let i = 0; i < count; ++i) rgba[4 * pixel + channels[i].place] = level(i);
    } else if (method === 'blend') {
      const weight = Math.min(Math.max(level(0) / 255, 0), 1);
      for (let i = 0; i < 4; ++i) {
        rgba[4 * pixel + i] = palette[0][i] + weight * (palette[1][i] - palette[0][i]);
      }
    } else {
      let entry = method === 'index' ? element(0) >>> 0 : 0;
      for (let i = 1; i < count; ++i) if (element(i) > element(entry)) entry = i;
      rgba.set(palette[entry % palette.length], 4 * pixel);
    }
  }
  return image;
}

export type Canvas = HTMLCanvasElement | OffscreenCanvas;

/** A canvas has one kind of context for life. */
export function contextOf<Context>(canvas: Canvas, kind: '2d' | 'webgpu'): Context {
  const context = (canvas as OffscreenCanvas).getContext(kind) as Context | null;
  return context ?? fail('invalid_argument', `the canvas has another context than '${kind}'`);
}

export function put(image: ImageData, canvas: Canvas): void {
  const context = contextOf<CanvasRenderingContext2D>(canvas, '2d');
  Object.assign(canvas, { width: image.width, height: image.height });
  context.putImageData(image, 0, 0);
}

export function dataUrlOf(image: ImageData): string {
  const canvas = document.createElement('canvas');
  put(image, canvas);
  return canvas.toDataURL();
}
