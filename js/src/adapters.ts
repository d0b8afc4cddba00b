// LoRA adapters. This side only carries a file's bytes: the core reads them, once for each session.
import type * as api from '../types/index.js';
import type { AdapterChanges } from './engine.js';
import { env } from './env.js';
import { fail } from './errors.js';
import { modelFileOf, ModelFiles } from './model-files.js';
import type { AdapterFile } from './protocol.js';
import { logLevelOf, storageOf } from './settings.js';

/** Of each adapter that has not been released. */
const files = new WeakMap<object, AdapterFile>();
let lastId = 0;

export class LoraAdapter implements api.LoraAdapter {
  static async load(given: api.FileType): Promise<LoraAdapter> {
    const file = modelFileOf(given, 'the adapter');
    const how = { storage: storageOf({}, env), logLevel: logLevelOf({}, env) };
    const reader = new ModelFiles(file, [], how);
    try {
      const source = await reader.main;
      if (source.size >= 2 ** 31) fail('unsupported', 'the adapter is over 2 GB');
      const bytes = new Uint8Array(source.size);
      await source.read(0, bytes);
      const adapter = new LoraAdapter();
      const name = typeof file === 'string' ? file.slice(0, 200) : '';
      files.set(adapter, { id: ++lastId, name, bytes });
      return adapter;
    } finally {
      reader.close();
    }
  }

  // Vue wraps a plain object in a proxy, which has no file.
  get [Symbol.toStringTag](): string {
    return 'LoraAdapter';
  }

  release(): void {
    files.delete(this);
  }
}

/** The adapters that one session has used. */
export class AdaptersInUse {
  readonly #known = new Map<number, WeakRef<object>>();

  /** Checks a run's list now. The result is to be called as that run goes to the engine. */
  take(list: readonly object[] = []): () => AdapterChanges {
    const isArray: boolean = Array.isArray(list);
    if (!isArray) fail('invalid_argument', 'activeAdapters should be an array');
    const active = [...new Set(list)];
    const adapters = active.map(
      (adapter) =>
        files.get(adapter) ??
        fail('invalid_argument', 'an adapter is released, or is not from LoraAdapter.load'),
    );
    return () => {
      const goneAdapters = [];
      for (const [id, reference] of this.#known) {
        const adapter = reference.deref();
        if (!(adapter && files.has(adapter)) && this.#known.delete(id)) goneAdapters.push(id);
      }
      for (const [i, { id }] of adapters.entries()) {
        if (!this.#known.has(id)) this.#known.set(id, new WeakRef(active[i]));
      }
      return { adapters, goneAdapters };
    };
  }
}
