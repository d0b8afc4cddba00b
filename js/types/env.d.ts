import type { Global } from './global.js';
import type { StoragePolicy } from './storage.js';

export declare namespace Env {
  type LogLevel = 'verbose' | 'info' | 'warning' | 'error' | 'fatal';

  interface WasmFilePaths {
    wasm?: URL | string;
    mjs?: URL | string;
  }

  type WasmPathPrefix = string;
  type WasmPrefixOrFilePaths = WasmPathPrefix | WasmFilePaths;

  /** They are accepted, and have no effect. */
  type WebGLFlags = Record<string, unknown>;

  interface WebAssemblyFlags {
    /** By default half the cores, and at most 8. A page that is not cross-origin isolated has 1. */
    numThreads?: number;
    /** 'fixed' or false keeps from relaxed SIMD, whose rounding differs between processors. */
    simd?: boolean | 'fixed' | 'relaxed';
    /** Runs the sessions that are created from now on in a worker. */
    proxy?: boolean;
    /** The module's URL as `{ wasm }`, or a folder to try if it is not beside the script. */
    wasmPaths?: WasmPrefixOrFilePaths;
    wasmBinary?: ArrayBufferLike | Uint8Array;
    initTimeout?: number;
    trace?: boolean;
  }

  interface WebGpuProfilingDataV1TensorMetadata {
    dims: readonly number[];
    dataType: string;
  }

  interface WebGpuProfilingData {
    version: 1;
    /** The kernel's position in the run. */
    kernelId: number;
    /** The op and all that is fused into it. */
    kernelType: string;
    /** The model's node. */
    kernelName: string;
    programName: string;
    inputsMetadata: readonly WebGpuProfilingDataV1TensorMetadata[];
    outputsMetadata: readonly WebGpuProfilingDataV1TensorMetadata[];
    /** Nanoseconds of kernel time since the session was created. */
    startTime: number;
    endTime: number;
  }
  type WebGpuProfilingDataV1 = WebGpuProfilingData;

  interface WebGpuFlags {
    /** Without `ondata`, each kernel is reported to the console. */
    profiling: { mode?: 'off' | 'default'; ondata?: (data: WebGpuProfilingData) => void };
    profilingMode?: 'off' | 'default';
    powerPreference?: 'low-power' | 'high-performance';
    forceFallbackAdapter?: boolean;
    /** The adapter to open the device on. Unless it is set, it is there once the device is open. */
    get adapter(): Global<'GPUAdapter'>;
    set adapter(adapter: Global<'GPUAdapter'> | undefined);
    /** The device that sessions use unless they name one. Await it: once open, it is no promise. */
    get device(): Promise<Global<'GPUDevice'>>;
    set device(device: Global<'GPUDevice'> | undefined);
    validateInputContent?: boolean;
  }
}

export interface Env {
  logLevel?: Env.LogLevel;
  /** For the sessions that do not say. */
  storeFiles?: StoragePolicy | false;
  debug?: boolean;
  trace?: boolean;
  /** `web` is never set: clients that see it download ONNX Runtime's own WebAssembly. */
  readonly versions: {
    readonly common: string;
    readonly sanderling: string;
    readonly web?: string;
    readonly node?: string;
    readonly 'react-native'?: string;
  };
  readonly wasm: Env.WebAssemblyFlags;
  readonly webgpu: Env.WebGpuFlags;
  readonly webgl: Env.WebGLFlags;
  [name: string]: unknown;
}

export declare const env: Env;
