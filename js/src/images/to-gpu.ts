// An image or a frame becomes a tensor on the GPU: scaled, placed and normalised there.
import type * as api from '../../types/index.js';
import { byteLengthOf } from '../element-types.js';
import { explained, fail } from '../errors.js';
import { channelsOf, dimsOf, placeOf, rgbaOf, vectorsOf, type Size } from './formats.js';
import { bitmapOf } from './on-cpu.js';
import type { Studio } from './studio.js';

const THREADS = 64;
const GROUPS_IN_A_ROW = 1024;
/** For each type, the word that holds its elements from `word` times as many as fit. */
const WORDS = {
  float32: 'bitcast<u32>(element(word))',
  float16: 'pack2x16float(vec2f(element(2 * word), element(2 * word + 1)))',
  uint8: `pack4x8unorm(vec4f(element(4 * word), element(4 * word + 1),
                             element(4 * word + 2), element(4 * word + 3)) / 255)`,
};

// Each thread writes one word of the tensor.
const shaderFor = (word: string, texture: string): string => `
struct Job {
  size: vec2f, channels: f32, channels_last: f32,
  corner: vec2f, extent: vec2f, background: vec4f,
  places: vec4f, bias: vec4f, mean: vec4f,
}
@group(0) @binding(0) var<storage> job: Job;
@group(0) @binding(1) var image: ${texture};
@group(0) @binding(2) var bilinear: sampler;
@group(0) @binding(3) var<storage, read_write> words: array<u32>;

// An image that shrinks is averaged over all that the pixel covers.
fn colour_at(pixel: vec2f) -> vec4f {
  let inside = pixel - job.corner;
  if (any(inside < vec2f(0)) || any(inside >= job.extent)) { return job.background; }
  let taps = min(ceil(vec2f(textureDimensions(image)) / job.extent), vec2f(16));
  var sum = vec4f(0);
  for (var y = 0.5; y < taps.y; y += 1) {
    for (var x = 0.5; x < taps.x; x += 1) {
      sum += textureSampleBaseClampToEdge(image, bilinear, (inside + vec2f(x, y) / taps) / job.extent);
    }
  }
  return 255 * sum / (taps.x * taps.y);
}

fn element(i: u32) -> f32 {
  let width = u32(job.size.x);
  let pixels = width * u32(job.size.y);
  let channels = u32(job.channels);
  let pixel = select(i % pixels, i / channels, job.channels_last > 0);
  let channel = select(i / pixels, i, job.channels_last > 0) % channels;
  let colour = colour_at(vec2f(vec2u(pixel % width, pixel / width)));
  return (colour[u32(job.places[channel])] + job.bias[channel]) / job.mean[channel];
}

@compute @workgroup_size(${THREADS})
fn main(@builtin(global_invocation_id) thread: vec3u) {
  let word = thread.y * ${THREADS * GROUPS_IN_A_ROW} + thread.x;
  if (word < arrayLength(&words)) { words[word] = ${word}; }
}`;

function sizeOf(image: unknown): Size {
  const any = image as Partial<HTMLVideoElement & HTMLImageElement & VideoFrame>;
  return {
    width: any.videoWidth ?? any.displayWidth ?? any.naturalWidth ?? any.width ?? 0,
    height: any.videoHeight ?? any.displayHeight ?? any.naturalHeight ?? any.height ?? 0,
  };
}

/** A shader can read its planes where they are. One with alpha would come premultiplied. */
function isOpaqueFrame(image: object, device: GPUDevice): boolean {
  const { format } = image as Partial<VideoFrame>;
  const isFrame = 'videoWidth' in image || ('displayWidth' in image && !format?.includes('A'));
  return isFrame && 'importExternalTexture' in device;
}

function textureOf(image: object, studio: Studio): GPUTextureView | GPUExternalTexture {
  if ('createView' in image) return (image as GPUTexture).createView();
  try {
    return isOpaqueFrame(image, studio.device)
      ? studio.device.importExternalTexture({ source: image as VideoFrame })
      : copyOf(image, studio).createView();
  } catch (error) {
    throw explained(error, 'invalid_argument', 'cannot read the image');
  }
}

function copyOf(image: object, studio: Studio): GPUTexture {
  const { width, height } = sizeOf(image);
  const { queue } = studio.device;
  const texture = studio.textureFor(width, height);
  const { data } = image as Partial<ImageData>;
  const size = [width, height];
  if (data) queue.writeTexture({ texture }, data, { bytesPerRow: 4 * width }, size);
  else queue.copyExternalImageToTexture({ source: image as ImageBitmap }, { texture }, size);
  return texture;
}

export async function toGpu(
  image: unknown,
  options: api.TensorFromImageOptions,
  studio: Studio,
): Promise<{ type: keyof typeof WORDS; dims: number[]; buffer: GPUBuffer }> {
  if (typeof image !== 'object' || !image || image instanceof Blob) {
    const bitmap = await bitmapOf(image);
    return toGpu(bitmap, options, studio).finally(() => bitmap.close());
  }
  const { tensorFormat = 'RGB', dataType: type = 'float32', background = [0, 0, 0] } = options;
  if (!(type in WORDS)) fail('invalid_argument', `an image cannot be a tensor of ${type}`);
  const channels = channelsOf(tensorFormat, options, type);
  const kind = isOpaqueFrame(image, studio.device) ? 'texture_external' : 'texture_2d<f32>';
  const pipeline = await studio.pipeline(shaderFor(WORDS[type], kind), (module) =>
    studio.device.createComputePipelineAsync({ layout: 'auto', compute: { module } }),
  );

  const { size, rectangle } = placeOf(sizeOf(image), options);
  const job = [
    ...[size.width, size.height, channels.length, Number(options.tensorLayout === 'NHWC')],
    ...[rectangle.x, rectangle.y, rectangle.width, rectangle.height, ...rgbaOf(background)],
    ...vectorsOf(channels),
  ];
  // A session reads a buffer in place if it ends on a whole group of four elements.
  const bytes = byteLengthOf(type, 4 * Math.ceil((size.width * size.height * channels.length) / 4));
  const groups = Math.ceil(bytes / 4 / THREADS);
  const { width, height } = sizeOf(image);
  const same = 'createView' in image ? undefined : [pipeline, width, height, bytes];
  return studio.checkedOnce('read', same, () => {
    const view = textureOf(image, studio);
    const buffer = studio.takeBuffer(bytes);
    studio.submit(pipeline, job, [view, studio.sampler, { buffer }], (encoder, group) => {
      const pass = encoder.beginComputePass();
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.dispatchWorkgroups(
        Math.min(groups, GROUPS_IN_A_ROW),
        Math.ceil(groups / GROUPS_IN_A_ROW),
      );
      pass.end();
    });
    return { type, dims: dimsOf(size, channels.length, options), buffer };
  });
}
