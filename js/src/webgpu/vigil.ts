// Chromium looks for finished GPU work whenever it is spoken to, and else only every few
// milliseconds. So around the time that an answer is due, this keeps a question in flight.
// Firefox looks whenever something is submitted, and else every 100 ms.
import { platform } from '#platform';

/** How long before and after that time. Outside of it, the wait costs no processor time. */
const EARLY_MS = 4;
const LATE_MS = 8;

export class Vigil {
  private readonly device: GPUDevice;
  /** Off for a software adapter, which needs the processor itself. */
  readonly isWorthIt: boolean;

  constructor(device: GPUDevice, isSoftware: boolean) {
    this.device = device;
    this.isWorthIt = platform.gpuWakesOn === 'question' && !isSoftware;
  }

  /** Waits for an answer that is expected in `dueMs`. Meanwhile it does some of the chores. */
  async wait(answer: Promise<unknown>, dueMs = 0, chores?: Iterator<void>): Promise<void> {
    if (platform.gpuWakesOn === 'submit') return this.keepSubmitting(answer);
    const due = performance.now() + dueMs;
    let isOver = !this.isWorthIt || (globalThis.document as Document | undefined)?.hidden;
    const over = Promise.allSettled([answer]).then(() => (isOver = true));
    while (!isOver && performance.now() < due + LATE_MS) {
      const asked = this.ask();
      const isIdle = !chores || chores.next().done;
      await Promise.race([asked, over]);
      const spareMs = due - EARLY_MS - performance.now();
      if (isIdle && spareMs > 1) await sleep(spareMs, over);
    }
    await answer;
  }

  /** Each pause is a small part of the wait so far. A timer lasts 4 ms, so the first are trips. */
  private async keepSubmitting(answer: Promise<unknown>): Promise<void> {
    const start = performance.now();
    let isOver = (globalThis.document as Document | undefined)?.hidden;
    const over = Promise.allSettled([answer]).then(() => (isOver = true));
    while (!isOver) {
      this.device.queue.submit([this.device.createCommandEncoder().finish()]);
      const waitedMs = performance.now() - start;
      await (waitedMs < LATE_MS ? Promise.race([this.ask(), over]) : sleep(waitedMs / 16, over));
    }
    await answer;
  }

  private ask(): Promise<unknown> {
    this.device.pushErrorScope('internal');
    return this.device.popErrorScope().catch(() => null);
  }
}

function sleep(ms: number, until: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void until.then(() => {
      clearTimeout(timer);
      resolve();
    });
  });
}
