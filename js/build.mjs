// Bundles the package into js/dist, beside the WebAssembly modules: node build.mjs WASM_FOLDER
import { copyFile, mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { embed } from './embed.mjs';

const here = import.meta.dirname;
const dist = join(here, 'dist');
const wasmFolder = resolve(process.argv[2]);
const { version } = JSON.parse(await readFile(join(here, 'package.json'), 'utf8'));

const ENTRIES = {
  index: 'sanderling',
  wasm: 'sanderling-cpu',
  training: 'sanderling-training',
  ml: 'sanderling-ml',
};
/** In Node, a worker is told the URL of the file that started it. */
const WORKER_DATA = "require('node:worker_threads').workerData";

/** '#embedded' stays an import of this file, in a build that uses it. */
const embedding = (path) => ({
  name: 'embedding',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^#embedded$/ }, () => ({ path, external: true, sideEffects: false })),
});

/** Returns the code, and writes it if there is an `outfile`. */
async function bundle(entry, platform, options) {
  const { outputFiles } = await build({
    absWorkingDir: here,
    entryPoints: [`src/${entry}.ts`],
    bundle: true,
    minify: platform === 'browser',
    platform,
    target: 'es2022',
    alias: {
      '#platform': `./src/platform/${platform}.ts`,
      '#native': `./src/native/${platform === 'node' ? 'engine' : 'absent'}.ts`,
    },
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
  const define = {
    VERSION: JSON.stringify(version),
    EMBEDS: 'false',
    'import.meta.env': 'undefined',
  };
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

/**
 * Next.js and others deploy only the files that they see named. They see neither how the entry
 * points name the modules nor how transformers.js loads onnxruntime-node. This is never called.
 */
function namingFiles(name, format) {
  const paths = ['.wasm', '-relaxed.wasm'].map((suffix) =>
    format === 'esm'
      ? `new URL('./${name}${suffix}', import.meta.url);`
      : `__dirname + '/${name}${suffix}';`,
  );
  const [imports, require] =
    format === 'esm'
      ? ["import { createRequire as requireAt } from 'node:module';", 'requireAt(import.meta.url)']
      : ['', 'require'];
  const copy = `try { ${require}.resolve('onnxruntime-node'); } catch {}`;
  return { format, footer: { js: `${imports}\n() => { ${paths.join(' ')} ${copy} };` } };
}

await rm(dist, { recursive: true, force: true });
await mkdir(dist);
const browser = await constantsFor('browser');
const node = await constantsFor('node');

const webnn = await bundle('webnn/bridge', 'browser', {
  format: 'esm',
  outfile: join(dist, 'sanderling-webnn.mjs'),
});

await bundle('worker', 'browser', { define: browser, outfile: join(dist, 'sanderling-worker.js') });

for (const [entry, name] of Object.entries(ENTRIES)) {
  const file = (suffix) => join(dist, name + suffix);
  const plugins = [embedding(`./${name}.embedded.mjs`)];
  const write = (suffix, platform, options) =>
    bundle(entry, platform, { format: 'esm', plugins, outfile: file(suffix), ...options });
  await write('.mjs', 'browser', { define: browser });
  await write('.min.js', 'browser', {
    format: 'iife',
    globalName: 'ort',
    ...withOwnUrl(browser, 'globalThis.document?.currentScript?.src || location.href'),
    footer: { js: 'var sanderling = ort;' },
  });
  await write('.node.mjs', 'node', { define: node, ...namingFiles(name, 'esm') });
  await write('.node.cjs', 'node', {
    ...namingFiles(name, 'cjs'),
    ...withOwnUrl(node, "require('node:url').pathToFileURL(__filename)"),
  });
  // With their comments, by which a bundler drops the files of a copy that gives only `Tensor`.
  const forBundlers = (define) => ({
    define: { ...define, EMBEDS: 'true', 'import.meta.env': 'import.meta.env' },
    minify: false,
  });
  await write('.bundler.mjs', 'browser', forBundlers(browser));
  await write('.bundler.node.mjs', 'node', forBundlers(node));

  const modules = [];
  for (const suffix of ['.wasm', '-relaxed.wasm']) {
    await copyFile(join(wasmFolder, name + suffix), file(suffix));
    modules.push(await readFile(file(suffix)));
  }
  const [fixed, relaxed] = modules;
  await writeFile(
    file('.embedded.mjs'),
    embed({ fixed, relaxed, webnn: entry === 'wasm' ? '' : webnn }),
  );
}
await copyFile(join(here, '../LICENSE'), join(here, 'LICENSE'));
