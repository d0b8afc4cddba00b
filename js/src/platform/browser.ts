import { fail } from '../errors.js';
import type { Platform, Port } from './platform.js';

function portOf<Sent, Received>(end: Worker): Port<Sent, Received> {
  return {
    post: (message, transfer = []) => end.postMessage(message, transfer),
    listen: (receive) => (end.onmessage = (event: MessageEvent<Received>) => receive(event.data)),
  };
}

export const platform: Platform = {
  hasThreads: globalThis.crossOriginIsolated && typeof Worker === 'function',
  get cores() {
    return navigator.hardwareConcurrency;
  },

  resolve: (target) => new URL(target, 'document' in globalThis ? document.baseURI : location.href),

  async compile(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    // Streaming, which also caches the machine code, takes the right content type.
    return response.headers.get('content-type') === 'application/wasm'
      ? WebAssembly.compileStreaming(response)
      : WebAssembly.compile(await response.arrayBuffer());
  },

  gpuDozes: 'navigator' in globalThis && navigator.userAgent.includes('Chrome/'),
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

  startWorker(code) {
    const url = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
    const worker = new Worker(url, { name: 'sanderling' });
    return {
      ...portOf(worker),
      onFailure: (handle) =>
        (worker.onerror = (event) =>
          handle(event.message || "the page's Content-Security-Policy needs worker-src blob:")),
      setAwaited: () => undefined,
      terminate() {
        worker.terminate();
        URL.revokeObjectURL(url);
      },
    };
  },

  parent: () => portOf(globalThis as unknown as Worker),
};
