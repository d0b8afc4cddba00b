// The entry point with every backend, and with classical machine learning and .ort files.
import { embedded } from './embedded.js';
import { library } from './library.js';

export const { Tensor, SanderlingError, env, memoryUsage, storedFiles } = library;

// Bundlers find the files by this very pattern.
export const InferenceSession = /* @__PURE__ */ library.sessionFactory({
  name: 'sanderling-ml',
  fixed: () => new URL('./sanderling-ml.wasm', import.meta.url),
  relaxed: () => new URL('./sanderling-ml-relaxed.wasm', import.meta.url),
  webnn: () => new URL('./sanderling-webnn.mjs', import.meta.url),
  worker: () => new URL('./sanderling-worker.js', import.meta.url),
  embedded,
});

export default { InferenceSession, Tensor, SanderlingError, env, memoryUsage, storedFiles };
