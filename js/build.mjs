// Bundles the package into js/dist, beside the WebAssembly modules: node build.mjs WASM_FOLDER
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';

const here = import.meta.dirname;
const dist = join(here, 'dist');
const wasmFolder = resolve(process.argv[2]);
const { version } = JSON.parse(await readFile(join(here, 'package.json'), 'utf8'));

const ENTRIES = { index: 'sanderling', wasm: 'sanderling-cpu', training: 'sanderling-training' };
/** In Node, a worker is told the URL of the file that started it. */
const WORKER_DATA = "require('node:worker_threads').workerData";

/** Returns the code, and writes it if there is an `outfile`. */
async function bundle(entry, platform, options) {
  const { outputFiles } = await build({
    absWorkingDir: here,
    entryPoints: [`src/${entry}.ts`],
    bundle: true,
    minify: platform === 'browser',
    platform,
    target: 'es2022',
    alias: { '#platform': `./src/platform/${platform}.ts` },
    write: false,
    ...options,
  });
  // What is imported by a variable is a URL, which a user's bundler must leave alone.
  const code = outputFiles[0].text.replace(
    /\bimport\((?=[\w$]+\))/g,
    'import(/*webpackIgnore:true*//*@vite-ignore*/',
  );
  if (options.outfile) await writeFile(options.outfile, code);
  return code;
}

/** The values of src/constants.d.ts. */
async function constantsFor(platform) {
  const define = { VERSION: JSON.stringify(version) };
  for (const [name, entry] of [
    ['THREAD_WORKER', 'thread-worker'],
    ['PROXY_WORKER', 'proxy/worker'],
  ]) {
    const own = platform === 'node' ? withOwnUrl(define, WORKER_DATA) : { define };
    const worker = await bundle(entry, platform, { ...own, minify: true });
    define[name] = JSON.stringify(worker);
  }
  return define;
}

/** For formats that have no `import.meta`. */
function withOwnUrl(define, expression) {
  return {
    define: { ...define, 'import.meta.url': 'sanderlingUrl' },
    banner: { js: `var sanderlingUrl = ${expression};` },
  };
}

await rm(dist, { recursive: true, force: true });
await mkdir(dist);
const browser = await constantsFor('browser');
const node = await constantsFor('node');

for (const [entry, name] of Object.entries(ENTRIES)) {
  const file = (suffix) => join(dist, name + suffix);
  await bundle(entry, 'browser', { format: 'esm', define: browser, outfile: file('.mjs') });
  await bundle(entry, 'browser', {
    format: 'iife',
    globalName: 'ort',
    ...withOwnUrl(browser, 'globalThis.document?.currentScript?.src || location.href'),
    footer: { js: 'var sanderling = ort;' },
    outfile: file('.min.js'),
  });
  await bundle(entry, 'node', { format: 'esm', define: node, outfile: file('.node.mjs') });
  await bundle(entry, 'node', {
    format: 'cjs',
    ...withOwnUrl(node, "require('node:url').pathToFileURL(__filename)"),
    outfile: file('.node.cjs'),
  });
  for (const suffix of ['.wasm', '-relaxed.wasm']) {
    await copyFile(join(wasmFolder, name + suffix), file(suffix));
  }
}
await bundle('webnn/bridge', 'browser', {
  format: 'esm',
  outfile: join(dist, 'sanderling-webnn.mjs'),
});
await copyFile(join(here, '../LICENSE'), join(here, 'LICENSE'));
