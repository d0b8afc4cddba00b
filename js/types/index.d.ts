// The package's public surface. Every entry point has these types; training.d.ts adds to them.
export * from './aliases.js';
export * from './env.js';
export * from './session.js';
export * from './storage.js';
export * from './tensor.js';

export type ErrorCode =
  | 'invalid_argument'
  | 'invalid_model'
  | 'no_such_file'
  | 'download_failed'
  | 'unsupported'
  | 'provider_unavailable'
  | 'device_failure'
  | 'out_of_memory'
  | 'cancelled'
  | 'internal';

/** Every error that the package throws. A cancelled one has the name 'AbortError'. */
export interface SanderlingError extends Error {
  readonly code: ErrorCode;
  /** Of a file that could not be downloaded, and the server's status if it answered with one. */
  readonly url?: string;
  readonly status?: number;
}
export declare const SanderlingError: abstract new (...parts: never[]) => SanderlingError;

export interface MemoryUsage {
  /** Sessions that are not released, and GPU outputs that are not disposed of. */
  sessions: number;
  gpuTensors: number;
  /** The WebAssembly heap: what is allocated in it, and its size. */
  heapBytes: number;
  heapCapacity: number;
  /** All the GPU buffers that the package has made and not destroyed. */
  gpuBytes: number;
}

/** What the package holds on this thread. Sessions behind `env.wasm.proxy` do not count. */
export declare function memoryUsage(): MemoryUsage;
