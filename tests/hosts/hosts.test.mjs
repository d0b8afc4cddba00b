// The npm package in other browsers than Chromium, in an extension, and in Deno and Bun.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { cp, glob, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { test } from 'node:test';
import { build } from 'esbuild';
import { ISOLATION, ROOT, serve } from '../../scripts/web.mjs';
import { FIXTURES, PACKAGE, PROJECT } from '../web/support.mjs';

const BOTH = ['wasm', 'webgpu'];
const TRIAL = join(import.meta.dirname, 'trial.mjs');
const PROGRAMS = join(ROOT, '.env-hosts/bin');

const script = (library, trial, origin, backends) => `import * as ort from '${library}';
  import { tryHost } from '${trial}';
  tryHost(ort, '${origin}', ${JSON.stringify(backends)})`;

/** `commandFor` prepares a folder that is the host's own, and gives the command that starts it. */
function testHost(name, backends, commandFor, threads = '2 threads') {
  test(`${name}, on ${backends.join(' and ')}`, { timeout: 900e3 }, async (t) => {
    const { promise, resolve, reject } = Promise.withResolvers();
    const routes = {
      '/package': join(PACKAGE, 'dist'),
      '/fixtures': FIXTURES,
      '/source': ROOT,
      '/report': async (request, response) => resolve(await json(request), response.end()),
      '/page': (request, response) => {
        const code = script(
          '/package/sanderling.mjs',
          '/source/tests/hosts/trial.mjs',
          url,
          backends,
        );
        response.setHeader('content-type', 'text/html').end(`<script type=module>${code}</script>`);
      },
    };
    const headers = { ...ISOLATION, 'access-control-allow-origin': '*' };
    const { url, close } = await serve(routes, { headers });
    const folder = await mkdtemp(join(tmpdir(), 'host-'));
    const [program, ...parts] = await commandFor(url, folder);
    const host = spawn(program, parts, { cwd: PROJECT, detached: true });
    let log = '';
    for (const stream of [host.stdout, host.stderr]) stream.on('data', (text) => (log += text));
    const ended = new Promise((done) => host.on('error', reject).on('exit', done));
    void ended.then(() => reject(new Error(`it ended: ${log.slice(-3000)}`)));
    t.after(async () => {
      if (host.exitCode === null && !host.signalCode) process.kill(-host.pid, 'SIGKILL');
      await ended;
      close();
      await rm(folder, { recursive: true, maxRetries: 5 });
    });

    const report = await promise;
    assert.ifError(report.failure);
    for (const backend of backends) {
      const { surprises, passed, run } = report.samples[backend];
      t.diagnostic(`${backend}: ${passed} of ${run} of ONNX's cases pass`);
      assert.deepEqual(surprises, []);
      assert.ok(passed > 80);
    }
    assert.ok(
      Object.values(report.checks ?? {}).every((finding) => finding === 'passed'),
      JSON.stringify(report.checks),
    );
    assert.equal(report.threads, `WebAssembly, ${threads}`);
    assert.equal(report.proxy, backends.includes('webgpu') ? 'webgpu' : report.threads);
  });
}

testHost('Firefox', BOTH, async (origin, folder) => {
  const wishes = { 'dom.webgpu.enabled': true, 'gfx.webgpu.ignore-blocklist': true };
  const lines = Object.entries(wishes).map(([key, value]) => `user_pref("${key}", ${value});`);
  await writeFile(join(folder, 'user.js'), lines.join('\n'));
  return [join(PROGRAMS, 'firefox'), '--headless', '--profile', folder, `${origin}/page/`];
});

async function webKit(origin, ...more) {
  const [browser] = await Array.fromAsync(glob('/usr/lib/*/webkit2gtk-*/MiniBrowser'));
  // Its sandbox needs namespaces that a container does not give.
  const settings = [
    'WEBKIT_DISABLE_SANDBOX_THIS_IS_DANGEROUS=1',
    'WEBKIT_DISABLE_COMPOSITING_MODE=1',
  ];
  return ['env', ...settings, ...more, 'xvfb-run', '--auto-servernum', browser, `${origin}/page/`];
}

testHost('WebKitGTK', ['wasm'], (origin) => webKit(origin), '1 thread');
testHost('WebKitGTK with shared memory, as in Safari', ['wasm'], (origin) =>
  webKit(origin, 'JSC_useSharedArrayBuffer=1'),
);

for (const [name, backends, command] of [
  ['Deno', BOTH, [join(PROGRAMS, 'deno'), 'run', '--allow-all', '--unstable-webgpu']],
  [
    'Bun',
    ['wasm'],
    [join(ROOT, `build/web/hosts/node_modules/@oven/bun-linux-${process.arch}/bin/bun`)],
  ],
]) {
  testHost(name, backends, async (origin) => {
    const file = join(PROJECT, `in-${name}.mjs`);
    await writeFile(file, script('sanderling', TRIAL, origin, backends));
    return [...command, file];
  });
}

/** Its service worker does the trial, or opens an offscreen page that does. */
async function extension(origin, folder, isOffscreen) {
  const contents = script('./package/sanderling.mjs', TRIAL, origin, BOTH);
  await cp(join(PACKAGE, 'dist'), join(folder, 'package'), { recursive: true });
  await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    format: 'esm',
    external: ['./package/*'],
    outfile: join(folder, 'trial.js'),
  });
  const files = {
    'manifest.json': JSON.stringify({
      manifest_version: 3,
      name: 'Trial',
      version: '1',
      background: { service_worker: isOffscreen ? 'opener.js' : 'patient.js', type: 'module' },
      permissions: ['offscreen'],
      content_security_policy: { extension_pages: "script-src 'self' 'wasm-unsafe-eval'" },
      cross_origin_embedder_policy: { value: 'require-corp' },
      cross_origin_opener_policy: { value: 'same-origin' },
    }),
    // A service worker is ended when it has made no such call for half a minute.
    'patient.js': "import './trial.js'; setInterval(chrome.runtime.getPlatformInfo, 5000);",
    'opener.js': `chrome.offscreen.createDocument(
      { url: 'offscreen.html', reasons: ['WORKERS'], justification: 'To run models' });`,
    'offscreen.html': '<script type=module src=trial.js></script>',
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), text);
  const chromium = execFileSync(join(ROOT, 'scripts/find-chromium'), { encoding: 'utf8' }).trim();
  const flags = [
    '--headless',
    '--no-sandbox',
    '--enable-unsafe-webgpu',
    '--remote-debugging-port=0',
  ];
  return [chromium, ...flags, `--user-data-dir=${folder}/profile`, `--load-extension=${folder}`];
}

// No service worker can start a worker.
testHost("An extension's service worker", BOTH, (...to) => extension(...to, false), '1 thread');
testHost("An extension's offscreen page", BOTH, (...to) => extension(...to, true));
