// The entry point with the CPU alone.
import { embedded } from './embedded.js';
import { library } from './library.js';

export const { Tensor, LoraAdapter, SanderlingError, env, memoryUsage, storedFiles } = library;

// Bundlers find the files by this very pattern.
export const InferenceSession = /* @__PURE__ */ library.sessionFactory({
  name: 'sanderling-cpu',
  fixed: () => new URL('./sanderling-cpu.wasm', import.meta.url),
  relaxed: () => new URL('./sanderling-cpu-relaxed.wasm', import.meta.url),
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
