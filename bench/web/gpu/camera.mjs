// From a camera's frame to a mask that the GPU has drawn.
import { difference, loadCases } from '../cases.mjs';
import { check, hostToHost, open, prodding, steadyMilliseconds, warmUp } from './meters.mjs';

const CAMERA = { codedWidth: 1280, codedHeight: 720 };

/** Smooth and grey, so that no way to scale it or to turn its colours gives another picture. */
function newFrame() {
  const { codedWidth: width, codedHeight: height } = CAMERA;
  const planes = new Uint8Array(1.5 * width * height).fill(128);
  for (let i = 0; i < width * height; ++i) {
    planes[i] = 128 + 100 * Math.sin((i % width) / 90) * Math.cos(i / width / 70);
  }
  return new VideoFrame(planes, { ...CAMERA, format: 'NV12', timestamp: 0 });
}

function throughCanvas(opened, job, frame, canvas) {
  const { width, height } = canvas;
  const small = new OffscreenCanvas(width, height).getContext('2d', { willReadFrequently: true });
  const pixels = width * height;
  const planes = new Float32Array(3 * pixels);
  const images = new opened.ort.Tensor('float32', planes, [1, 3, height, width]);
  const run = hostToHost(opened, job, { images });
  const picture = new ImageData(width, height);
  return async () => {
    small.drawImage(frame, 0, 0, width, height);
    const { data } = small.getImageData(0, 0, width, height);
    for (let i = 0; i < pixels; ++i) {
      for (let c = 0; c < 3; ++c) planes[c * pixels + i] = data[4 * i + c] / 255;
    }
    const mask = (await run()).mask.data;
    for (let i = 0; i < pixels; ++i) picture.data[4 * i + 3] = 255 * mask[i];
    canvas.getContext('2d').putImageData(picture, 0, 0);
  };
}

function onTheGpu({ ort, session, device }, frame, canvas) {
  const size = { resizedWidth: canvas.width, resizedHeight: canvas.height };
  const palette = [0, 255].map((alpha) => [0, 0, 0, alpha]);
  return async () => {
    const images = await ort.Tensor.fromImage(frame, { location: 'gpu-buffer', ...size });
    const { mask } = await session.run({ images }, { wait: false });
    await mask.draw(canvas, { palette });
    images.dispose();
    mask.dispose();
    await prodding(device, device.queue.onSubmittedWorkDone());
  };
}

/** With no display a WebGPU canvas reads as blank, so one frame is drawn to a plain texture. */
async function pixelsDrawn(device, canvas, show) {
  const { width, height } = canvas;
  const usage = GPUTextureUsage.RENDER_ATTACHMENT | GPUTextureUsage.COPY_SRC;
  const texture = device.createTexture({ size: [width, height], format: 'rgba8unorm', usage });
  canvas.getContext('webgpu').getCurrentTexture = () => texture;
  await show();
  const { MAP_READ, COPY_DST } = GPUBufferUsage;
  const buffer = device.createBuffer({ size: 4 * width * height, usage: MAP_READ | COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyTextureToBuffer({ texture }, { buffer, bytesPerRow: 4 * width }, [width, height]);
  device.queue.submit([encoder.finish()]);
  await buffer.mapAsync(GPUMapMode.READ);
  return new Uint8Array(buffer.getMappedRange());
}

export async function measure(job, figures) {
  const { model, feeds, expected, tolerance } = (await loadCases(job.folder))[job.case];
  const isOurs = job.entry.startsWith('/ours/');
  const opened = await open(job, model, isOurs ? { preferredOutputLocation: 'gpu-buffer' } : {});
  const [right] = Object.values(expected(opened.ort));
  const [height, width] = right.dims.slice(-2);
  const [frame, canvas] = [newFrame(), new OffscreenCanvas(width, height)];
  const show = isOurs ? onTheGpu(opened, frame, canvas) : throughCanvas(opened, job, frame, canvas);
  await warmUp(show);
  const frameMs = await steadyMilliseconds(show, job.seconds);

  // A captured graph takes no other buffers, so the model is checked in a session of its own.
  const another = await open(job, model);
  const { mask } = await hostToHost(another, job, feeds(opened.ort))();
  check(difference([mask], [right]), tolerance, figures);
  const data = isOurs
    ? await pixelsDrawn(opened.device, canvas, show)
    : canvas.getContext('2d').getImageData(0, 0, width, height).data;
  figures.mask = Array.from(
    { length: 1024 },
    (_, i) => data[4 * ((61 * i) % (width * height)) + 3],
  );
  figures.run_ms = frameMs;
}
