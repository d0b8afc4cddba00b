// Stands in for Emscripten's JavaScript, of which the core needs only a clock and some arithmetic.

import { readNumber } from './read-number.js';

const SUCCESS = 0;
const NOT_SUPPORTED = 58;

export function instantiate(
  module: WebAssembly.Module,
  memory: WebAssembly.Memory,
  host: WebAssembly.ModuleImports,
): Promise<WebAssembly.Instance> {
  const imports: WebAssembly.Imports = {
    host: { ...host },
    Math: Math as unknown as WebAssembly.ModuleImports,
    env: {
      memory,
      emscripten_get_now: () => performance.now(),
      read_number(start: number, size: number, lengthAt: number) {
        // A copy, as shared memory cannot be decoded.
        const bytes = new Uint8Array(memory.buffer, start >>> 0, size).slice();
        const [value, length] = readNumber(new TextDecoder().decode(bytes));
        new Uint32Array(memory.buffer, lengthAt >>> 0, 1)[0] = length;
        return value;
      },
    },
    wasi_snapshot_preview1: {
      clock_time_get(_clock: number, _precision: bigint, at: number) {
        new BigInt64Array(memory.buffer, at >>> 0, 1)[0] = BigInt(
          Math.round(performance.now() * 1e6),
        );
        return SUCCESS;
      },
      environ_sizes_get: () => NOT_SUPPORTED,
    },
  };
  // The rest is for files, which the core never opens, or for the thread that has the host.
  for (const { module: space, name } of WebAssembly.Module.imports(module)) {
    (imports[space] ??= {})[name] ??= () => {
      throw new WebAssembly.RuntimeError(`the core called ${name}`);
    };
  }
  return WebAssembly.instantiate(module, imports);
}
