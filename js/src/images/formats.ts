// How an image's pixels and a tensor's elements correspond, on the CPU and on the GPU alike.
import type * as api from '../../types/index.js';
import { fail } from '../errors.js';

export interface Channel {
  /** Its place in an RGBA pixel. */
  place: number;
  bias: number;
  mean: number;
}

export function channelsOf(
  format: string,
  { norm = {} }: api.ImageOptions,
  type: string,
): Channel[] {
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

/** For a shader: four places, four biases and four means. */
export function vectorsOf(channels: Channel[]): number[] {
  const four = [0, 1, 2, 3].map((i) => channels[i % channels.length]);
  return (['place', 'bias', 'mean'] as const).flatMap((part) =>
    four.map((channel) => channel[part]),
  );
}

export interface Size {
  width: number;
  height: number;
}

export function dimsOf(
  { width, height }: Size,
  channels: number,
  options: api.ImageOptions,
): number[] {
  return options.tensorLayout === 'NHWC'
    ? [1, height, width, channels]
    : [1, channels, height, width];
}

/** The tensor's size, and the rectangle in it that the image is scaled to. */
export function placeOf(
  image: Size,
  options: api.TensorFromImageOptions,
): { size: Size; rectangle: Size & { x: number; y: number } } {
  const { fit = 'fill' } = options;
  const size = {
    width: options.resizedWidth ?? options.width ?? image.width,
    height: options.resizedHeight ?? options.height ?? image.height,
  };
  if (![image, size].every(({ width, height }) => width >= 1 && height >= 1)) {
    fail('invalid_argument', 'the image has no pixels: a video has none until it has loaded');
  }
  if (fit === 'fill') return { size, rectangle: { x: 0, y: 0, ...size } };
  const choose = { contain: Math.min, cover: Math.max }[fit];
  if (!choose) fail('invalid_argument', `fit is 'fill', 'contain' or 'cover', not '${fit}'`);
  const scale = choose(size.width / image.width, size.height / image.height);
  const [width, height] = [image.width, image.height].map((length) =>
    Math.max(Math.round(length * scale), 1),
  );
  const [x, y] = [size.width - width, size.height - height].map((rest) => Math.floor(rest / 2));
  return { size, rectangle: { x, y, width, height } };
}

export const rgbaOf = ([red, green, blue, alpha = 255]: api.Color): number[] => [
  red,
  green,
  blue,
  alpha,
];

/** A tensor as a picture. */
export interface Picture extends Size {
  /** Of channels in the tensor. */
  count: number;
  /** By which each element gives a part of its pixel, or each pixel takes one of the palette's. */
  method: 'channels' | 'largest' | 'index' | 'blend';
  channels: Channel[];
  palette: number[][];
}

const GREYS: api.Color[] = [
  [0, 0, 0],
  [255, 255, 255],
];

export function pictureOf(
  { dims, size, type }: api.Tensor,
  options: api.TensorToImageOptions,
): Picture {
  const isLast = options.tensorLayout === 'NHWC';
  const axes = dims.length === 2 ? (isLast ? [...dims, 1] : [1, ...dims]) : dims.slice(-3);
  const [count, height, width] = isLast ? [axes[2], axes[0], axes[1]] : axes;
  const channels = channelsOf(options.format ?? (count === 4 ? 'RGBA' : 'RGB'), options, type);
  const palette = (options.palette ?? GREYS).map(rgbaOf);
  let method: Picture['method'] = options.palette ? 'largest' : 'channels';
  if (count === 1) method = options.palette && !type.startsWith('float') ? 'index' : 'blend';
  if (
    !(size > 0) ||
    size !== count * height * width ||
    (method === 'channels' && count !== channels.length)
  ) {
    fail(
      'invalid_argument',
      `[${dims.join(', ')}] is not one image with ${channels.length} channels`,
    );
  }
  if (palette.length < 2) fail('invalid_argument', 'a palette has at least two colours');
  return { width, height, count, method, channels, palette };
}
