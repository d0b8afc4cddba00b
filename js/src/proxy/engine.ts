// A session in the worker that all of them share under env.wasm.proxy.
import type { InferenceSession } from '../../types/index.js';
import { throwIfAborted } from '../cancellation.js';
import type { Description, Engine, Hooks, Run, RunResult } from '../engine.js';
import { about, attempt, fail } from '../errors.js';
import { pack, unpack } from '../packing.js';
import type { Commands, PackedTensor } from '../protocol.js';
import type { Settings } from '../settings.js';
import { Connection, WORKER_FAILED } from './connection.js';
import { Handles } from './handles.js';
import { buffersOf, type Answer, type Request } from './messages.js';

export class ProxyEngine implements Engine {
  readonly accelerator?: Handles;
  private readonly connection: Connection;
  private readonly session: number;
  /** Those that the worker is known to have, whose bytes need not travel again. */
  private readonly adapters = new Set<number>();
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
      await connection.opened;
      throwIfAborted(signal);
      return new ProxyEngine(connection, id, await connection.ask(id, request, transfer, signal));
    } catch (error) {
      connection.progress.delete(id);
      connection.leave();
      throw error;
    }
  }

  private constructor(connection: Connection, session: number, created: Answer) {
    this.connection = connection;
    this.session = session;
    this.state = created as typeof this.state;
    const { backend } = this.description.placement;
    if (backend === 'webgpu' || backend === 'webnn')
      this.accelerator = new Handles(connection, backend);
  }

  get description(): Description {
    return this.state.description;
  }

  async run({ feeds, signal, ...how }: Run): Promise<RunResult> {
    delete how.targets;
    const { connection, session, accelerator } = this;
    // Copies, so that the caller keeps the inputs and only their own bytes travel.
    const packed = feeds.map(([name, tensor]): [string, PackedTensor] => {
      const input = about(`input '${name}'`, () =>
        accelerator?.reaches(tensor) && !tensor.cpuData ? accelerator.pack(tensor) : pack(tensor),
      );
      return [name, { ...input, data: input.data?.slice() }];
    });
    for (const id of how.goneAdapters ?? []) this.adapters.delete(id);
    const adapters = (how.adapters ?? []).map((file) =>
      this.adapters.has(file.id) ? { ...file, bytes: undefined } : file,
    );
    const request: Request = { kind: 'run', session, feeds: packed, ...how, adapters };
    const transfer = buffersOf(packed.map(([, tensor]) => tensor));
    const answer = await connection.ask(connection.newId(), request, transfer, signal);
    for (const { id } of adapters) this.adapters.add(id);
    const { outputs: results = [], kernels = [], ...state } = answer;
    Object.assign(this.state, state);
    const outputs = results.map((output) =>
      accelerator && output.address ? accelerator.tensorOf(output) : unpack(output),
    );
    return { outputs, kernels };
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
      connection.progress.delete(session);
      connection.leave();
    }
  }
}
