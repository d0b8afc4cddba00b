import { endPending, inOneBurst, untilBurstEnds } from '../bursts.js';
import { fail } from '../errors.js';
import type { Queue } from '../queue.js';
import { awaitLoss, lossOf } from './devices.js';

type Verdict = Promise<GPUError | null>;

/** Collects what a device has to say about some calls, and about nobody else's. */
export class ErrorScopes {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  private readonly verdicts: Verdict[] = [];
  private readonly shortages: Verdict[] = [];
  private readonly beforeClosing?: () => void;
  private isOpen = false;

  constructor(device: GPUDevice, background: Queue, beforeClosing?: () => void) {
    this.device = device;
    this.background = background;
    this.beforeClosing = beforeClosing;
  }

  /** All calls in one burst share a pair of scopes. */
  watch<T>(calls: () => T): T {
    return inOneBurst(() => {
      if (!this.isOpen) this.open();
      return calls();
    });
  }

  /** Waits for the work, and throws the first cause of its failure or of an earlier call's. */
  async settle<T>(work: Promise<T>): Promise<T> {
    const firstOf = async (errors: Verdict[]): Promise<GPUError | null | undefined> =>
      (await Promise.all(errors.splice(0))).find(Boolean);
    endPending();
    // The work may make more calls.
    const [outcome] = await Promise.allSettled([work]);
    const [shortage, verdict] = await Promise.all([this.shortages, this.verdicts].map(firstOf));
    if (shortage) fail('out_of_memory', `the GPU is out of memory: ${shortage.message}`);
    if (verdict) fail('device_failure', `WebGPU refused a call: ${verdict.message}`);
    const loss = outcome.status === 'rejected' ? await awaitLoss(this.device) : lossOf(this.device);
    if (loss) fail('device_failure', `the WebGPU device was lost (${loss})`);
    if (outcome.status === 'fulfilled') return outcome.value;
    return fail('device_failure', `WebGPU failed: ${String(outcome.reason)}`);
  }

  private open(): void {
    untilBurstEnds(() => this.close());
    this.isOpen = true;
    this.device.pushErrorScope('validation');
    this.device.pushErrorScope('out-of-memory');
  }

  private close(): void {
    this.beforeClosing?.();
    this.isOpen = false;
    const shortage = this.device.popErrorScope().catch(() => null);
    const verdict = this.device.popErrorScope().catch(() => null);
    this.shortages.push(shortage);
    this.verdicts.push(verdict);
    this.background.include(Promise.all([shortage, verdict]));
  }
}
