// A session as the public class sees it, whether it runs on this thread or in a worker.
import type { InferenceSession } from '../types/index.js';
import type { Accelerator } from './accelerator.js';
import type { Commands, Signature, WantedOutput } from './protocol.js';
import type { Tensor } from './tensor.js';

export interface Description extends Signature {
  eval?: Signature;
  placement: Omit<InferenceSession.Placement, 'steps'>;
}

export interface Hooks {
  signal?: AbortSignal;
  onProgress?: (progress: InferenceSession.Progress) => void;
}

export interface Run {
  /** Each is on the CPU or where the engine's accelerator reaches it. */
  feeds: [name: string, tensor: Tensor][];
  outputs: WantedOutput[];
  profile: boolean;
  /** Whether it is a training session's eval step. */
  evaluates?: boolean;
  signal?: AbortSignal;
}

export interface RunResult {
  outputs: Tensor[];
  kernels: InferenceSession.KernelTime[];
}

export interface Engine {
  readonly description: Description;
  /** Where else than on the CPU it takes and leaves tensors. */
  readonly accelerator?: Accelerator;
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
