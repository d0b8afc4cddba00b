// Finds the package's other files, and compiles the WebAssembly module.
import { platform } from '#platform';
import type { Env } from '../types/index.js';
import type { Embedded } from './embedded.js';
import { explained } from './errors.js';
import { compile } from './memory.js';

/** An entry point's files. They are functions so that importing the package resolves no URL. */
export interface ModuleUrls {
  name: string;
  fixed: () => URL;
  relaxed: () => URL;
  webnn?: () => URL;
  worker: () => URL;
  /** Takes the place of those, in a build that has it. */
  embedded: () => Embedded | undefined;
}

/** A module whose one function is i8x16.relaxed_swizzle on two splats. */
const RELAXED_PROBE = new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 15, 1, 13, 0, 65, 0, 253, 15,
  65, 0, 253, 15, 253, 128, 2, 11,
]);
/** ONNX Runtime's modules, which its clients hand to whoever stands in its place, are larger. */
const LARGEST_OF_OURS = 4 << 20;

/** A classic script is known only while it first runs. */
const script = (globalThis.document as Document | undefined)?.currentScript?.getAttribute('src');

const compiled = new Map<unknown, Promise<WebAssembly.Module>>();

function once(
  key: unknown,
  compile: () => Promise<WebAssembly.Module>,
): Promise<WebAssembly.Module> {
  let module = compiled.get(key);
  if (!module) {
    module = compile();
    compiled.set(key, module);
    module.catch(() => compiled.delete(key));
  }
  return module;
}

/** From the first place that has it. If none does, the error is about the first. */
export async function loadFirst<Place extends URL | string, T>(
  [url, ...others]: Place[],
  load: (url: Place) => Promise<T>,
): Promise<T> {
  try {
    return await load(url);
  } catch (error) {
    const what = `cannot load ${String(url)} (env.wasm.wasmPaths can say where it is)`;
    const failure = explained(error, 'provider_unavailable', what);
    if (others.length === 0) throw failure;
    return loadFirst(others, load).catch(() => Promise.reject(failure));
  }
}

function compileAt(places: URL[]): Promise<WebAssembly.Module> {
  return loadFirst(places, async (url) => compile(await platform.load(url)));
}

async function compileBytes(
  bytes: BufferSource | Promise<BufferSource>,
  name: string,
): Promise<WebAssembly.Module> {
  try {
    return await compile(await bytes);
  } catch (error) {
    throw explained(error, 'provider_unavailable', `cannot compile ${name}`);
  }
}

/** A bundle that is no module has lost `import.meta`. Its files are beside it, or beside the page. */
function urlOf(file: string, besideModule: () => URL): URL {
  try {
    return besideModule();
  } catch {
    return new URL(file, platform.resolve(script ?? file));
  }
}

function placesOf(url: URL, wasmPaths: Env.WebAssemblyFlags['wasmPaths']): URL[] {
  const file = url.pathname.replace(/.*\//, '');
  // Before version 8, Vite's development server moves a package's script and leaves its files.
  const places = url.pathname.endsWith(`/.vite/deps/${file}`)
    ? ['sanderling', 'onnxruntime-web'].map((name) => new URL(`../../${name}/dist/${file}`, url))
    : [url];
  // A folder was most likely set for ONNX Runtime's files, so it comes last.
  if (typeof wasmPaths === 'string' && !wasmPaths.includes('onnxruntime')) {
    places.push(platform.resolve(wasmPaths + file));
  }
  return places;
}

export function webnnUrls(urls: ModuleUrls, flags: Env.WebAssemblyFlags): string[] {
  if (!urls.webnn || !('MLContext' in globalThis)) return [];
  const embedded = urls.embedded();
  if (embedded) return [embedded.webnnUrl()];
  return placesOf(urlOf('sanderling-webnn.mjs', urls.webnn), flags.wasmPaths).map(String);
}

/** Says where a page that forbids workers from `blob:` URLs would get their script. */
export function offerWorkerFile(urls: ModuleUrls, flags: Env.WebAssemblyFlags): void {
  platform.workerFile = () =>
    placesOf(urlOf('sanderling-worker.js', urls.worker), flags.wasmPaths).at(-1) as URL;
}

export function loadModule(
  urls: ModuleUrls,
  flags: Env.WebAssemblyFlags,
): Promise<WebAssembly.Module> {
  const { simd, wasmBinary, wasmPaths } = flags;
  if (wasmBinary && wasmBinary.byteLength <= LARGEST_OF_OURS) {
    return once(wasmBinary, () => compileBytes(wasmBinary as BufferSource, 'env.wasm.wasmBinary'));
  }
  const named = typeof wasmPaths === 'object' ? wasmPaths.wasm : undefined;
  if (named && !String(named).includes('ort-wasm')) {
    return once(String(named), () => compileAt([platform.resolve(named)]));
  }
  const relaxed = simd !== false && simd !== 'fixed' && WebAssembly.validate(RELAXED_PROBE);
  const file = `${urls.name}${relaxed ? '-relaxed' : ''}.wasm`;
  const embedded = urls.embedded();
  if (embedded) return once(file, () => compileBytes(embedded.bytesOf(relaxed), file));
  const url = urlOf(file, relaxed ? urls.relaxed : urls.fixed);
  return once(url.href, () => compileAt(placesOf(url, wasmPaths)));
}
