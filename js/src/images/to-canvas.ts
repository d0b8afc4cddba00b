// Draws a tensor that is on the GPU, with no readback.
import type * as api from '../../types/index.js';
import { fail } from '../errors.js';
import { pictureOf, vectorsOf, type Picture } from './formats.js';
import { contextOf, type Canvas } from './on-cpu.js';
import type { Studio } from './studio.js';

/** Every canvas takes it. */
const FORMAT = 'rgba8unorm';
const BYTE = 'f32(extractBits(words[i / 4], i % 4 * 8, 8))';
const ELEMENTS: Partial<Record<api.Tensor.Type, string>> = {
  float32: 'bitcast<f32>(words[i])',
  float16: 'unpack2x16float(words[i / 2])[i % 2]',
  uint8: BYTE,
  bool: BYTE,
  int32: 'f32(i32(words[i]))',
  int64: 'f32(i32(words[2 * i]))',
};
const METHODS: Record<Picture['method'], string> = {
  channels: `var colour = vec4f(255);
    for (var c = 0u; c < count; c++) { colour[u32(job.places[c])] = level(pixel, c); }`,
  blend: 'let colour = mix(job.palette[0], job.palette[1], saturate(level(pixel, 0) / 255));',
  index: 'let colour = job.palette[u32(i32(element(pixel, 0))) % u32(job.colours)];',
  largest: `var best = 0u;
    for (var c = 1u; c < count; c++) { if (element(pixel, c) > element(pixel, best)) { best = c; } }
    let colour = job.palette[best % u32(job.colours)];`,
};

// One triangle covers the canvas, which has a pixel for each of the tensor's.
const shaderFor = (element: string, method: string): string => `
struct Job {
  size: vec2f, count: f32, channels_last: f32,
  places: vec4f, bias: vec4f, mean: vec4f,
  colours: f32, palette: array<vec4f>,
}
@group(0) @binding(0) var<storage> job: Job;
@group(0) @binding(1) var<storage> words: array<u32>;

fn element(pixel: u32, c: u32) -> f32 {
  let pixels = u32(job.size.x) * u32(job.size.y);
  let i = select(c * pixels + pixel, pixel * u32(job.count) + c, job.channels_last > 0);
  return ${element};
}

fn level(pixel: u32, c: u32) -> f32 { return (element(pixel, c) - job.bias[c]) * job.mean[c]; }

@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
  return vec4f(f32(i % 2) * 4 - 1, f32(i / 2) * 4 - 1, 0, 1);
}

@fragment fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f {
  let pixel = u32(at.y) * u32(job.size.x) + u32(at.x);
  let count = u32(job.count);
  ${method}
  let straight = saturate(colour / 255);
  return vec4f(straight.rgb * straight.a, straight.a);
}`;

const devices = new WeakMap<GPUCanvasContext, GPUDevice>();

export async function toCanvas(
  tensor: api.Tensor,
  canvas: Canvas,
  options: api.TensorToImageOptions,
  studio: Studio,
  isOurs: boolean,
): Promise<void> {
  const { device } = studio;
  const { width, height, count, method, channels, palette } = pictureOf(tensor, options);
  const element =
    ELEMENTS[tensor.type] ?? fail('unsupported', `a tensor of ${tensor.type} cannot be drawn`);
  const context = contextOf<GPUCanvasContext>(canvas, 'webgpu');
  const pipeline = await studio.pipeline(shaderFor(element, METHODS[method]), (module) =>
    device.createRenderPipelineAsync({
      layout: 'auto',
      vertex: { module },
      fragment: { module, targets: [{ format: FORMAT }] },
    }),
  );

  const job = [
    ...[width, height, count, Number(options.tensorLayout === 'NHWC')],
    ...vectorsOf(channels),
    ...[palette.length, 0, 0, 0, ...palette.flat()],
  ];
  const same = isOurs ? [pipeline, width, height, job.length] : undefined;
  await studio.checkedOnce('draw', same, () => {
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    if (devices.get(context) !== device)
      context.configure({ device, format: FORMAT, alphaMode: 'premultiplied' });
    devices.set(context, device);
    const view = context.getCurrentTexture().createView();
    studio.submit(pipeline, job, [{ buffer: tensor.gpuBuffer }], (encoder, group) => {
      const pass = encoder.beginRenderPass({
        colorAttachments: [{ view, loadOp: 'clear', storeOp: 'store' }],
      });
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, group);
      pass.draw(3);
      pass.end();
    });
  });
}
