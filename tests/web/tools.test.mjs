// The docs' recipes for package managers, and for bundlers that do not carry a package's files.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { copyFile, cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { ROOT } from '../../scripts/web.mjs';
import { importFrom, PACKAGE, PROJECT, startBrowser, startServer, withPage } from './support.mjs';

const scratch = await mkdtemp(join(tmpdir(), 'sanderling-'));
after(() => rm(scratch, { recursive: true }));
const browser = await startBrowser();
const site = await startServer({ '/site': scratch });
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

const entry = join(PROJECT, 'bare.js');
await copyFile(join(import.meta.dirname, 'project/negate.js'), join(PROJECT, 'bare-negate.js'));
await writeFile(entry, "import { negate } from './bare-negate.js'; globalThis.negate = negate;");

const esbuild = (options) => (outfile) =>
  build({ entryPoints: [entry], bundle: true, outfile, logLevel: 'error', ...options });
const rollup = (format) => async (file) => {
  const { nodeResolve } = await importFrom(PROJECT, '@rollup/plugin-node-resolve');
  const { rollup } = await importFrom(PROJECT, 'rollup');
  await (await rollup({ input: entry, plugins: [nodeResolve()] })).write({ file, format });
};

for (const [name, bundle, type] of [
  ['esbuild, as a module', esbuild({ format: 'esm' }), 'module'],
  ['esbuild, as a script', esbuild({ format: 'iife' }), 'text/javascript'],
  ['esbuild, for an old target', esbuild({ format: 'iife', target: 'es2017' }), 'text/javascript'],
  ['Rollup, as a module', rollup('es'), 'module'],
  ['Rollup, as a script', rollup('iife'), 'text/javascript'],
]) {
  test(`${name}, names the file that it lacks and finds it beside the bundle`, async () => {
    const folder = await mkdtemp(join(scratch, 'bundle-'));
    const address = `${site.url}/site${folder.slice(scratch.length)}`;
    await bundle(join(folder, 'app.js'));
    await withPage(browser, site.url, async (page) => {
      await page.addScriptTag({ url: `${address}/app.js`, type });
      const negate = (backend) =>
        page.evaluate((request) => globalThis.negate(request).catch(String), {
          model: '/fixtures/small/fixed.onnx',
          backend,
        });
      assert.ok((await negate('wasm')).includes(`cannot load ${address}/sanderling-relaxed.wasm`));
      const filter = (path) => !path.endsWith('js');
      await cp(join(PACKAGE, 'dist'), folder, { recursive: true, filter });
      for (const backend of ['wasm', 'webgpu'])
        assert.deepEqual(await negate(backend), [-1, -2, -3]);
    });
  });
}
