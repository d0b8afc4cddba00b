// Finds and compiles the WebAssembly module.
import { platform } from '#platform';
import type { Env } from '../types/index.js';
import { explained } from './errors.js';

/** An entry point's two files. They are functions so that importing the package resolves no URL. */
export interface ModuleUrls {
  fixed(): URL;
  relaxed(): URL;
}

/** A module whose one function is i8x16.relaxed_swizzle on two splats. */
const RELAXED_PROBE = new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 15, 1, 13, 0, 65, 0, 253, 15,
  65, 0, 253, 15, 253, 128, 2, 11,
]);
/** ONNX Runtime's modules, which its clients hand to whoever stands in its place, are larger. */
const LARGEST_OF_OURS = 4 << 20;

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

async function compileAt(url: URL): Promise<WebAssembly.Module> {
  try {
    return await platform.compile(url);
  } catch (error) {
    const what = `cannot load ${url.href} (env.wasm.wasmPaths can say where it is)`;
    throw explained(error, 'provider_unavailable', what);
  }
}

export function loadModule(
  urls: ModuleUrls,
  flags: Env.WebAssemblyFlags,
): Promise<WebAssembly.Module> {
  const { simd, wasmBinary, wasmPaths } = flags;
  if (wasmBinary && wasmBinary.byteLength <= LARGEST_OF_OURS) {
    return once(wasmBinary, () =>
      WebAssembly.compile(wasmBinary as BufferSource).catch((error: unknown) => {
        throw explained(error, 'provider_unavailable', 'cannot compile env.wasm.wasmBinary');
      }),
    );
  }
  const named = typeof wasmPaths === 'object' ? wasmPaths.wasm : undefined;
  if (named && !String(named).includes('ort-wasm')) {
    return once(String(named), () => compileAt(platform.resolve(named)));
  }
  const relaxed = simd !== false && simd !== 'fixed' && WebAssembly.validate(RELAXED_PROBE);
  const url = relaxed ? urls.relaxed() : urls.fixed();
  // A folder was most likely set for ONNX Runtime's files, so it comes second.
  return once(url.href, () =>
    compileAt(url).catch((error: unknown) => {
      if (typeof wasmPaths !== 'string' || wasmPaths.includes('onnxruntime')) throw error;
      return compileAt(platform.resolve(wasmPaths + url.pathname.replace(/.*\//, '')));
    }),
  );
}
