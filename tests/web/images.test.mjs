// Images and frames to tensors and back, on the CPU and on the GPU.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startBrowser, startServer, WITH_CANVASES, withPage } from './support.mjs';

const isolated = await startServer();
const browser = await startBrowser({ args: WITH_CANVASES });

/** The work is given the package, and a canvas of 8 by 4 pixels: red on the left, and then blue. */
const inPage = (work) =>
  withPage(browser, isolated.url, (page) =>
    page.evaluate(`(async () => {
      const canvas = Object.assign(document.createElement('canvas'), { width: 8, height: 4 });
      const context = canvas.getContext('2d');
      for (const [x, fillStyle] of [[0, '#f00'], [4, '#00f']]) {
        Object.assign(context, { fillStyle }).fillRect(x, 0, 4, 4);
      }
      return (${work})(await import('/package/sanderling.mjs'), canvas);
    })()`),
  );

function assertNear(actual, expected, allowed, what) {
  assert.equal(actual.length, expected.length, what);
  assert.ok(
    actual.every((x, i) => Math.abs(x - expected[i]) <= allowed),
    `${what}: ${actual} is not ${expected}`,
  );
}

test('an image survives the trip through a tensor, a data URL and an element', async () => {
  const pixels = [255, 0, 51, 255, 0, 255, 102, 255];
  const results = await withPage(browser, isolated.url, (page) =>
    page.evaluate(async (pixels) => {
      const { Tensor } = await import('/package/sanderling.mjs');
      const original = new ImageData(new Uint8ClampedArray(pixels), 2, 1);
      const url = (await Tensor.fromImage(original)).toDataURL();
      const element = Object.assign(new Image(), { src: url });
      await element.decode();
      const options = { tensorLayout: 'NHWC', norm: { bias: -128, mean: 128 } };
      const trips = [url, element, await createImageBitmap(original)].map(async (image) => {
        const tensor = await Tensor.fromImage(image, options);
        return [...tensor.toImageData({ ...options, norm: { bias: -1, mean: 128 } }).data];
      });
      const resized = await Tensor.fromImage(original, { resizedWidth: 6, resizedHeight: 4 });
      return [resized.dims, ...(await Promise.all(trips))];
    }, pixels),
  );
  assert.deepEqual(results, [[1, 3, 4, 6], pixels, pixels, pixels]);
});

test('every kind of source gives the same tensor on the GPU as on the CPU', async () => {
  const [expected, ...results] = await inPage(async ({ Tensor, env }, canvas) => {
    const options = { tensorFormat: 'BGR', norm: { bias: [-100, -110, -120], mean: [50, 60, 70] } };
    const element = Object.assign(new Image(), { src: canvas.toDataURL() });
    await element.decode();
    const data = canvas.getContext('2d').getImageData(0, 0, 8, 4);
    const device = await env.webgpu.device;
    const usage = GPUTextureUsage.TEXTURE_BINDING | GPUTextureUsage.COPY_DST;
    const texture = device.createTexture({ size: [8, 4], format: 'rgba8unorm', usage });
    device.queue.writeTexture({ texture }, data.data, { bytesPerRow: 32 }, [8, 4]);
    const frame = new VideoFrame(canvas, { timestamp: 0 });
    const opaque = new VideoFrame(canvas, { timestamp: 0, alpha: 'discard' });
    const bitmap = await createImageBitmap(canvas);

    const results = [[...(await Tensor.fromImage(canvas, options)).data]];
    for (const image of [canvas, element, element.src, data, bitmap, frame, opaque, texture]) {
      const tensor = await Tensor.fromImage(image, { ...options, location: 'gpu-buffer' });
      results.push([...(await tensor.getData(true))]);
    }
    for (const each of [frame, opaque]) each.close();
    return results;
  });
  results.forEach((result, i) => assertNear(result, expected, 1e-5, `source ${i}`));
});

test('an image is stretched, letterboxed or cropped, in any type and layout', async () => {
  const results = await inPage(async ({ Tensor }, canvas) => {
    const results = [];
    for (const fit of ['fill', 'contain', 'cover']) {
      for (const [location, dataType] of [
        ['cpu', 'uint8'],
        ['gpu-buffer', 'uint8'],
        ['gpu-buffer', 'float16'],
        ['gpu-buffer', 'float32'],
      ]) {
        const size = fit === 'cover' ? { width: 2, height: 4 } : { width: 2, height: 3 };
        const how = { fit, location, dataType, background: [0, 114, 0], norm: { mean: 1 } };
        const tensor = await Tensor.fromImage(canvas, { ...how, ...size, tensorLayout: 'NHWC' });
        results.push([fit, `${location} ${dataType}`, [...(await tensor.getData(true))]]);
      }
    }
    return results;
  });
  const [row, margin] = [
    [255, 0, 0, 0, 0, 255],
    [0, 114, 0, 0, 114, 0],
  ];
  const rows = {
    fill: [row, row, row],
    contain: [margin, row, margin],
    cover: [row, row, row, row],
  };
  for (const [fit, how, elements] of results)
    assertNear(elements, rows[fit].flat(), 0.01, `${fit}, ${how}`);
});

test('a shrinking image is averaged on the GPU, and a large one is whole', async () => {
  const [small, corner] = await inPage(async ({ Tensor }) => {
    const [width, height] = [1600, 1000];
    const data = new Uint8ClampedArray(4 * width * height).map((_, i) => ((i >> 2) % 8 ? 0 : 240));
    const read = async (size) =>
      (
        await Tensor.fromImage(
          { data, width, height },
          { ...size, location: 'gpu-buffer', norm: { mean: 1 } },
        )
      ).getData(true);
    return [
      [...(await read({ width: 200, height: 125 })).slice(0, 4)],
      [...(await read({})).slice(-8)],
    ];
  });
  assertNear(small, [30, 30, 30, 30], 0.1, 'one column in eight');
  assertNear(corner, [240, 0, 0, 0, 0, 0, 0, 0], 0.1, 'the last pixels');
});

test('a picture, a mask and classes are drawn alike from the GPU and from the CPU', async () => {
  const results = await inPage(async ({ Tensor, env }) => {
    const device = await env.webgpu.device;
    const palette = [
      [0, 0, 0, 0],
      [255, 0, 0],
      [0, 0, 255],
    ];
    const pictures = [
      ['float32', [1, 0, 0.2, 0.4, 0, 1], [1, 3, 1, 2], {}],
      ['uint8', [1, 2, 3, 4, 5, 6], [1, 1, 2, 3], { tensorLayout: 'NHWC', format: 'BGR' }],
      ['float16', [0.2, 7], [1, 2], {}],
      ['float32', [0, 1], [1, 1, 2], { palette }],
      ['int64', [2, 1], [1, 2, 1], { palette }],
      ['float32', [5, 0, 1, 1, 2, 3], [3, 1, 2], { palette }],
    ];
    const results = [];
    for (const [type, elements, dims, options] of pictures) {
      const onCpu = new Tensor(type, elements, dims);
      const buffer = device.createBuffer({
        size: 32,
        usage: GPUBufferUsage.STORAGE,
        mappedAtCreation: true,
      });
      new Uint8Array(buffer.getMappedRange()).set(new Uint8Array(onCpu.data.buffer));
      buffer.unmap();
      for (const tensor of [onCpu, Tensor.fromGpuBuffer(buffer, { dataType: type, dims })]) {
        const canvas = new OffscreenCanvas(9, 9);
        await tensor.draw(canvas, options);
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
        copy.drawImage(canvas, 0, 0);
        results.push([
          tensor.location,
          [...copy.getImageData(0, 0, canvas.width, canvas.height).data],
        ]);
      }
    }
    return results;
  });
  const expected = [
    [255, 51, 0, 255, 0, 102, 255, 255],
    [3, 2, 1, 255, 6, 5, 4, 255],
    [51, 51, 51, 255, 255, 255, 255, 255],
    [0, 0, 0, 0, 255, 0, 0, 255],
    [0, 0, 255, 255, 255, 0, 0, 255],
    [0, 0, 0, 0, 0, 0, 255, 255],
  ];
  assert.deepEqual(
    results,
    expected.flatMap((pixels) => [
      ['cpu', pixels],
      ['gpu-buffer', pixels],
    ]),
  );
});

test('what is no image, and a canvas that is taken, are named', async () => {
  const messages = await inPage(async ({ Tensor }, canvas) => {
    const onGpu = (image, more) => Tensor.fromImage(image, { location: 'gpu-buffer', ...more });
    const failures = [
      onGpu(document.createElement('video')),
      onGpu({ width: 1, height: 1 }),
      onGpu(canvas, { fit: 'snug' }),
      onGpu(canvas).then((tensor) => tensor.draw(canvas)),
      new Tensor('float32', [1, 2], [2, 1, 1]).draw(canvas),
    ];
    return Promise.all(
      failures.map((work) => work.catch(({ code, message }) => `${code} ${message}`)),
    );
  });
  [/no pixels/, /cannot read the image/, /not 'snug'/, /another context/, /not one image/].forEach(
    (words, i) => {
      assert.match(messages[i], /^invalid_argument/);
      assert.match(messages[i], words);
    },
  );
});
