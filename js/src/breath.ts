// The other side of src/base/breath.h.
import { platform } from '#platform';

/** A task of 50 ms counts as blocking, and the piece of work that passes this may be long too. */
const LONGEST_BREATH_MS = 12;

let lastBreath = 0;
let relief: Promise<void> | undefined;

/** Lets the event loop run, unless it has just done so. */
export function breathe(): Promise<void> | undefined {
  if (!relief && performance.now() - lastBreath < LONGEST_BREATH_MS) return undefined;
  return Promise.all([relief, platform.nextTask()]).then(() => {
    lastBreath = performance.now();
  });
}

/** A script in Node that has its result does not stay for this. */
export function rest(milliseconds: number): Promise<void> {
  return new Promise((wake) => (setTimeout(wake, milliseconds) as { unref?(): void }).unref?.());
}

/** For when more work would block: breaths last until the result is called. */
export function holdWork(): () => void {
  let release!: () => void;
  const held = (relief = new Promise((resolve) => (release = resolve)));
  return () => {
    if (relief === held) relief = undefined;
    release();
  };
}
