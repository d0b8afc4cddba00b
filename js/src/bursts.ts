// A burst is a stretch of our code that a page's own cannot come into, such as one call to the core.

let depth = 0;
let pending: (() => void) | undefined;

export function inOneBurst<T>(work: () => T): T {
  ++depth;
  try {
    return work();
  } finally {
    if (--depth === 0) endPending();
  }
}

/** Calls `end` when the burst is over, or as soon as something else is to last until then. */
export function untilBurstEnds(end: () => void): void {
  endPending();
  pending = end;
}

export function endPending(): void {
  const end = pending;
  pending = undefined;
  end?.();
}
