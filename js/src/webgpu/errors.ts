import { fail } from '../errors.js';
import type { Queue } from '../queue.js';
import { awaitLoss, lossOf } from './devices.js';

/** Collects what a device has to say about some calls, and about nobody else's. */
export class ErrorScopes {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  private readonly verdicts: Promise<GPUError | null>[] = [];
  private readonly shortages: Promise<GPUError | null>[] = [];

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  watch<T>(calls: () => T): T {
    const { device } = this;
    device.pushErrorScope('validation');
    device.pushErrorScope('out-of-memory');
    try {
      return calls();
    } finally {
      const shortage = device.popErrorScope().catch(() => null);
      const verdict = device.popErrorScope().catch(() => null);
      this.shortages.push(shortage);
      this.verdicts.push(verdict);
      this.background.include(Promise.all([shortage, verdict]));
    }
  }

  /** Waits for the work, and throws the first cause of its failure or of an earlier call's. */
  async settle<T>(work: Promise<T>): Promise<T> {
    const firstOf = async (
      errors: Promise<GPUError | null>[],
    ): Promise<GPUError | null | undefined> => (await Promise.all(errors.splice(0))).find(Boolean);
    const [[outcome], shortage, verdict] = await Promise.all([
      Promise.allSettled([work]),
      firstOf(this.shortages),
      firstOf(this.verdicts),
    ]);
    if (shortage) fail('out_of_memory', `the GPU is out of memory: ${shortage.message}`);
    if (verdict) fail('device_failure', `WebGPU refused a call: ${verdict.message}`);
    const loss = outcome.status === 'rejected' ? await awaitLoss(this.device) : lossOf(this.device);
    if (loss) fail('device_failure', `the WebGPU device was lost (${loss}); make a new session`);
    if (outcome.status === 'fulfilled') return outcome.value;
    return fail('device_failure', `WebGPU failed: ${String(outcome.reason)}`);
  }
}
