import { fail } from '../errors.js';
import type { Platform, WorkerPort, WorkerRole } from './platform.js';

const FORBIDDEN =
  "the page's Content-Security-Policy needs worker-src blob:, or 'self' with sanderling-worker.js";
const agent = (globalThis.navigator as Navigator | undefined)?.userAgent ?? '';
const hasWorkers = typeof Worker === 'function';

/** Whether the page's policy is known to forbid workers from `blob:` URLs, as an extension's does. */
let needsFile = /-extension:/.test(globalThis.origin);

function startWorker<Sent, Received>(code: string, name: WorkerRole): WorkerPort<Sent, Received> {
  const blobUrl = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
  /** What it has been sent, until it is known to have started. */
  let early: Sent[] | undefined = [];
  let receive: (message: Received) => void;
  let handleFailure: (error: unknown) => void;
  let worker: Worker;
  const start = (): void => {
    const file = needsFile && platform.workerFile?.();
    worker = new Worker(file || blobUrl, { name });
    for (const message of early ?? []) worker.postMessage(message);
    worker.onmessage = (event: MessageEvent<Received>) => {
      early = undefined;
      receive(event.data);
    };
    worker.onerror = ({ message }) => {
      try {
        if (message || file || !early || !platform.workerFile)
          throw new Error(message || FORBIDDEN);
        needsFile = true;
        start();
      } catch (error) {
        handleFailure(error);
      }
    };
  };
  start();
  return {
    post(message, transfer = []) {
      early?.push(message);
      worker.postMessage(message, transfer);
    },
    listen: (listener) => (receive = listener),
    onFailure: (handle) => (handleFailure = handle),
    setAwaited: () => undefined,
    terminate() {
      worker.terminate();
      URL.revokeObjectURL(blobUrl);
    },
  };
}

export const platform: Platform = {
  hasWorkers,
  // WebKitGTK calls a page isolated, and yet lets it share no memory.
  hasThreads: globalThis.crossOriginIsolated && 'SharedArrayBuffer' in globalThis && hasWorkers,
  // iOS ends a page that reserves much more. An iPad poses as a Mac, but has a touch screen.
  get mostHeapBytes() {
    const isIos =
      /iPhone|iPad/.test(agent) || (/Macintosh/.test(agent) && navigator.maxTouchPoints);
    return isIos ? 2 ** 30 : 2 ** 32;
  },
  get cores() {
    return navigator.hardwareConcurrency;
  },

  resolve: (target) => new URL(target, 'document' in globalThis ? document.baseURI : location.href),

  async load(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return response;
  },

  gpuWakesOn: /Chrome\//.test(agent) ? 'question' : /Firefox/.test(agent) ? 'submit' : undefined,
  gpuMustAnswer: false,
  compilesInBackground: true,
  gpu() {
    if (navigator.gpu as GPU | undefined) return Promise.resolve(navigator.gpu);
    return fail(
      'provider_unavailable',
      isSecureContext ? 'this browser has no WebGPU' : 'WebGPU needs https or localhost',
    );
  },

  // A timer would be held back, by a second in a hidden tab.
  nextTask: () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => {
        port1.close();
        resolve();
      };
      port2.postMessage(0);
    }),

  startWorker,

  parent: () => ({
    post: (message, transfer) => postMessage(message, { transfer }),
    listen: (receive) => (onmessage = ({ data }) => receive(data as never)),
  }),
};
