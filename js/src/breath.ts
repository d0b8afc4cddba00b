// The other side of src/base/breath.h.
import { platform } from '#platform';

/** A task of 50 ms counts as blocking, and the piece of work that passes this may be long too. */
const LONGEST_BREATH_MS = 12;

let lastBreath = 0;

/** Lets the event loop run, unless it has just done so. */
export function breathe(): Promise<void> | undefined {
  if (performance.now() - lastBreath < LONGEST_BREATH_MS) return undefined;
  return platform.nextTask().then(() => {
    lastBreath = performance.now();
  });
}
