// A session as the public class sees it, whether it runs on this thread or in a worker.
import type { InferenceSession } from '../types/index.js';
import type { AdapterFile, Commands, Signature, WantedOutput } from './protocol.js';
import type { Tensor } from './tensor.js';

export interface Description extends Signature {
  eval?: Signature;
  placement: Omit<InferenceSession.Placement, 'steps'>;
}

export interface Hooks {
  signal?: AbortSignal;
  onProgress?: (progress: InferenceSession.Progress) => void;
}

export interface AdapterChanges {
  adapters?: AdapterFile[];
  /** The ids of those that the engine has had, and can free before this run. */
  goneAdapters?: number[];
}

export interface Run extends AdapterChanges {
  /** Each is on the CPU or where the engine's accelerator reaches it. */
  feeds: [name: string, tensor: Tensor][];
  outputs: WantedOutput[];
  profile: boolean;
  /** Off, it may end before the GPU has done its work. */
  waits: boolean;
  /** The longest that it may hold the GPU at a time, in milliseconds. */
  frameBudget?: number;
  /** For each output, the caller's tensor that it will be copied to, if it is not there already. */
  targets?: (Tensor | null)[];
  /** Whether it is a training session's eval step. */
  evaluates?: boolean;
  signal?: AbortSignal;
}

export interface RunResult {
  outputs: Tensor[];
  kernels: InferenceSession.KernelTime[];
  /** The outputs that their targets hold already. An empty tensor stands for each. */
  inPlace?: string[];
}

/** Where else than on the CPU an engine takes and leaves tensors. */
export interface TensorHolder {
  readonly location: 'gpu-buffer' | 'ml-tensor';
  holds(type: string): boolean;
  /** Whether a run can read the tensor where it is. */
  reaches(tensor: Tensor): boolean;
  /** Copies a result into the caller's tensor. Both are here, and of one type and shape. */
  copy(result: Tensor, target: Tensor): void | Promise<void>;
}

export interface Engine {
  readonly description: Description;
  readonly accelerator?: TensorHolder;
  /** Takes the inputs before it returns. */
  run(run: Run): Promise<RunResult>;
  /** In its turn among the runs. */
  ask<Name extends keyof Commands>(
    name: Name,
    request: Commands[Name][0],
  ): Promise<Commands[Name][1]>;
  steps(): InferenceSession.Step[];
  statistics(): InferenceSession.Statistics;
  release(): Promise<void>;
}
