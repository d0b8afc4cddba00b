// transformers.js on the packed package, in the folder that Next.js makes for deployment.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFile, cp, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { promisify } from 'node:util';
import { difference } from '../../bench/web/cases.mjs';
import { ROOT, serve } from '../../scripts/web.mjs';
import {
  checkIsLean,
  FIXTURES,
  importFrom,
  PEER,
  PROJECT,
  SLOW,
  startBrowser,
  withPage,
} from './support.mjs';

const SOURCES = join(import.meta.dirname, 'next');
const SITE = join(ROOT, 'build/web/next');
const MODELS = join(FIXTURES, 'real');
const SENTENCES = ['Sanderlings run along the edge of the sea.', 'They feed in the wet sand.'];
const env = { ...process.env, NEXT_TELEMETRY_DISABLED: '1' };
const run = promisify(execFile);

/** To a folder with no node_modules above it, which would make up for a file that was left out. */
async function deploy(bundler, folder) {
  await rm(join(SITE, '.next'), { recursive: true, force: true });
  await run(join(SITE, 'node_modules/.bin/next'), ['build', `--${bundler}`], { cwd: SITE, env });
  const whole = { recursive: true, verbatimSymlinks: true };
  await cp(join(SITE, '.next/standalone'), folder, whole);
  await cp(join(SITE, '.next/static'), join(folder, '.next/static'), whole);
  await cp(join(MODELS, 'Xenova'), join(folder, 'public/models/Xenova'), {
    recursive: true,
    dereference: true,
  });
}

/** Its server takes port 0 for 3000, so a free one is found first. */
async function start(cwd) {
  const { url, close } = await serve({});
  close();
  const { hostname: HOSTNAME, port: PORT } = new URL(url);
  const server = spawn(process.execPath, ['server.js'], {
    cwd,
    env: { ...env, HOSTNAME, PORT },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  await new Promise((resolve, reject) => {
    server.stdout.on('data', (text) => text.includes('Ready') && resolve());
    server.on('exit', (code) => reject(new Error(`the server ended with ${code}`)));
  });
  return { url, server };
}

describe("Next.js with output: 'standalone'", SLOW, () => {
  let expected;
  before(async () => {
    const tarball = join(PROJECT, 'sanderling.tgz');
    await run(join(ROOT, 'scripts/install-project'), [SOURCES, SITE, tarball]);
    await cp(SOURCES, SITE, { recursive: true });
    await copyFile(join(SOURCES, 'embed.js'), join(PEER, 'embed.mjs'));
    expected = await (await importFrom(PEER, './embed.mjs')).embed(MODELS, SENTENCES);
    assert.equal(expected.placement, undefined);
  });

  function check(actual) {
    assert.equal(actual.placement.backend, 'cpu');
    assert.ok(difference([actual], [expected]) < 1e-4);
  }

  for (const bundler of ['turbopack', 'webpack']) {
    describe(bundler, () => {
      let folder, url, server;
      before(async () => {
        folder = await mkdtemp(join(tmpdir(), 'sanderling-'));
        await deploy(bundler, folder);
        ({ url, server } = await start(folder));
      });
      after(async () => {
        if (server?.kill('SIGKILL')) await once(server, 'exit');
        await rm(folder, { recursive: true });
      });

      async function post(route, request) {
        const body = JSON.stringify(request);
        const response = await fetch(`${url}/${route}`, { method: 'POST', body });
        assert.equal(response.status, 200);
        return response.json();
      }

      test("a route handler gives ONNX Runtime's embeddings", async () =>
        check(await post('embed', [MODELS, SENTENCES])));

      test('so does a page', async () =>
        withPage(await startBrowser(), url, async (page) => {
          await page.waitForFunction('globalThis.embed');
          check(await page.evaluate((texts) => globalThis.embed('/models/', texts), SENTENCES));
        }));

      test("the page's scripts have no WebAssembly inside", () =>
        checkIsLean(join(folder, '.next/static')));

      test('a route handler can import the package itself', async () =>
        assert.deepEqual(await post('negate', join(FIXTURES, 'small/fixed.onnx')), [-1, -2, -3]));
    });
  }
});
