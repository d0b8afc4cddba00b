// Where the tests find the installed package, and how they reach it from Node and from a page.
import assert from 'node:assert/strict';
import { readdir, readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { after } from 'node:test';
import { pathToFileURL } from 'node:url';
import { launchChromium, launchWebNN, ROOT, serve } from '../../scripts/web.mjs';

export const PROJECT = join(ROOT, 'build/web/project');
export const PEER = join(ROOT, 'build/web/peer');
export const FIXTURES = join(ROOT, 'build/web/fixtures');
export const PACKAGE = join(PROJECT, 'node_modules/sanderling');

/** The options of a test that only `make test-all` runs. */
export const SLOW = { skip: !process.env.SANDERLING_SLOW_TESTS && 'slow: `make test-all` runs it' };

export function importFrom(project, name) {
  return import(pathToFileURL(createRequire(join(project, 'package.json')).resolve(name)));
}

export const importPackage = (entry = 'sanderling') =>
  import(pathToFileURL(join(PACKAGE, `dist/${entry}.node.mjs`)));

/** Whether a script has WebAssembly inside it, which is gzip as base64. */
export const embedsModule = (text) => /H4sI[\w+/]{1000}/.test(text);

/** The bundler has carried the modules as files, and no script has them too. */
export async function checkIsLean(folder) {
  const names = await readdir(folder, { recursive: true });
  assert.ok(names.some((name) => name.endsWith('.wasm')));
  for (const name of names.filter((name) => name.endsWith('js')))
    assert.ok(!embedsModule(await readFile(join(folder, name), 'utf8')), name);
}

/** Sends the start of a large file, and then nothing. */
function stall(request, response) {
  response.writeHead(200, { 'content-length': 1e6 }).write(new Uint8Array(1000));
}

/** Lasts until the tests that are defined so far are over, so a file awaits before its first. */
export async function startServer(routes = {}, options = {}) {
  const server = await serve(
    {
      '/package': join(PACKAGE, 'dist'),
      '/fixtures': FIXTURES,
      '/source': ROOT,
      '/stalled': stall,
      ...routes,
    },
    options,
  );
  after(() => server.close());
  return server;
}

/** Canvases and frames reach WebGPU only if the compositor is on the same software device. */
export const WITH_CANVASES = [
  '--enable-features=Vulkan',
  '--use-vulkan=swiftshader',
  '--use-angle=swiftshader',
  '--use-webgpu-adapter=swiftshader',
];

export async function startBrowser({ webnn, ...options } = {}) {
  const browser = await (webnn ? launchWebNN() : launchChromium(options));
  after(() => browser.close());
  return browser;
}

/** `problems` collects its uncaught errors, and its requests to other hosts. */
export async function openPage(browser, url) {
  const page = await browser.newPage();
  const problems = [];
  page.on('pageerror', (error) => problems.push(error));
  await page.route(
    ({ hostname }) => hostname !== '127.0.0.1',
    (route) => {
      problems.push(new Error(`the page asked for ${route.request().url()}`));
      return route.abort();
    },
  );
  await page.goto(url);
  return { page, problems };
}

/** Gives `work` a new page, where any problem is a failure. */
export async function withPage(browser, url, work) {
  const { page, problems } = await openPage(browser, url);
  try {
    const result = await work(page);
    if (problems.length > 0) throw problems[0];
    return result;
  } finally {
    await page.close();
  }
}
