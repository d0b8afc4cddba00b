// Servers that fail, and files that are kept in the browser's storage.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { FIXTURES, importPackage, startBrowser, startServer, withPage } from './support.mjs';

const MIB = 1 << 20;
const fixture = (name) => readFileSync(join(FIXTURES, 'small', name));

/** The model with a doc_string of so many bytes before all else. */
function padded(model, bytes) {
  const length = [0, 7, 14, 21].map((shift) => ((bytes >> shift) & 127) | (shift < 21 ? 128 : 0));
  return Buffer.concat([Buffer.from([0x32, ...length]), Buffer.alloc(bytes, 'x'), model]);
}

/** What the server does for each name, and the Range of each request that it has had. */
const files = new Map();
let lastFile = 0;

function serveFile(request, response) {
  const file = files.get(request.url.split('/')[2]);
  const { status, breaksAfter, etag, gzip, ranges = true, external } = file;
  file.requests.push(request.headers.range ?? 'all');
  if (status && (!external || request.url.endsWith('.bin')))
    return response.writeHead(status).end();
  if (gzip) {
    const body = gzipSync(file.bytes);
    return response
      .writeHead(200, { 'content-encoding': 'gzip', 'content-length': body.length })
      .end(body);
  }
  const start = Number((ranges && /\d+/.exec(request.headers.range)?.[0]) ?? 0);
  const body = file.bytes.subarray(start);
  response.writeHead(start ? 206 : 200, { 'content-length': body.length, ...(etag && { etag }) });
  if (!(body.length > breaksAfter)) return response.end(body);
  file.onBreak?.(file);
  // A browser drops what its page has not read when a connection breaks.
  response.write(body.subarray(0, breaksAfter), () => setTimeout(() => response.destroy(), 1000));
}

const server = await startServer({ '/files': serveFile });
const otherOrigin = await startServer({ '/files': serveFile });
const browser = await startBrowser();
const ort = await importPackage();

function newFile(how, { url: origin } = server) {
  const name = String(++lastFile);
  const file = {
    bytes: fixture('fixed.onnx'),
    requests: [],
    url: `${origin}/files/${name}/model.onnx`,
    ...how,
  };
  files.set(name, file);
  return file;
}

/** Gives the first output's name and the totals that progress reported, or else the error. */
async function load(ort, [url, options, proxy]) {
  const totals = new Set();
  const onProgress = ({ phase, total }) => phase === 'download' && totals.add(total);
  ort.env.wasm.proxy = proxy;
  try {
    const session = await ort.InferenceSession.create(url, {
      ...options,
      executionProviders: ['wasm'],
      onProgress,
    });
    await session.release();
    return { output: session.outputNames.at(-1), totals: [...totals] };
  } catch ({ code, message, url, status }) {
    return { code, message, url, status };
  }
}

const inPage = (page, work, argument) =>
  page.evaluate(
    `import('/package/sanderling.mjs').then((ort) => (${work})(ort, ${JSON.stringify(argument)}))`,
  );

const PLACES = {
  Node: (url) => load(ort, [url, {}, false]),
  Chromium: (url) => withPage(browser, server.url, (page) => inPage(page, load, [url, {}, false])),
  "Chromium's proxy": (url) =>
    withPage(browser, server.url, (page) => inPage(page, load, [url, {}, true])),
};

for (const [place, loadFrom] of Object.entries(PLACES)) {
  describe(`in ${place}`, () => {
    test('a refusal has its URL and its status, for external data too', async () => {
      for (const [status, code] of [
        [404, 'no_such_file'],
        [403, 'download_failed'],
        [503, 'download_failed'],
      ]) {
        const { url } = newFile({ status });
        const { message, ...error } = await loadFrom(url);
        assert.deepEqual(error, { code, url, status });
        assert.ok(message.includes(`'${url}': the server answered ${status}`), message);
      }
      const split = newFile({
        status: 503,
        external: true,
        bytes: fixture('dossier été/split.onnx'),
      });
      const { code, url, status } = await loadFrom(split.url);
      assert.deepEqual([code, status, url.slice(-4)], ['download_failed', 503, '.bin']);
    });

    test('a broken connection is taken up again, if the file is still the same', async () => {
      const breaking = { bytes: padded(fixture('fixed.onnx'), MIB), breaksAfter: 0.75 * MIB };
      const good = newFile({ ...breaking, etag: '"1"' });
      assert.deepEqual(await loadFrom(good.url), { output: 'y', totals: [breaking.bytes.length] });
      assert.match(good.requests.join(), /^all(,bytes=\d+-)+$/);
      for (const how of [
        {},
        { etag: '"1"', ranges: false },
        { etag: '"1"', onBreak: (file) => (file.etag = '"2"') },
      ]) {
        const { code, message } = await loadFrom(newFile({ ...breaking, ...how }).url);
        assert.equal(code, 'download_failed');
        assert.match(
          message,
          new RegExp(`connection broke after \\d+ of ${breaking.bytes.length} bytes`),
        );
      }
    });

    test('a compressed file has no total until it has all come', async () => {
      const { url, bytes } = newFile({ gzip: true, bytes: padded(fixture('fixed.onnx'), MIB) });
      assert.deepEqual(await loadFrom(url), { output: 'y', totals: [0, bytes.length] });
    });
  });
}

test('a server that gives no answer, or none to this page, is named', async () => {
  const { code, message } = await PLACES.Chromium(newFile({}, otherOrigin).url);
  assert.equal(code, 'download_failed');
  assert.ok(message.includes(`CORS headers do not allow ${server.url}`), message);
  const hangsUp = await startServer({ '/files': (request) => request.destroy() });
  assert.match(
    (await PLACES.Node(`${hangsUp.url}/files/model.onnx`)).message,
    /no answer came \(.+\)/,
  );
});

for (const proxy of [false, true]) {
  const storing = (work) =>
    withPage(browser, server.url, (page) =>
      work(
        (file, storeFiles = 'revalidate') => inPage(page, load, [file.url, { storeFiles }, proxy]),
        () => inPage(page, (ort) => ort.storedFiles.list()),
        page,
      ),
    );

  describe(`stored files${proxy ? ', by proxy' : ''}`, () => {
    test('one is used while the server has that version or is down, or without asking', () =>
      storing(async (open, list) => {
        const file = newFile({ etag: '"1"' });
        await open(file, false);
        assert.deepEqual(await list(), []);
        await open(file);
        assert.deepEqual(await list(), [
          { url: file.url, bytes: file.bytes.length, complete: true },
        ]);

        // Of the same length and version, so only a download could show it.
        file.bytes = Buffer.from(
          file.bytes.toString('latin1').replaceAll('\x01y', '\x01w'),
          'latin1',
        );
        assert.equal((await open(file)).output, 'y');
        file.etag = '"2"';
        const asked = file.requests.length;
        assert.deepEqual([(await open(file, 'trust')).output, file.requests.length], ['y', asked]);
        assert.equal((await open(file)).output, 'w');
        file.status = 503;
        assert.equal((await open(file)).output, 'w');
        file.status = 403;
        assert.equal((await open(file)).status, 403);
      }));

    test('a later visit downloads only the rest', () =>
      storing(async (open, list, page) => {
        const bytes = padded(fixture('fixed.onnx'), 24 * MIB);
        const file = newFile({ bytes, etag: '"1"', breaksAfter: 23 * MIB, ranges: false });
        assert.equal((await open(file)).code, 'download_failed');
        const [part] = await list();
        assert.ok(part.bytes >= 16 * MIB && !part.complete);

        await page.reload();
        Object.assign(file, { ranges: true, breaksAfter: undefined, requests: [] });
        assert.equal((await open(file)).output, 'y');
        assert.deepEqual(file.requests, ['all', `bytes=${part.bytes}-`]);
        assert.deepEqual(await list(), [{ url: file.url, bytes: bytes.length, complete: true }]);
      }));

    test('sessions that want one at once share it, and it can be evicted', () =>
      storing(async (open, list, page) => {
        const [first, second] = [newFile({}), newFile({})];
        await Promise.all([first, first, second].map((file) => open(file, 'trust')));
        assert.equal(first.requests.length, 1);
        await inPage(page, (ort, url) => ort.storedFiles.evict(url), new URL(first.url).pathname);
        assert.deepEqual(
          (await list()).map(({ url }) => url),
          [second.url],
        );
        await inPage(page, (ort) => ort.storedFiles.evict());
        assert.deepEqual(await list(), []);
      }));
  });
}

test('a storage that is full, damaged or closed costs only the download', () =>
  withPage(browser, server.url, async (page) => {
    const warnings = [];
    page.on('console', (message) => warnings.push(message.text()));
    const file = newFile({ etag: '"1"' });
    const open = async () =>
      (await inPage(page, load, [file.url, { storeFiles: 'trust' }, false])).output;
    await open();
    await page.evaluate(async () => {
      const cache = await caches.open((await caches.keys())[0]);
      await cache.delete((await cache.keys())[0]);
    });
    assert.deepEqual([await open(), file.requests.length, warnings], ['y', 2, []]);

    await inPage(page, (ort) => ort.storedFiles.evict());
    for (const method of ['Cache.prototype.put', 'CacheStorage.prototype.open']) {
      await page.evaluate(`void (${method} = () => Promise.reject(new Error('no room')))`);
      assert.equal(await open(), 'y');
      assert.match(warnings.splice(0).join(), /is not stored: no room/);
    }
    assert.deepEqual(await inPage(page, (ort) => ort.storedFiles.list()), []);
  }));

test('a large download moves from memory to a Blob, and its weights can still be read', async () => {
  const { url } = newFile({ bytes: padded(fixture('wide.onnx'), 40 * MIB) });
  const result = await withPage(browser, server.url, (page) =>
    page.evaluate(async (url) => {
      const ort = await import('/package/sanderling.mjs');
      const [wait, { blob }] = [setTimeout, Response.prototype];
      globalThis.setTimeout = (work, ms) => wait(work, Math.min(ms, 500));
      const moved = new Promise((resolve) => {
        Response.prototype.blob = function () {
          return blob.call(this).finally(() => wait(resolve));
        };
      });
      // With an open dimension, the weights are read in the first run.
      const session = await ort.InferenceSession.create(url, { executionProviders: ['wasm'] });
      await moved;
      let reads = 0;
      const { slice } = Blob.prototype;
      Blob.prototype.slice = function (...range) {
        ++reads;
        return slice.apply(this, range);
      };
      const x = new ort.Tensor(new Float32Array(512).fill(3), [1, 512]);
      return [(await session.run({ x })).y.data[511], reads > 0];
    }, url),
  );
  assert.deepEqual(result, [3, true]);
});
