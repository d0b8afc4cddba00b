// What the cases do to a GPUDevice, to see or to delay the package's calls.

export const ON_GPU = { preferredOutputLocation: 'gpu-buffer' };
export const on = (device, more) => ({ executionProviders: [{ name: 'webgpu', device, ...more }] });

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Adds to `calls`, under each name. */
export function count(calls, object, ...names) {
  for (const name of names) {
    const original = object[name].bind(object);
    calls[name] ??= 0;
    object[name] = (...parts) => (++calls[name], original(...parts));
  }
  return object;
}

/** Between `hold` and `release` no compile ends. `idle` waits until none is under way. */
export function controlCompiles(device) {
  const create = device.createComputePipelineAsync.bind(device);
  let [gate, running] = [undefined, 0];
  const control = {
    started: 0,
    hold: () => void (gate = new Promise((open) => (control.release = open))),
    async idle() {
      // What is not urgent starts after a pause.
      for (let quiet = 0; quiet < 8; quiet = running > 0 ? 0 : quiet + 1) await sleep(50);
    },
  };
  device.createComputePipelineAsync = async (descriptor) => {
    ++control.started;
    ++running;
    await gate;
    return create(descriptor).finally(() => --running);
  };
  return control;
}
