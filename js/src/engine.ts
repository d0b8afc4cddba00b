// A session as the public class sees it, whether it runs on this thread or in a worker.
import type { InferenceSession } from '../types/index.js';
import type { Accelerator } from './accelerator.js';
import type { ValueInfo, WantedOutput } from './protocol.js';
import type { Tensor } from './tensor.js';

export interface Description {
  inputs: ValueInfo[];
  outputs: ValueInfo[];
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
  steps(): InferenceSession.Step[];
  statistics(): InferenceSession.Statistics;
  release(): Promise<void>;
}
