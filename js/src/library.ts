// A program may hold several copies of the package, one for each of ONNX Runtime's packages that it
// stands in for. They all use the first one's classes, `env` and runtimes.
import { native } from '#native';
import { platform } from '#platform';
import type * as api from '../types/index.js';
import { Accelerator } from './accelerator.js';
import { LoraAdapter } from './adapters.js';
import { env } from './env.js';
import { SanderlingError } from './errors.js';
import { LocalEngine } from './local-engine.js';
import { Runtime } from './runtime.js';
import { InferenceSession, openSession, sessionFactory } from './session.js';
import { evictStoredFiles, listStoredFiles } from './stored-files.js';
import { Tensor } from './tensor.js';

const own = {
  Tensor: Tensor as unknown as api.TensorConstructor,
  LoraAdapter: LoraAdapter as api.LoraAdapterFactory,
  SanderlingError,
  env,
  storedFiles: {
    list: listStoredFiles,
    evict: (url) => evictStoredFiles(url === undefined ? url : platform.resolve(url).href),
  } satisfies api.StoredFiles,
  sessionFactory,
  // What the training entry point builds on.
  openSession,
  Session: InferenceSession,
  memoryUsage: (): api.MemoryUsage => ({
    sessions: LocalEngine.count + (native?.sessions ?? 0),
    ...Runtime.usage(),
    ...Accelerator.usage(),
  }),
};

const shared = globalThis as Record<symbol, typeof own | undefined>;

export const library = (shared[Symbol.for(`sanderling ${VERSION}`)] ??= own);
