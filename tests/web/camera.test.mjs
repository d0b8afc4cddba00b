import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { serveExample } from '../../examples/serve.mjs';
import { FIXTURES, startBrowser, WITH_CANVASES, withPage } from './support.mjs';

const server = await serveExample('camera', 0, { '/fixtures': FIXTURES });
after(() => server.close());
const CAMERA = ['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream'];
const withGpu = await startBrowser({ args: [...WITH_CANVASES, ...CAMERA] });
const plain = await startBrowser({ webgpu: false });
const pageFor = (model) => `${server.url}/?model=/fixtures/${model}`;

/** Red on the left, and blue on the right. */
async function recordFilm(page) {
  const bytes = await page.evaluate(async () => {
    const canvas = Object.assign(document.createElement('canvas'), { width: 64, height: 48 });
    const pen = canvas.getContext('2d');
    const recorder = new MediaRecorder(canvas.captureStream(), { mimeType: 'video/webm' });
    const recorded = new Promise((resolve) => (recorder.ondataavailable = resolve));
    recorder.start();
    for (let frame = 0; frame < 30; ++frame) {
      Object.assign(pen, { fillStyle: '#f00' }).fillRect(0, 0, 32, 48);
      Object.assign(pen, { fillStyle: '#00f' }).fillRect(32, 0, 32, 48);
      await new Promise((resume) => setTimeout(resume, 30));
    }
    recorder.stop();
    return [...new Uint8Array(await (await recorded).data.arrayBuffer())];
  });
  return { name: 'film.webm', mimeType: 'video/webm', buffer: Buffer.from(bytes) };
}

/** Whether the screen has the mask's colour on the film's left, and on its right. */
async function maskedSides(page) {
  const picture = await page.locator('figure').screenshot();
  return page.evaluate(
    async (url) => {
      const image = await createImageBitmap(await (await fetch(url)).blob());
      const pen = new OffscreenCanvas(2, 1).getContext('2d');
      pen.drawImage(image, 0, 0, 2, 1);
      const { data } = pen.getImageData(0, 0, 2, 1);
      return [data[1], data[5]].map((green) => green > 80);
    },
    `data:image/png;base64,${picture.toString('base64')}`,
  );
}

for (const [browser, device] of [
  [withGpu, /swiftshader/i],
  [plain, /WebAssembly/],
]) {
  test(`the camera page masks a video file on ${device.source}, and stops`, () =>
    withPage(browser, pageFor('small/redness.onnx'), async (page) => {
      await page.setInputFiles('#film', await recordFilm(page));
      assert.match(await page.getByText('frames a second').innerText(), device);
      assert.deepEqual(await maskedSides(page), [true, false]);
      await page.click('#stop');
      await page.getByText('Stopped.').waitFor();
      assert.deepEqual(await maskedSides(page), [false, false]);
    }));
}

test('on the camera it reads nothing back, takes another model, and lets the camera go', () =>
  withPage(withGpu, pageFor('small/redness.onnx'), async (page) => {
    await page.click('#camera');
    await page.getByText('frames a second').waitFor();
    // The self-check has read its answers by now.
    await page.evaluate(() => {
      const { mapAsync } = GPUBuffer.prototype;
      GPUBuffer.prototype.mapAsync = function (...parts) {
        globalThis.mapped = Math.max(globalThis.mapped ?? 0, this.size);
        return mapAsync.apply(this, parts);
      };
      const { getCurrentTexture } = GPUCanvasContext.prototype;
      GPUCanvasContext.prototype.getCurrentTexture = function () {
        globalThis.drawn = (globalThis.drawn ?? 0) + 1;
        return getCurrentTexture.call(this);
      };
    });
    await page.waitForFunction('globalThis.drawn > 3');
    assert.ok((await page.evaluate('globalThis.mapped ?? 0')) < 256 * 24);

    await page.setInputFiles('#model', join(FIXTURES, 'small/classes.onnx'));
    await page.waitForFunction('document.querySelector("canvas").height === 8');
    const track = await page.evaluateHandle(
      'document.querySelector("video").srcObject.getTracks()[0]',
    );
    await page.click('#stop');
    assert.equal(await track.evaluate(({ readyState }) => readyState), 'ended');
  }));

test('it says what is wrong with a camera, a video, a download and a model', () =>
  withPage(plain, pageFor('none.onnx'), async (page) => {
    const says = (words) => page.locator('.failed').getByText(words).waitFor();
    await page.click('#camera');
    await says('There is no camera');
    await page.setInputFiles('#film', join(FIXTURES, 'small/fixed.onnx'));
    await says('cannot play that video');
    await page.setInputFiles('#film', await recordFilm(page));
    await says(/none\.onnx.*404/);
    await page.setInputFiles('#model', join(FIXTURES, 'small/fixed.onnx'));
    await says('an RGB image');
    await page.setInputFiles('#model', join(FIXTURES, 'small/redness.onnx'));
    await page.getByText('frames a second').waitFor();
  }));
