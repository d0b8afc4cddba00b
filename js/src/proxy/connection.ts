// The page's end of the line to the worker that all sessions share under env.wasm.proxy.
import { platform } from '#platform';
import type { Hooks } from '../engine.js';
import { explained, SanderlingError } from '../errors.js';
import type { Answer, FromWorker, Request, ToWorker } from './messages.js';

export const WORKER_FAILED = "env.wasm.proxy's worker failed";

/** The worker. It ends with its last session and tensor, which frees all of its memory. */
export class Connection {
  private static current?: Connection;

  /** Resolves when the worker has started, or has failed to. Nothing is asked before that. */
  readonly opened: Promise<void>;
  readonly modules: WebAssembly.Module[] = [];
  readonly progress = new Map<number, Hooks['onProgress']>();
  private readonly worker = platform.startWorker<ToWorker, FromWorker>(
    PROXY_WORKER,
    'sanderling proxy',
  );
  private readonly waiting = new Map<number, (outcome: Answer | SanderlingError) => void>();
  private lastId = 0;
  private users = 0;
  private failure?: SanderlingError;

  static join(): Connection {
    const connection = (Connection.current ??= new Connection());
    connection.retain();
    return connection;
  }

  private constructor() {
    let open: () => void;
    this.opened = new Promise((resolve) => (open = resolve));
    this.worker.listen((message) => {
      if (message === 'ready') return open();
      if ('progress' in message) return this.progress.get(message.id)?.(message.progress);
      this.waiting.get(message.id)?.(
        'error' in message
          ? new SanderlingError(message.error.code, message.error.message, message.error)
          : message.answer,
      );
    });
    this.worker.onFailure((error) => {
      this.failure = explained(error, 'provider_unavailable', WORKER_FAILED);
      for (const settle of this.waiting.values()) settle(this.failure);
      this.close();
      open();
    });
    this.worker.setAwaited(true);
  }

  newId(): number {
    return ++this.lastId;
  }

  retain(): void {
    ++this.users;
  }

  leave(): void {
    if (--this.users === 0) this.close();
  }

  ask(
    id: number,
    request: Request,
    transfer: Transferable[] = [],
    signal?: AbortSignal,
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.worker.post({ id, request, abortable: Boolean(signal) }, transfer);
      const abort = (): void => this.worker.post({ id, abort: true });
      signal?.addEventListener('abort', abort);
      this.worker.setAwaited(true);
      this.waiting.set(id, (outcome) => {
        signal?.removeEventListener('abort', abort);
        this.waiting.delete(id);
        this.worker.setAwaited(this.waiting.size > 0);
        if (outcome instanceof SanderlingError) reject(outcome);
        else resolve(outcome);
      });
    });
  }

  private close(): void {
    if (Connection.current === this) Connection.current = undefined;
    this.worker.terminate();
  }
}
