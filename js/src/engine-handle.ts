// Releases an engine once its sessions are out of the caller's reach.
import type { InferenceSession } from '../types/index.js';
import type { Engine } from './engine.js';
import { whenUnreachable } from './unreachable.js';

type OnProgress = (progress: InferenceSession.Progress) => void;

/** For an engine to hold: the caller's function may well lead to the session. */
export function weakly(onProgress: OnProgress): OnProgress {
  const reference = new WeakRef(onProgress);
  return (progress) => reference.deref()?.(progress);
}

/**
 * The engine for sessions to hold, which is released when none of them can be reached. That waits
 * for the runs that were started.
 */
export function handleOf(engine: Engine, onProgress?: OnProgress): Engine {
  const handle: Engine & { kept: unknown } = {
    kept: onProgress,
    get description() {
      return engine.description;
    },
    get accelerator() {
      return engine.accelerator;
    },
    run: (run) => engine.run(run),
    ask: (name, request) => engine.ask(name, request),
    steps: () => engine.steps(),
    statistics: () => engine.statistics(),
    release() {
      callOff();
      return engine.release();
    },
  };
  const callOff = whenUnreachable(handle, engine.release.bind(engine));
  return handle;
}
