// Runs one of the core's threads, until it is terminated.
import { platform } from '#platform';
import { instantiate } from './instantiate.js';
import type { ThreadStart } from './threads.js';

interface Exports {
  _emscripten_wasm_worker_initialize(stack: number, bytes: number): void;
  runThread(thread: number): void;
}

async function run({ module, memory, thread, stack, stackBytes }: ThreadStart): Promise<void> {
  const exports = (await instantiate(module, memory, {})).exports as unknown as Exports;
  exports._emscripten_wasm_worker_initialize(stack, stackBytes);
  exports.runThread(thread);
}

const parent = platform.parent<'ready', ThreadStart>();
parent.listen((start) => void run(start));
parent.post('ready');
