// What passes between a page and the worker that runs its sessions.
import type { ErrorCode, InferenceSession } from '../../types/index.js';
import type { AdapterChanges, Description } from '../engine.js';
import type { Particulars } from '../errors.js';
import type { Commands, PackedTensor, WantedOutput } from '../protocol.js';
import type { Settings } from '../settings.js';

/** A session goes by the id of the request that created it, and a tensor that the worker keeps by its `address`. */
export type Request =
  | {
      kind: 'create';
      module: WebAssembly.Module;
      moduleId: number;
      settings: Settings;
      wantsProgress: boolean;
    }
  | ({
      kind: 'run';
      session: number;
      feeds: [name: string, tensor: PackedTensor][];
      outputs: WantedOutput[];
      profile: boolean;
      waits: boolean;
      frameBudget?: number;
      evaluates?: boolean;
    } & AdapterChanges)
  | { kind: 'ask'; session: number; name: keyof Commands; request: object }
  | { kind: 'release'; session: number }
  | { kind: 'read' | 'dispose'; tensor: number };

export type ToWorker =
  { id: number; request: Request; abortable: boolean } | { id: number; abort: true };

/** Answers bring what the page's getters must give without waiting. */
export interface Answer {
  description?: Description;
  outputs?: PackedTensor[];
  result?: unknown;
  kernels?: InferenceSession.KernelTime[];
  statistics?: InferenceSession.Statistics;
  steps?: InferenceSession.Step[];
}

export type FromWorker =
  | 'ready'
  | { id: number; answer: Answer }
  | { id: number; error: { code: ErrorCode; message: string } & Particulars }
  | { id: number; progress: InferenceSession.Progress };

export function buffersOf(tensors: PackedTensor[]): ArrayBuffer[] {
  return tensors.flatMap(({ data }) =>
    data instanceof Uint8Array ? [data.buffer as ArrayBuffer] : [],
  );
}
