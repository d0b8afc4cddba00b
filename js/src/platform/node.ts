import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { pathToFileURL } from 'node:url';
import {
  isMainThread,
  parentPort,
  Worker,
  type MessagePort,
  type Transferable,
} from 'node:worker_threads';
import { explained } from '../errors.js';
import { replaceFile } from './node-files.js';
import { NodeStore } from './node-store.js';
import type { Platform, Port } from './platform.js';

function portOf<Sent, Received>(end: Worker | MessagePort): Port<Sent, Received> {
  return {
    post: (message, transfer) => end.postMessage(message, transfer as Transferable[] | undefined),
    listen: (receive) => end.on('message', receive),
  };
}

// Dawn crashes if this is collected while one of its devices lives.
let gpu: Promise<GPU> | undefined;

async function loadDawn(): Promise<GPU> {
  try {
    // From where the package is, also in a worker. The comment keeps a server's bundler out of it.
    const { href } = pathToFileURL(createRequire(import.meta.url).resolve('webgpu'));
    const dawn = (await import(/* webpackIgnore: true */ href)) as { create(flags: string[]): GPU };
    // Subgroup matrices need both.
    return dawn.create(['enable-dawn-features=allow_unsafe_apis,vulkan_enable_f16_on_nvidia']);
  } catch (error) {
    throw explained(error, 'provider_unavailable', 'in Node, WebGPU needs `npm install webgpu`');
  }
}

export const platform: Platform = {
  hasWorkers: true,
  hasThreads: true,
  mostHeapBytes: 2 ** 32,
  cores: availableParallelism(),

  resolve: (target) =>
    typeof target === 'string' && !/^(https?|file|data|blob):/.test(target)
      ? pathToFileURL(target)
      : new URL(target),

  newStore: () => new NodeStore(),

  replaceFile,

  load: async (url) =>
    url.protocol === 'file:' ? readFile(url) : (await fetch(url)).arrayBuffer(),

  gpuMustAnswer: true,
  compilesInBackground: isMainThread,
  // Deno has its own.
  gpu: async () =>
    (globalThis.navigator as Partial<Navigator> | undefined)?.gpu ?? (gpu ??= loadDawn()),

  nextTask: () => new Promise((resolve) => setImmediate(resolve)),

  startWorker(code) {
    const worker = new Worker(code, { eval: true, execArgv: [], workerData: import.meta.url });
    const port = portOf(worker);
    worker.unref();
    return {
      ...port,
      listen(receive) {
        port.listen(receive as (message: unknown) => void);
        worker.unref(); // listening undoes it
      },
      onFailure: (handle) => worker.on('error', handle),
      setAwaited: (awaited) => (awaited ? worker.ref() : worker.unref()),
      terminate: () => void worker.terminate(),
    };
  },

  parent: () => portOf(parentPort as MessagePort),
};
