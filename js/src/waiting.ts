// Taking turns, and giving up.
import { platform } from '#platform';
import { SanderlingError } from './errors.js';

/** Work that must not overlap, in the order in which it was asked for. */
export class Queue {
  private last: Promise<unknown> = Promise.resolve();

  /** Starts the work now. It must itself wait for `turn` before it touches what is shared. */
  reserve<T>(work: (turn: Promise<unknown>) => Promise<T>): Promise<T> {
    const result = work(this.last);
    this.include(result);
    return result;
  }

  /** Later work waits for this too, which is under way already and may fail. */
  include(work: Promise<unknown>): void {
    this.last = Promise.allSettled([this.last, work]).then(() => undefined);
  }

  add<T>(work: () => T | Promise<T>): Promise<T> {
    return this.reserve((turn) => turn.then(work));
  }
}

function cancellation(signal: AbortSignal): SanderlingError {
  return new SanderlingError('cancelled', 'the call was cancelled', { cause: signal.reason });
}

export function throwIfAborted(signal: AbortSignal | undefined): void {
  if (signal?.aborted) throw cancellation(signal);
}

/** Rejects as soon as the signal is aborted. A result that comes after that is discarded. */
export function abortable<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
  discard: (result: T) => unknown,
): Promise<T> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(cancellation(signal));
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work
      .then((result) => (signal.aborted ? discard(result) : resolve(result)))
      .catch((error: Error) => (signal.aborted ? abort() : reject(error)))
      .finally(() => signal.removeEventListener('abort', abort));
  });
}

const LONGEST_DEAFNESS_MS = 25;

/**
 * For work to call wherever it can stop. Now and then it lets the event loop run, without which
 * nobody could abort the signal.
 */
export function checkpointFor(signal: AbortSignal): () => Promise<void> | undefined {
  let lastHeard = performance.now();
  return () => {
    throwIfAborted(signal);
    if (performance.now() - lastHeard < LONGEST_DEAFNESS_MS) return undefined;
    return platform.nextTask().then(() => {
      lastHeard = performance.now();
      throwIfAborted(signal);
    });
  };
}
