// The entry point with every backend.
import { embedded } from './embedded.js';
import { library } from './library.js';

export const { Tensor, LoraAdapter, SanderlingError, env, memoryUsage, storedFiles } = library;

// Bundlers find the files by this very pattern.
export const InferenceSession = /* @__PURE__ */ library.sessionFactory({
  name: 'sanderling',
  fixed: () => new URL('./sanderling.wasm', import.meta.url),
  relaxed: () => new URL('./sanderling-relaxed.wasm', import.meta.url),
  webnn: () => new URL('./sanderling-webnn.mjs', import.meta.url),
  worker: () => new URL('./sanderling-worker.js', import.meta.url),
  embedded,
});

export default {
  InferenceSession,
  Tensor,
  LoraAdapter,
  SanderlingError,
  env,
  memoryUsage,
  storedFiles,
};
