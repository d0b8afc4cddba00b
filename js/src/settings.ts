// Reads a caller's options and `env` into plain data, which a worker can be sent too.
import { platform } from '#platform';
import type { Env, FileType, InferenceSession, StoragePolicy } from '../types/index.js';
import { fail } from './errors.js';
import { modelFileOf, type ModelFile } from './model-files.js';
import type { CoreOptions, Entries } from './protocol.js';
import type { DevicePreferences } from './webgpu/devices.js';
import type { ContextOptions, MLContext } from './webnn/api.js';

export interface Backend {
  name: string;
  device?: GPUDevice;
  context?: MLContext;
  preferences?: ContextOptions;
  /** For the core's provider. */
  options: Entries<string>;
}

/** What a training session has besides its model. */
export interface Training<File> {
  files: Record<string, File>;
  /** Absent for ONNX Runtime's artifacts. */
  options?: object;
}

export interface Settings {
  training?: Training<ModelFile>;
  model: ModelFile;
  externalData: { path: string; data: ModelFile }[];
  storage?: StoragePolicy;
  core: CoreOptions;
  /** Those that the caller named. With none, the core chooses. */
  backends: Backend[];
  /** The device in `env`, if no backend is named. */
  defaultDevice?: GPUDevice;
  gpu: DevicePreferences;
  /** Where to look for the script of the WebNN backend. */
  webnnUrls: string[];
}

const LOG_LEVELS: readonly unknown[] = ['verbose', 'info', 'warning', 'error', 'fatal'];
const MOST_THREADS_BY_DEFAULT = 8;

function entriesOf<T>(record: Readonly<Record<string, T>>): Entries<T> {
  return Object.entries(record).map(([key, value]) => ({ key, value }));
}

/** Nested objects give keys with dots, booleans '1' and '0', and lists a line for each item. */
function flatten(record: object, prefix = ''): Entries<string> {
  return entriesOf(record as Record<string, unknown>).flatMap(({ key, value }) => {
    if (value === undefined || value === null) return [];
    if (Array.isArray(value)) return { key: prefix + key, value: value.join('\n') };
    if (typeof value === 'object') return flatten(value, `${prefix}${key}.`);
    return {
      key: prefix + key,
      value: String(typeof value === 'boolean' ? +value : (value as string)),
    };
  });
}

function checkCount(value: unknown, what: string): number {
  if (Number.isSafeInteger(value) && (value as number) >= 0) return value as number;
  return fail('invalid_argument', `${what} should be a whole number, not ${String(value)}`);
}

function threadsOf(options: InferenceSession.SessionOptions, env: Env): number {
  const asked =
    checkCount(options.intraOpNumThreads ?? 0, 'intraOpNumThreads') ||
    checkCount(env.wasm.numThreads ?? 0, 'env.wasm.numThreads');
  if (!platform.hasThreads) return 1;
  // The count includes hyperthreads and efficiency cores, and the page needs some too.
  return asked || Math.min(Math.ceil(platform.cores / 2), MOST_THREADS_BY_DEFAULT);
}

export function logLevelOf(options: InferenceSession.SessionOptions, env: Env): number {
  const level = options.logSeverityLevel ?? LOG_LEVELS.indexOf(env.logLevel ?? 'warning');
  if (level in LOG_LEVELS) return level;
  return fail('invalid_argument', `the log level is 0 to 4, or one of ${LOG_LEVELS.join(', ')}`);
}

export function storageOf(
  options: InferenceSession.SessionOptions,
  env: Env,
): StoragePolicy | undefined {
  const policy = options.storeFiles ?? env.storeFiles;
  if (!policy || ['revalidate', 'trust'].includes(policy)) return policy || undefined;
  return fail('invalid_argument', `storeFiles is 'revalidate', 'trust' or false, not ${policy}`);
}

function backendOf(config: InferenceSession.ExecutionProviderConfig, device?: GPUDevice): Backend {
  const given = typeof config === 'string' ? { name: config } : config;
  if (typeof given?.name !== 'string') {
    fail('invalid_argument', 'an execution provider is a name, or an object that has one');
  }
  if (given.name === 'webnn') {
    const { context, deviceType, powerPreference } =
      given as InferenceSession.WebNNExecutionProviderOption;
    return {
      name: given.name,
      context: context as MLContext | undefined,
      preferences: { deviceType, powerPreference },
      options: [],
    };
  }
  if (given.name !== 'webgpu') return { name: given.name, options: [] };
  const { forceCpuNodeNames, storageBufferCacheMode, submissionTime, tuning, ...rest } =
    given as InferenceSession.WebGpuExecutionProviderOption;
  const options = flatten({ forceCpuNodeNames, storageBufferCacheMode, submissionTime, tuning });
  return { name: given.name, device: rest.device ?? device, options };
}

/** `device` is the one that the caller has put in `env`. */
export function settingsOf(
  model: FileType,
  options: InferenceSession.SessionOptions,
  env: Env,
  webnnUrls: string[],
  device?: GPUDevice,
): Settings {
  const { executionProviders = [], externalData = [], freeDimensionOverrides = {} } = options;
  if (!Array.isArray(options.executionProviders ?? [])) {
    fail('invalid_argument', "executionProviders should be an array, such as ['webgpu']");
  }
  const dimensions = entriesOf(freeDimensionOverrides);
  for (const { key, value } of dimensions) checkCount(value, `the dimension '${key}'`);
  const { powerPreference, forceFallbackAdapter, adapter } = env.webgpu;
  return {
    model: modelFileOf(model, 'the model'),
    externalData: externalData.map((file) => {
      const { path, data } = typeof file === 'string' ? { path: file, data: file } : file;
      return { path, data: modelFileOf(data, `the external data '${path}'`) };
    }),
    storage: storageOf(options, env),
    core: {
      threads: threadsOf(options, env),
      optimize: options.graphOptimizationLevel !== 'disabled',
      deterministic: Boolean(options.useDeterministicCompute),
      logLevel: logLevelOf(options, env),
      config: flatten(options.extra ?? {}),
      dimensions,
    },
    backends: executionProviders.map((config) => backendOf(config, device)),
    defaultDevice: executionProviders.length === 0 ? device : undefined,
    gpu: { powerPreference, forceFallbackAdapter, adapter },
    webnnUrls,
  };
}
