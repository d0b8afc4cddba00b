// A page that bundlers build with no configuration.
import { negate } from './negate.js';

globalThis.app = {
  negate,
  negateInWorker(request) {
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    worker.postMessage(request);
    return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
  },
  clients: () => import('./clients.js'),
};
