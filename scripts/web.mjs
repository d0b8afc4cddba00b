// What the web tests, the benchmark and the playground share: a file server and a browser.
import { execFileSync } from 'node:child_process';
import { createReadStream, existsSync } from 'node:fs';
import { mkdtemp, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { extname, join, normalize } from 'node:path';
import { promisify } from 'node:util';
import { brotliCompress, brotliDecompressSync } from 'node:zlib';

process.env.ORT_DISABLE_TELEMETRY = '1';

export const ROOT = join(import.meta.dirname, '..');

const TYPES = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript',
  '.mjs': 'text/javascript',
  '.wasm': 'application/wasm',
};
export const ISOLATION = {
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-embedder-policy': 'require-corp',
};
const BLANK_PAGE = '<!doctype html><link rel="icon" href="data:,"><title>Sanderling</title>';

/**
 * Serves folders under URL prefixes, to this machine only. A prefix may have a request handler in
 * place of a folder. `served` lists the files that were sent.
 */
export async function serve(routes, { headers = ISOLATION, port = 0 } = {}) {
  const served = [];
  const respond = async (request, response) => {
    const path = normalize(decodeURIComponent(new URL(request.url, 'http://localhost').pathname));
    const prefix = Object.keys(routes).find((start) => path.startsWith(`${start}/`));
    response.setHeaders(new Map(Object.entries(headers)));
    if (prefix === undefined && path === '/') {
      return response.setHeader('content-type', TYPES['.html']).end(BLANK_PAGE);
    }
    if (typeof routes[prefix] === 'function') return routes[prefix](request, response);
    const file = join(routes[prefix], path.slice(prefix.length).replace(/\/$/, '/index.html'));
    const { size } = await stat(file);
    served.push(file);
    const type = TYPES[extname(file)] ?? 'application/octet-stream';
    response.writeHead(200, { 'content-type': type, 'content-length': size });
    createReadStream(file, { highWaterMark: 1 << 20 })
      .on('error', () => response.destroy())
      .pipe(response);
  };
  const server = createServer((request, response) =>
    respond(request, response).catch(() => response.writeHead(404).end()),
  );
  // A client that was busy compiling would else reuse a connection just as it is closed.
  server.keepAliveTimeout = 0;
  await new Promise((resolve, reject) =>
    server.on('error', reject).listen(port, '127.0.0.1', resolve),
  );
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    served,
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

/** With WebGPU on, through a software adapter if the machine has no other. */
export async function launchChromium({ webgpu = true, args = [] } = {}) {
  const { chromium } = await import('playwright-core');
  return chromium.launch({
    executablePath: execFileSync(join(ROOT, 'scripts/find-chromium'), { encoding: 'utf8' }).trim(),
    args: webgpu ? ['--enable-unsafe-webgpu', ...args] : args,
  });
}

/** Debian's Chromium has no WebNN. This is a third party's build that has, for tests alone. */
export async function launchWebNN() {
  const from = join(ROOT, 'node_modules/@sparticuz/chromium');
  const { version } = JSON.parse(await readFile(join(from, 'package.json'), 'utf8'));
  const folder = join(ROOT, 'build/web', `chromium-${version}`);
  if (!existsSync(folder)) {
    const part = await mkdtemp(`${folder}.`);
    const unpacked = async (file) => brotliDecompressSync(await readFile(join(from, 'bin', file)));
    await writeFile(join(part, 'chromium'), await unpacked('chromium.br'), { mode: 0o755 });
    execFileSync('tar', ['xf', '-'], { cwd: part, input: await unpacked('swiftshader.tar.br') });
    // Another test may have been faster.
    await rename(part, folder).catch(() => rm(part, { recursive: true }));
  }
  const executablePath = join(folder, 'chromium');
  const { chromium } = await import('playwright-core');
  return chromium.launch({
    executablePath,
    args: ['--enable-features=WebMachineLearningNeuralNetwork'],
  });
}

/** The bytes of these files, each under brotli at its highest level. */
export async function compressedSize(files) {
  const compress = async (file) => (await promisify(brotliCompress)(await readFile(file))).length;
  return (await Promise.all(files.map(compress))).reduce((sum, bytes) => sum + bytes);
}
