// Does one job of browser.py. A job's module writes each figure once its outputs have been checked.

/** Users do not have the features that come with --enable-unsafe-webgpu. */
function hideExperiments() {
  const { get } = Object.getOwnPropertyDescriptor(GPUAdapter.prototype, 'features');
  Object.defineProperty(GPUAdapter.prototype, 'features', {
    get() {
      return new Set([...get.call(this)].filter((name) => !name.startsWith('chromium-')));
    },
  });
}

/** A browser that has just started may not have its GPU yet. */
async function findAdapter() {
  for (let tries = 0; tries < 50; ++tries) {
    const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
    if (adapter) return adapter;
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  throw new Error('there is no WebGPU adapter');
}

const figures = {};
try {
  hideExperiments();
  const job = await (await fetch('/job')).json();
  const { vendor, architecture, isFallbackAdapter } = (await findAdapter()).info;
  Object.assign(figures, { adapter: `${vendor} ${architecture}`, software: isFallbackAdapter });
  if (job.module) await (await import(`./${job.module}.mjs`)).measure(job, figures);
} catch (error) {
  figures.problem = String(error?.message ?? error).slice(0, 200);
}
await fetch('/', { method: 'POST', body: JSON.stringify(figures) });
