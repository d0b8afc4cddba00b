// An instance of the core, which all sessions on its module share.
import type { ErrorCode } from '../types/index.js';
import { breathe, rest } from './breath.js';
import { inOneBurst } from './bursts.js';
import { explained, SanderlingError } from './errors.js';
import { Host, type Handle } from './host.js';
import { instantiate } from './instantiate.js';
import { newMemory } from './memory.js';
import type { Calls } from './protocol.js';
import { Queue } from './queue.js';
import { Threads } from './threads.js';

/** A heap never shrinks, so one that is larger than this is dropped when nobody uses it. */
const LARGEST_IDLE_HEAP = 32 << 20;

type Exports = Record<keyof Calls, (request: Handle, reply: Handle) => void> & {
  __wasm_call_ctors(): void;
  resume(awaiter: number, outcome: Handle): void;
};

class Reply {
  result?: unknown;
  failure?: SanderlingError;

  resolve(result: unknown): void {
    this.result = result;
  }

  reject(code: ErrorCode, message: string): void {
    this.failure = new SanderlingError(code, message);
  }
}

export class Runtime {
  private static readonly current = new Map<WebAssembly.Module, Runtime>();

  readonly threads = new Threads();
  private readonly module: WebAssembly.Module;
  private readonly memory = newMemory();
  private readonly host = new Host(this.memory);
  private readonly ready: Promise<void>;
  private readonly waiting = new Set<(error: SanderlingError) => void>();
  /** One serves every call that never waits. */
  private readonly reply = new Reply();
  /** The jobs of src/base/background.h. */
  private readonly background = new Queue();
  private exports!: Exports;
  private users = 0;
  private crash?: SanderlingError;

  /** Each call needs a `release`. */
  static async acquire(module: WebAssembly.Module): Promise<Runtime> {
    let runtime = Runtime.current.get(module);
    try {
      runtime ??= new Runtime(module);
      Runtime.current.set(module, runtime);
      runtime.retain();
      await runtime.ready;
      return runtime;
    } catch (error) {
      runtime?.retire();
      throw explained(error, 'provider_unavailable', 'cannot start the WebAssembly module');
    }
  }

  static usage(): { heapBytes: number; heapCapacity: number } {
    const usage = { heapBytes: 0, heapCapacity: 0 };
    for (const runtime of Runtime.current.values()) {
      usage.heapCapacity += runtime.memory.buffer.byteLength;
      if (runtime.has('heapBytes')) usage.heapBytes += runtime.now('heapBytes', undefined);
    }
    return usage;
  }

  private constructor(module: WebAssembly.Module) {
    this.module = module;
    const { memory } = this;
    this.ready = instantiate(module, memory, {
      ...this.host.imports((awaiter, outcome) => {
        this.enter(() => this.exports.resume(awaiter, outcome));
      }),
      breathe: () => this.host.hold(breathe()),
      rest: (milliseconds: number) => this.host.hold(rest(milliseconds)),
      takeTurn: () =>
        this.host.hold(new Promise((start) => void this.background.add(() => new Promise(start)))),
      startThread: (thread: number, stack: number, stackBytes: number) => {
        this.threads.start({ module, memory, thread, stack, stackBytes });
      },
    }).then((instance) => {
      this.exports = instance.exports as unknown as Exports;
      this.exports.__wasm_call_ctors();
    });
  }

  has(name: keyof Calls): boolean {
    return name in ((this.exports as Exports | undefined) ?? {});
  }

  retain(): void {
    ++this.users;
  }

  release(): void {
    if (--this.users === 0 && this.memory.buffer.byteLength > LARGEST_IDLE_HEAP) this.retire();
  }

  call<Name extends keyof Calls>(name: Name, request: Calls[Name][0]): Promise<Calls[Name][1]> {
    return new Promise((resolve, reject) => this.start(name, request, resolve, reject));
  }

  /** For a call that never waits. */
  now<Name extends keyof Calls>(name: Name, request: Calls[Name][0]): Calls[Name][1] {
    const { host, reply } = this;
    this.enter(() => this.exports[name](host.hold(request), host.hold(reply)));
    const { result, failure = this.crash } = reply;
    reply.result = reply.failure = undefined;
    if (failure) throw failure;
    return result as Calls[Name][1];
  }

  /** For a call that frees something, which a crash has done already. */
  free(name: Extract<keyof Calls, `delete${string}` | 'trimGpu'>, address: number): void {
    if (!this.crash) this.now(name, address);
  }

  private start<Name extends keyof Calls>(
    name: Name,
    request: Calls[Name][0],
    resolve: (result: Calls[Name][1]) => void,
    reject: (error: SanderlingError) => void,
  ): void {
    const { host, waiting } = this;
    waiting.add(reject);
    const reply = {
      resolve: (result: Calls[Name][1]) => waiting.delete(reject) && resolve(result),
      reject: (code: ErrorCode, message: string) =>
        waiting.delete(reject) && reject(new SanderlingError(code, message)),
    };
    this.enter(() => this.exports[name](host.hold(request), host.hold(reply)));
  }

  /** After a trap nothing in the heap can be trusted. New sessions get a new instance. */
  private enter(work: () => void): void {
    try {
      if (!this.crash) inOneBurst(work);
    } catch (error) {
      this.crash = explained(error, 'internal', 'the runtime crashed, and its sessions are lost');
      this.retire();
    }
    if (!this.crash) return;
    for (const reject of this.waiting) reject(this.crash);
    this.waiting.clear();
  }

  private retire(): void {
    if (Runtime.current.get(this.module) === this) Runtime.current.delete(this.module);
    this.threads.terminate();
  }
}
