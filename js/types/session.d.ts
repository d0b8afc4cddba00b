import type { Env } from './env.js';
import type { Global } from './global.js';
import type { StoragePolicy } from './storage.js';
import type { Tensor } from './tensor.js';

/** A URL (in Node also a path), a Blob, or bytes, which are copied. */
export type FileType = string | URL | Blob | Uint8Array | ArrayBufferLike;
export interface ExternalDataFileDescription {
  /** The name that the model has for the file. */
  path: string;
  data: FileType;
}
export type ExternalDataFileType = string | ExternalDataFileDescription;

export interface OnnxModelOptions {
  /** Files that are not listed are looked for beside the model's URL or path. */
  externalData?: readonly ExternalDataFileType[];
}

export declare namespace InferenceSession {
  type OnnxValueMapType = Readonly<Record<string, Tensor>>;
  type NullableOnnxValueMapType = Readonly<Record<string, Tensor | null>>;
  type FeedsType = OnnxValueMapType;
  /** The outputs' names, or for each a tensor to fill or null. */
  type FetchesType = readonly string[] | NullableOnnxValueMapType;
  type ReturnType = OnnxValueMapType;

  interface ExecutionProviderOption {
    readonly name: string;
  }
  /** Options that a backend does not know are accepted, and have no effect. */
  interface Provider<Name extends string> {
    readonly name: Name;
    [option: string]: unknown;
  }
  interface WebGpuExecutionProviderOption extends Provider<'webgpu'> {
    device?: Global<'GPUDevice'>;
    forceCpuNodeNames?: readonly string[];
    storageBufferCacheMode?: 'disabled' | 'lazyRelease' | 'simple' | 'bucket';
    /** The milliseconds of work in one submission, or 0 for any. 100, but 0 on a software adapter. */
    submissionTime?: number;
    /** Whether kernels are raced while the GPU is idle. On, but off on a software adapter. */
    tuning?: boolean;
  }
  interface WebNNContextOptions {
    deviceType?: 'cpu' | 'gpu' | 'npu';
    powerPreference?: 'default' | 'high-performance' | 'low-power';
    numThreads?: number;
  }
  interface WebNNExecutionProviderOption extends Provider<'webnn'>, WebNNContextOptions {
    /** In place of the options that would make one. */
    context?: Global<'MLContext'>;
  }
  type WebNNExecutionProviderName = Provider<'webnn'>;
  type WebNNOptionsWithoutMLContext = WebNNExecutionProviderOption;
  type WebNNOptionsWithMLContext = WebNNExecutionProviderOption;
  type WebNNOptionsWebGpu = WebNNExecutionProviderOption;
  type WebAssemblyExecutionProviderOption = Provider<'wasm'>;
  type CpuExecutionProviderOption = Provider<'cpu'>;

  // These backends are passed over.
  type CoreMLExecutionProviderOption = Provider<'coreml'>;
  type CudaExecutionProviderOption = Provider<'cuda'>;
  type DmlExecutionProviderOption = Provider<'dml'>;
  type NnapiExecutionProviderOption = Provider<'nnapi'>;
  type QnnExecutionProviderOption = Provider<'qnn'>;
  type TensorRtExecutionProviderOption = Provider<'tensorrt'>;
  type WebGLExecutionProviderOption = Provider<'webgl'>;
  type XnnpackExecutionProviderOption = Provider<'xnnpack'>;

  type ExecutionProviderName =
    | 'webgpu'
    | 'webnn'
    | 'wasm'
    | 'cpu'
    | 'coreml'
    | 'cuda'
    | 'dml'
    | 'nnapi'
    | 'qnn'
    | 'tensorrt'
    | 'webgl'
    | 'xnnpack';
  type ExecutionProviderOptionMap = { [Name in ExecutionProviderName]: Provider<Name> } & {
    webgpu: WebGpuExecutionProviderOption;
    webnn: WebNNExecutionProviderOption;
  };
  type ExecutionProviderConfig =
    | string
    | ExecutionProviderOptionMap[ExecutionProviderName]
    | Provider<string>
    | ExecutionProviderOption;

  interface Progress {
    /** Files are downloaded, and then their weights are read as kernels first need them. */
    phase: 'download' | 'weights';
    loaded: number;
    /** Zero while it is not known, as for a file that comes compressed. */
    total: number;
  }

  interface SessionOptions extends OnnxModelOptions {
    /** In order of preference. */
    executionProviders?: readonly ExecutionProviderConfig[];
    /** Keeps downloaded files in the browser's storage. By default `env.storeFiles`. */
    storeFiles?: StoragePolicy | false;
    preferredOutputLocation?: Tensor.DataLocation | Readonly<Record<string, Tensor.DataLocation>>;
    /**
     * On WebGPU, a run takes the GPU for about this many milliseconds at a time, so that the page's
     * own drawing gets its turns.
     */
    frameBudget?: number;
    freeDimensionOverrides?: Readonly<Record<string, number>>;
    /** Only 'disabled' differs from the rest. */
    graphOptimizationLevel?: 'disabled' | 'basic' | 'extended' | 'layout' | 'all';
    /** The same inputs give the same bits, in every run on this device. */
    useDeterministicCompute?: boolean;
    /** In place of `env.wasm.numThreads`. */
    intraOpNumThreads?: number;
    logSeverityLevel?: 0 | 1 | 2 | 3 | 4;
    /** As a call to `startProfiling`. */
    enableProfiling?: boolean;
    /** Configuration entries, nested or with dots: `{ session: { disable_cpu_ep_fallback: '1' } }`. */
    extra?: Record<string, unknown>;
    onProgress?: (progress: Progress) => void;
    /** Cancels `create`. */
    signal?: AbortSignal;

    // These are accepted, and have no effect.
    enableGraphCapture?: boolean;
    enableCpuMemArena?: boolean;
    enableMemPattern?: boolean;
    executionMode?: 'sequential' | 'parallel';
    interOpNumThreads?: number;
    logId?: string;
    logVerbosityLevel?: number;
    optimizedModelFilePath?: string;
    profileFilePrefix?: string;
  }

  interface RunOptions {
    signal?: AbortSignal;
    /** As a signal that has been aborted. */
    terminate?: boolean;
    /**
     * If false, a run whose outputs all stay on the GPU resolves once their work is queued. What a
     * kernel then fails with comes from reading them, or a result made from them.
     */
    wait?: boolean;
    /** In place of the session's. `Infinity` is none. */
    frameBudget?: number;
    /** Their parameters are further inputs of the run. No two may have the same one. */
    activeAdapters?: readonly LoraAdapter[];

    // These are accepted, and have no effect.
    logSeverityLevel?: 0 | 1 | 2 | 3 | 4;
    logVerbosityLevel?: number;
    tag?: string;
    extra?: Record<string, unknown>;
  }

  interface ValueMetadataBase {
    readonly name: string;
  }
  interface TensorValueMetadata extends ValueMetadataBase {
    readonly isTensor: true;
    readonly type: Tensor.Type;
    /** An open axis has its name, which may be empty. */
    readonly shape: readonly (number | string)[];
  }
  interface NonTensorValueMetadata extends ValueMetadataBase {
    readonly isTensor: false;
  }
  type ValueMetadata = TensorValueMetadata | NonTensorValueMetadata;

  /** One step of a compiled plan. */
  interface Step {
    stage: number;
    provider: 'webgpu' | 'webnn' | 'cpu';
    /** The core op and what is fused into it, such as 'MatMul+Add+Gelu'. */
    op: string;
    kernel: string;
    /** The model's nodes that it computes. */
    nodes: string[];
    /** Its result, such as 'float32[batch, 384]'. */
    type: string;
    /** Why it is not on the session's backend. Empty if it is. */
    reason: string;
  }

  interface Placement {
    /** Only the native addon has 'cuda'. */
    backend: 'webgpu' | 'webnn' | 'cuda' | 'cpu';
    /** For people to read. */
    device: string;
    /** Why each backend that was tried before this one was passed over. */
    passedOver: Readonly<Record<string, string>>;
    /** Those of the latest run. Before any run, none unless the model fixes its inputs' shapes. */
    steps: Step[];
  }

  interface DeviceReport {
    version: string;
    device: string;
    /** Its limits and features, for people to read. */
    details: Readonly<Record<string, unknown>>;
    /** For each family of kernels that it offers, 'passed' or what went wrong. */
    checks: Readonly<Record<string, string>>;
  }

  /** Counts since the session was created, and the bytes that it holds now. */
  interface Statistics {
    runs: number;
    compiles: number;
    binds: number;
    weightBytes: number;
    planBytes: number;
    buffers: number;
    bindGroups: number;
    pipelines: number;
    passes: number;
    dispatches: number;
    submits: number;
    readbacks: number;
  }

  interface KernelTime {
    provider: 'webgpu' | 'webnn' | 'cpu';
    node: string;
    op: string;
    kernel: string;
    /** The start counts from that of its run. */
    startMs: number;
    durationMs: number;
    inputs: Env.WebGpuProfilingDataV1TensorMetadata[];
    outputs: Env.WebGpuProfilingDataV1TensorMetadata[];
  }
}

/** Weights for a run's `activeAdapters`. Any sessions may share them. */
export interface LoraAdapter {
  /** Each session frees its copy in its next run. Runs that were started keep theirs. */
  release(): void;
}

export interface LoraAdapterFactory {
  /** Takes an `.onnx_adapter` file. If that is damaged, the runs that use it say so. */
  load(file: FileType): Promise<LoraAdapter>;
}

export declare const LoraAdapter: LoraAdapterFactory;

export interface InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly placement: InferenceSession.Placement;
  readonly statistics: InferenceSession.Statistics;

  /** Calls may overlap, and run in order. Inputs on the CPU are read before this returns. */
  run(
    feeds: InferenceSession.FeedsType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  /** Waits for the runs that were started. Outputs stay valid. */
  release(): Promise<void>;

  /** Times each kernel of the runs from now on, which slows them. */
  startProfiling(): void;
  endProfiling(): InferenceSession.KernelTime[];
}

export interface InferenceSessionFactory {
  create(model: FileType, options?: InferenceSession.SessionOptions): Promise<InferenceSession>;
  create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: InferenceSession.SessionOptions,
  ): Promise<InferenceSession>;
  /** Runs the self-check on `env.webgpu.device` now, whatever is remembered of it. */
  checkDevice(): Promise<InferenceSession.DeviceReport>;
}

export declare const InferenceSession: InferenceSessionFactory;
