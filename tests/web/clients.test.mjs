// Bundlers, and libraries that were written for ONNX Runtime, on the packed package.
import assert from 'node:assert/strict';
import { copyFile, cp } from 'node:fs/promises';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { promisify } from 'node:util';
import { difference } from '../../bench/web/cases.mjs';
import { ISOLATION } from '../../scripts/web.mjs';
import {
  checkIsLean,
  FIXTURES,
  importFrom,
  PEER,
  PROJECT,
  SLOW,
  startBrowser,
  startServer,
  withPage,
} from './support.mjs';

const sources = join(import.meta.dirname, 'project');
await cp(sources, PROJECT, { recursive: true });
await copyFile(join(sources, 'clients.js'), join(PEER, 'clients.mjs'));

const VAD = { '/vad': join(PEER, 'node_modules/@ricky0123/vad-web/dist') };
const files = await startServer(VAD, { headers: { 'access-control-allow-origin': '*' } });
const browser = await startBrowser();
const webnnBrowser = await startBrowser({ webnn: true });
const vite = await importFrom(PROJECT, 'vite');
const theirs = await importFrom(PEER, './clients.mjs');
const ours = await importFrom(PROJECT, './clients.js');
const quietly = { root: PROJECT, logLevel: 'error' };

await vite.build({ ...quietly, build: { outDir: 'vite' } });
const built = await startServer({ '': join(PROJECT, 'vite') });

async function developWith(name) {
  const { createServer } = await importFrom(PROJECT, name);
  const options = {
    server: { host: '127.0.0.1', headers: ISOLATION },
    optimizeDeps: { force: true, entries: ['main.js'] },
  };
  const server = await (await createServer({ ...quietly, ...options })).listen();
  after(() => server.close());
  return server.resolvedUrls.local[0];
}

const BUNDLERS = {
  async 'vite build'() {
    await checkIsLean(join(PROJECT, 'vite'));
    return built.url;
  },
  async 'vite 7 build'() {
    await (await importFrom(PROJECT, 'vite7')).build({ ...quietly, build: { outDir: 'vite7' } });
    await checkIsLean(join(PROJECT, 'vite7'));
    return (await startServer({ '': join(PROJECT, 'vite7') })).url;
  },
  'vite dev': () => developWith('vite'),
  'vite 7 dev': () => developWith('vite7'),
  async webpack() {
    const { default: webpack } = await importFrom(PROJECT, 'webpack');
    const output = { path: join(PROJECT, 'webpack'), clean: true };
    const stats = await promisify(webpack)({
      mode: 'production',
      context: PROJECT,
      entry: './main.js',
      output,
      performance: false,
    });
    const ours = ({ moduleName }) => !moduleName?.includes('@huggingface');
    const { errors, warnings } = stats.toJson('errors-warnings');
    assert.deepEqual([...errors, ...warnings.filter(ours)], []);
    await checkIsLean(output.path);
    await copyFile(join(sources, 'index.html'), join(output.path, 'index.html'));
    return (await startServer({ '': output.path })).url;
  },
};

for (const [bundler, start] of Object.entries(BUNDLERS)) {
  test(`${bundler} needs no configuration`, async () => {
    const [url, model] = [await start(), `${files.url}/fixtures/small/fixed.onnx`];
    const check = (where, ways) =>
      withPage(where, url, async (page) => {
        await page.waitForFunction('globalThis.app');
        for (const [call, backend, proxy] of ways) {
          const request = JSON.stringify({ model, backend, proxy });
          assert.deepEqual(await page.evaluate(`app.${call}(${request})`), [-1, -2, -3]);
        }
      });
    await check(browser, [
      ['negate', 'wasm', false],
      ['negate', 'webgpu', false],
      ['negate', 'wasm', true],
      ['negateInWorker', 'wasm', false],
    ]);
    await check(webnnBrowser, [
      ['negate', 'webnn', false],
      ['negate', 'webnn', true],
    ]);
  });
}

const inPage = (name, ...parts) =>
  withPage(browser, built.url, (page) =>
    page.evaluate(
      async ([name, parts]) => (await globalThis.app.clients())[name](...parts),
      [name, parts],
    ),
  );

describe('transformers.js gives the same MiniLM embeddings', () => {
  const folder = join(FIXTURES, 'real');
  const PLACES = {
    Node: (options) => ours.embed(folder, options),
    Chromium: (options) => inPage('embed', '/fixtures/real/', options),
  };
  // The quantised file is chaotic: ONNX Runtime differs from itself by as much between settings.
  const TOLERANCES = { fp32: 1e-4, q8: 0.2 };
  for (const [place, device, dtype] of [
    ['Node', 'cpu', 'fp32'],
    ['Node', 'webgpu', 'fp32'],
    ['Chromium', 'wasm', 'fp32'],
    ['Chromium', 'wasm', 'q8'],
    ['Chromium', 'webgpu', 'fp32'],
  ]) {
    test(`in ${place} on ${device}, in ${dtype}`, async (t) => {
      const expected = await theirs.embed(folder, { dtype });
      const session_options = {
        extra: { session: { disable_cpu_ep_fallback: device === 'webgpu' } },
      };
      const actual = await PLACES[place]({ device, dtype, session_options });
      assert.equal(expected.placement, undefined);
      assert.equal(actual.placement.backend, device === 'webgpu' ? 'webgpu' : 'cpu');
      const error = difference([actual], [expected]);
      t.diagnostic(`off by ${error}`);
      assert.ok(error < TOLERANCES[dtype]);
    });
  }
});

describe('transformers.js generates the same text with SmolLM2', SLOW, () => {
  const folder = join(FIXTURES, 'real');
  const PLACES = {
    Node: (options) => ours.chat(folder, options),
    Chromium: (options) => inPage('chat', '/fixtures/real/', options),
  };
  for (const [place, device, dtype] of [
    ['Node', 'cpu', 'fp32'],
    ['Node', 'webgpu', 'q4f16'],
    ['Chromium', 'wasm', 'q4'],
    ['Chromium', 'webgpu', 'q4'],
  ]) {
    test(`in ${place} on ${device}, in ${dtype}`, async () => {
      const expected = await theirs.chat(folder, { dtype });
      const session_options = {
        extra: { session: { disable_cpu_ep_fallback: device === 'webgpu' } },
      };
      const actual = await PLACES[place]({ device, dtype, session_options });
      assert.match(expected.text, /Paris/);
      assert.equal(actual.text, expected.text);
      assert.equal(actual.placement.backend, device === 'webgpu' ? 'webgpu' : 'cpu');
      assert.equal(actual.statistics.compiles, 1);
    });
  }
});

test('vad-web finds the same speech, in Node and in Chromium', async () => {
  const urls = [`${files.url}/vad/silero_vad_legacy.onnx`, `${files.url}/fixtures/real/speech.f32`];
  const expected = await theirs.findSpeech(...urls);
  assert.equal(expected.length, 3);
  assert.deepEqual(await ours.findSpeech(...urls), expected);
  assert.deepEqual(await inPage('findSpeech', ...urls), expected);
});
