// Giving up when a signal is aborted.
import { platform } from '#platform';
import { SanderlingError } from './errors.js';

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
