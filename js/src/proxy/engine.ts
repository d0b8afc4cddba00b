// A session in the worker that all of them share under env.wasm.proxy.
import { platform } from '#platform';
import type { InferenceSession } from '../../types/index.js';
import type { Description, Engine, Hooks, Run, RunResult } from '../engine.js';
import { about, attempt, explained, fail, SanderlingError } from '../errors.js';
import { pack, unpack } from '../packing.js';
import type { Commands, PackedTensor } from '../protocol.js';
import type { Settings } from '../settings.js';
import {
  buffersOf,
  type Answer,
  type FromWorker,
  type Request,
  type ToWorker,
} from './messages.js';

const WORKER_FAILED = "env.wasm.proxy's worker failed";

/** The worker. It ends with its last session, which frees all of its memory. */
class Connection {
  private static current?: Connection;

  readonly modules: WebAssembly.Module[] = [];
  readonly progress = new Map<number, Hooks['onProgress']>();
  private readonly worker = platform.startWorker<ToWorker, FromWorker>(PROXY_WORKER);
  private readonly waiting = new Map<number, (outcome: Answer | SanderlingError) => void>();
  private lastId = 0;
  private sessions = 0;
  private failure?: SanderlingError;

  static join(): Connection {
    const connection = (Connection.current ??= new Connection());
    ++connection.sessions;
    return connection;
  }

  private constructor() {
    this.worker.listen((message) => {
      if ('progress' in message) return this.progress.get(message.id)?.(message.progress);
      this.waiting.get(message.id)?.(
        'error' in message
          ? new SanderlingError(message.error.code, message.error.message)
          : message.answer,
      );
    });
    this.worker.onFailure((error) => {
      this.failure = explained(error, 'provider_unavailable', WORKER_FAILED);
      for (const settle of this.waiting.values()) settle(this.failure);
      this.close();
    });
  }

  newId(): number {
    return ++this.lastId;
  }

  leave(session: number): void {
    this.progress.delete(session);
    if (--this.sessions === 0) this.close();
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

export class ProxyEngine implements Engine {
  private readonly connection: Connection;
  private readonly session: number;
  private readonly state: Required<Pick<Answer, 'description' | 'statistics' | 'steps'>>;

  static async create(
    loading: Promise<WebAssembly.Module>,
    settings: Settings,
    { signal, onProgress }: Hooks,
  ): Promise<ProxyEngine> {
    const module = await loading;
    if (
      settings.defaultDevice ||
      settings.backends.some(({ device, context }) => device ?? context)
    ) {
      fail(
        'invalid_argument',
        'under env.wasm.proxy a session cannot be given a GPUDevice or an MLContext',
      );
    }
    const connection = attempt('provider_unavailable', WORKER_FAILED, () => Connection.join());
    const id = connection.newId();
    connection.progress.set(id, onProgress);
    if (!connection.modules.includes(module)) connection.modules.push(module);
    const request: Request = {
      kind: 'create',
      module,
      moduleId: connection.modules.indexOf(module),
      settings: { ...settings, gpu: { ...settings.gpu, adapter: undefined } },
      wantsProgress: Boolean(onProgress),
    };
    const files = [settings.model, ...settings.externalData.map(({ data }) => data)];
    const transfer = files.flatMap((file) =>
      file instanceof Uint8Array ? [file.buffer as ArrayBuffer] : [],
    );
    try {
      return new ProxyEngine(connection, id, await connection.ask(id, request, transfer, signal));
    } catch (error) {
      connection.leave(id);
      throw error;
    }
  }

  private constructor(connection: Connection, session: number, created: Answer) {
    this.connection = connection;
    this.session = session;
    this.state = created as typeof this.state;
  }

  get description(): Description {
    return this.state.description;
  }

  async run({ feeds, outputs, profile, evaluates, signal }: Run): Promise<RunResult> {
    const { connection, session } = this;
    // Copies, so that the caller keeps the inputs and only their own bytes travel.
    const packed = feeds.map(([name, tensor]): [string, PackedTensor] => {
      const input = about(`input '${name}'`, () => pack(tensor));
      return [name, { ...input, data: input.data?.slice() }];
    });
    const request: Request = { kind: 'run', session, feeds: packed, outputs, profile, evaluates };
    const transfer = buffersOf(packed.map(([, tensor]) => tensor));
    const answer = await connection.ask(connection.newId(), request, transfer, signal);
    const { outputs: results = [], kernels = [], ...state } = answer;
    Object.assign(this.state, state);
    return { outputs: results.map(unpack), kernels };
  }

  async ask<Name extends keyof Commands>(
    name: Name,
    request: Commands[Name][0],
  ): Promise<Commands[Name][1]> {
    const { connection, session } = this;
    const { result } = await connection.ask(connection.newId(), {
      kind: 'ask',
      session,
      name,
      request,
    });
    return result as Commands[Name][1];
  }

  steps(): InferenceSession.Step[] {
    return this.state.steps;
  }

  statistics(): InferenceSession.Statistics {
    return this.state.statistics;
  }

  async release(): Promise<void> {
    const { connection, session } = this;
    try {
      await connection.ask(connection.newId(), { kind: 'release', session });
    } finally {
      connection.leave(session);
    }
  }
}
