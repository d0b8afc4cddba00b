// What the build resolves '#native' to outside Node.
import type { InferenceSession } from '../../types/index.js';
import type { Engine, Hooks } from '../engine.js';
import type { Settings } from '../settings.js';

export interface Native {
  /** Gives nothing if the session is one for WebAssembly. */
  open(
    settings: Settings,
    options: InferenceSession.SessionOptions,
    hooks: Hooks,
  ): Promise<Engine> | undefined;
  /** Those that have not been released. */
  readonly sessions: number;
}

export const native = undefined as Native | undefined;
