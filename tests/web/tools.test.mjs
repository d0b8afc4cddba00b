// The docs' recipes for package managers, and for bundlers that do not carry a package's files.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { copyFile, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { ROOT } from '../../scripts/web.mjs';
import {
  embedsModule,
  FIXTURES,
  importFrom,
  PACKAGE,
  PROJECT,
  startBrowser,
  startServer,
  withPage,
} from './support.mjs';

const scratch = await mkdtemp(join(tmpdir(), 'sanderling-'));
after(() => rm(scratch, { recursive: true }));
const browser = await startBrowser();
const webnnBrowser = await startBrowser({ webnn: true });
const site = await startServer({ '/site': scratch });
await copyFile(join(import.meta.dirname, 'project/negate.js'), join(PROJECT, 'bare-negate.js'));
const run = promisify(execFile);
const tool = (path) => join(PROJECT, 'node_modules', path);

async function blockOf(page, language, word) {
  const text = await readFile(join(ROOT, page), 'utf8');
  const blocks = [...text.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))];
  return blocks.find(([, block]) => block.includes(word))[1];
}

/** A library that depends on each of ONNX Runtime's packages. */
async function packClient(folder) {
  const names = ['common', 'node', 'web'].map((name) => `onnxruntime-${name}`);
  const dependencies = Object.fromEntries(names.map((name) => [name, '1.31.1']));
  const source = join(folder, 'package');
  await mkdir(source, { recursive: true });
  await writeFile(
    join(source, 'package.json'),
    JSON.stringify({ name: 'client', version: '1.0.0', dependencies }),
  );
  await writeFile(
    join(source, 'index.js'),
    `module.exports = ${JSON.stringify(names)}.map((name) => require(name).env.versions);`,
  );
  await run('tar', ['czf', 'client.tgz', 'package'], { cwd: folder });
}

const resolutions = JSON.parse(await blockOf('docs/javascript.md', 'json', 'resolutions'));
const yarn4 = [process.execPath, tool('yarn4/bin/yarn.js')];
const MANAGERS = {
  npm: {
    manifest: JSON.parse(await blockOf('README.md', 'json', 'overrides')),
    install: ['npm', 'install', '--offline', '--no-audit', '--cache=cache'],
  },
  pnpm: {
    files: { 'pnpm-workspace.yaml': await blockOf('docs/javascript.md', 'yaml', 'overrides') },
    install: [tool('.bin/pnpm'), 'install', '--offline', '--store-dir=cache'],
  },
  'Yarn 1': {
    manifest: resolutions,
    install: [process.execPath, tool('yarn/bin/yarn.js'), '--offline', '--cache-folder=cache'],
  },
  'Yarn 4': {
    manifest: resolutions,
    files: {
      'yarn.lock': '',
      '.yarnrc.yml': JSON.stringify({
        enableNetwork: false,
        enableTelemetry: false,
        enableImmutableInstalls: false,
        globalFolder: 'cache',
      }),
    },
    install: [...yarn4, 'install'],
    node: [...yarn4, 'node'],
  },
};

for (const [name, manager] of Object.entries(MANAGERS)) {
  test(`${name} puts the package under a library, with no network`, async () => {
    const { manifest = {}, files = {}, install, node = [process.execPath] } = manager;
    const cwd = await mkdtemp(join(scratch, 'project-'));
    const { version } = JSON.parse(await readFile(join(PACKAGE, 'package.json'), 'utf8'));
    await copyFile(join(PROJECT, 'sanderling.tgz'), join(cwd, `sanderling-${version}.tgz`));
    await packClient(cwd);
    const dependencies = { client: 'file:./client.tgz', ...manifest.dependencies };
    await writeFile(join(cwd, 'package.json'), JSON.stringify({ ...manifest, dependencies }));
    for (const [file, text] of Object.entries(files)) await writeFile(join(cwd, file), text);

    const call = ([command, ...parts]) => run(command, parts, { cwd });
    await call(install);
    const { stdout } = await call([...node, '-p', 'JSON.stringify(require("client"))']);
    assert.deepEqual(
      JSON.parse(stdout).map(({ sanderling }) => sanderling),
      [version, version, version],
    );
  });
}

/** Bundles the program into a folder that has nothing else. */
async function bundled(bundle, program, name = 'app.js') {
  const input = join(PROJECT, 'bare.js');
  await writeFile(input, program);
  const file = join(await mkdtemp(join(scratch, 'bundle-')), name);
  await bundle(input, file);
  return file;
}

const esbuild = (options) => async (input, outfile) => {
  const { warnings } = await build({ entryPoints: [input], bundle: true, outfile, ...options });
  assert.deepEqual(warnings, []);
};
const rollup = (format, options) => async (input, file) => {
  const { nodeResolve } = await importFrom(PROJECT, '@rollup/plugin-node-resolve');
  const { rollup } = await importFrom(PROJECT, 'rollup');
  await (await rollup({ input, plugins: [nodeResolve(options)] })).write({ file, format });
};

const NEGATE = "import { negate } from './bare-negate.js'; globalThis.negate = negate;";

for (const [name, bundle, type] of [
  ['esbuild, as a module', esbuild({ format: 'esm' }), 'module'],
  ['esbuild, as a script', esbuild({ format: 'iife' }), 'text/javascript'],
  ['esbuild, for an old target', esbuild({ format: 'iife', target: 'es2017' }), 'text/javascript'],
  ['Rollup, as a module', rollup('es'), 'module'],
  ['Rollup, as a script', rollup('iife'), 'text/javascript'],
  ['Rollup, for browsers', rollup('es', { browser: true }), 'module'],
]) {
  test(`${name}, needs no file beside the bundle`, async () => {
    const file = await bundled(bundle, NEGATE);
    for (const [where, backend] of [
      [browser, 'wasm'],
      [browser, 'webgpu'],
      [webnnBrowser, 'webnn'],
    ]) {
      await withPage(where, site.url, async (page) => {
        await page.addScriptTag({ url: `${site.url}/site${file.slice(scratch.length)}`, type });
        for (const proxy of [false, true]) {
          const request = { model: '/fixtures/small/fixed.onnx', backend, proxy };
          const result = await page.evaluate((request) => globalThis.negate(request), request);
          assert.deepEqual(result, [-1, -2, -3]);
        }
      });
    }
  });
}

test('the plain build names the file that it lacks, and finds it beside the bundle', async () => {
  const alias = { sanderling: 'sanderling/dist/sanderling.mjs' };
  for (const [format, type] of [
    ['esm', 'module'],
    ['iife', 'text/javascript'],
  ]) {
    const folder = dirname(
      await bundled(esbuild({ format, alias, absWorkingDir: PROJECT }), NEGATE),
    );
    const address = `${site.url}/site${folder.slice(scratch.length)}`;
    await withPage(browser, site.url, async (page) => {
      await page.addScriptTag({ url: `${address}/app.js`, type });
      const request = { model: '/fixtures/small/fixed.onnx', backend: 'wasm' };
      const negate = () =>
        page.evaluate((request) => globalThis.negate(request).catch(String), request);
      const file = 'sanderling-relaxed.wasm';
      assert.ok((await negate()).includes(`cannot load ${address}/${file}`));
      await copyFile(join(PACKAGE, 'dist', file), join(folder, file));
      assert.deepEqual(await negate(), [-1, -2, -3]);
    });
  }
});

const MODEL = JSON.stringify(join(FIXTURES, 'small/fixed.onnx'));

for (const [entry, name] of [
  ['sanderling', 'sanderling'],
  ['sanderling/wasm', 'sanderling-cpu'],
  ['sanderling/training', 'sanderling-training'],
  ['sanderling/ml', 'sanderling-ml'],
]) {
  test(`a bundle of ${entry} for Node holds both of its modules, byte for byte`, async () => {
    const program = `
      import { createHash } from 'node:crypto';
      import { env, InferenceSession, Tensor } from '${entry}';
      const { compile } = WebAssembly;
      WebAssembly.compile = (bytes) => {
        console.log(createHash('sha256').update(bytes).digest('hex'));
        return compile(bytes);
      };
      (async () => {
        for (env.wasm.simd of ['fixed', 'relaxed']) {
          const session = await InferenceSession.create(${MODEL}, { intraOpNumThreads: 2 });
          const { y } = await session.run({ x: new Tensor('float32', [1, 2, 3]) });
          console.log(String(y.data));
        }
      })();`;
    const file = await bundled(esbuild({ platform: 'node' }), program, 'app.cjs');
    const expected = [];
    for (const suffix of ['.wasm', '-relaxed.wasm']) {
      const bytes = await readFile(join(PACKAGE, 'dist', name + suffix));
      expected.push(createHash('sha256').update(bytes).digest('hex'), '-1,-2,-3');
    }
    assert.deepEqual((await run(process.execPath, [file])).stdout.trim().split('\n'), expected);
  });
}

test('a bundle holds no module for a copy that gives only Tensor', async () => {
  const program = "import { Tensor } from 'onnxruntime-common'; globalThis.Tensor = Tensor;";
  for (const bundle of [esbuild({ minify: true }), rollup('es')]) {
    const text = await readFile(await bundled(bundle, program), 'utf8');
    assert.equal(embedsModule(text), false);
  }
  assert.ok(embedsModule(await readFile(await bundled(rollup('es'), NEGATE), 'utf8')));
});
