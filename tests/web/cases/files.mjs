// Each case runs on every backend, on this thread and behind the proxy.
import { check, equal, fails } from './expect.mjs';

const SPLIT = 'dossier été/split.onnx';
const WEIGHTS = 'poids #1 100%.bin';
const WEIGHTS_URL = `dossier été/${encodeURIComponent(WEIGHTS)}`;

/** The chains of fixtures.py double their first element in each layer. */
export async function gainOf(session, ort) {
  const dims = session.inputMetadata[0].shape;
  const x0 = new ort.Tensor(new Float32Array(dims[1]).fill(1), dims);
  return Object.values(await session.run({ x0 }))[0].data[0];
}

export default {
  async 'a model comes as bytes, a range of a buffer, a Blob or a URL'({
    create,
    options,
    bytes,
    url,
    floats,
  }) {
    const model = await bytes('fixed.onnx');
    const padded = new Uint8Array(model.length + 9);
    padded.set(model, 5);
    const sessions = [
      create(model.buffer, options),
      create(padded.subarray(5, -4), options),
      create(padded.buffer, 5, model.length, options),
      create(padded.buffer.slice(0, -4), 5, options),
      create(new Blob([model]), options),
      create(new URL(url('fixed.onnx')), options),
    ];
    padded.fill(0);
    for (const session of await Promise.all(sessions)) {
      equal((await session.run({ x: floats([1, 2, 3]) })).y.data, [-1, -2, -3]);
    }
  },

  async 'external data is listed, or found beside the model'({ ort, create, options, bytes, url }) {
    const weights = await bytes(WEIGHTS_URL);
    for (const data of [weights, weights.buffer, new Blob([weights]), url(WEIGHTS_URL)]) {
      const externalData = [{ path: `./${WEIGHTS}`, data }];
      equal(await gainOf(await create(await bytes(SPLIT), { ...options, externalData }), ort), 4);
    }
    equal(await gainOf(await create(url(SPLIT), options), ort), 4);
  },

  async 'a bad file is named'({ create, options, bytes, url, open }) {
    await fails('no_such_file', /missing\.onnx.*404/, () => open('missing'));
    await fails('invalid_model', /HTML/, () =>
      create(new TextEncoder().encode('<!doctype html>'), options),
    );
    await fails('invalid_model', /empty/, () => create(new Uint8Array(), options));
    await fails('invalid_argument', /URL, a path, a Blob or bytes/, () => create(7, options));
    await fails('unsupported', /Frobnicate/, () => open('unknown'));
    await fails('invalid_model', /not inside the model's folder/, () =>
      create(url('inner/escapes.onnx'), options),
    );
    const model = await bytes(SPLIT);
    await fails('invalid_argument', /poids.*externalData must list/, () => create(model, options));
    const externalData = [{ path: WEIGHTS, data: new Uint8Array(100) }];
    await fails('invalid_model', /cut short/, () => create(model, { ...options, externalData }));
  },

  async 'progress counts the download and then the weights'({ ort, open, backend, proxy }) {
    const events = [];
    const session = await open('large', { onProgress: (event) => events.push(event) });
    const weightBytes = 24 * 4 * 1024 ** 2;
    for (const phase of ['download', 'weights']) {
      const loaded = events.filter((event) => event.phase === phase).map((event) => event.loaded);
      check(loaded.length > 2 && loaded.at(-1) >= weightBytes, `several ${phase} events`);
      equal(
        loaded,
        loaded.toSorted((a, b) => a - b),
      );
      equal(events.findLast((event) => event.phase === phase).total, loaded.at(-1));
    }
    equal(await gainOf(session, ort), 2 ** 24);
    if (backend === 'webgpu' && !proxy) {
      const { heapCapacity, gpuBytes } = ort.memoryUsage();
      check(
        gpuBytes >= weightBytes && heapCapacity < weightBytes / 2,
        'the weights on the GPU alone',
      );
    }
  },

  async 'a signal ends a download, and the reading of weights'({
    ort,
    origin,
    create,
    open,
    options,
  }) {
    await fails('cancelled', /cancelled/, () =>
      create(`${origin}/stalled/model.onnx`, { ...options, signal: AbortSignal.timeout(100) }),
    );
    const controller = new AbortController();
    const onProgress = ({ phase }) => phase === 'weights' && controller.abort();
    await fails('cancelled', /cancelled/, () =>
      open('large', { onProgress, signal: controller.signal }),
    );
    await fails('cancelled', /cancelled/, () => open('fixed', { signal: controller.signal }));
    // The rejection does not wait for the clean-up.
    while (ort.memoryUsage().sessions > 0) await new Promise((resolve) => setTimeout(resolve, 10));
  },
};
