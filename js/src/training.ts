// The entry point with every backend, and with training.
import { embedded } from './embedded.js';
import { library } from './library.js';
import { trainingFactory } from './training-session.js';

export const { Tensor, LoraAdapter, SanderlingError, env, memoryUsage, storedFiles } = library;

// Bundlers find the files by this very pattern.
const urls = {
  name: 'sanderling-training',
  fixed: () => new URL('./sanderling-training.wasm', import.meta.url),
  relaxed: () => new URL('./sanderling-training-relaxed.wasm', import.meta.url),
  webnn: () => new URL('./sanderling-webnn.mjs', import.meta.url),
  worker: () => new URL('./sanderling-worker.js', import.meta.url),
  embedded,
};

export const InferenceSession = /* @__PURE__ */ library.sessionFactory(urls);
export const TrainingSession = /* @__PURE__ */ trainingFactory(urls);

export default {
  InferenceSession,
  TrainingSession,
  Tensor,
  LoraAdapter,
  SanderlingError,
  env,
  memoryUsage,
  storedFiles,
};
