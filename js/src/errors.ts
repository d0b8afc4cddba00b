import type * as api from '../types/index.js';

export type Particulars = Pick<api.SanderlingError, 'url' | 'status'>;

export class SanderlingError extends Error implements api.SanderlingError {
  readonly code: api.ErrorCode;
  declare readonly url?: string;
  declare readonly status?: number;

  constructor(code: api.ErrorCode, message: string, options?: ErrorOptions & Particulars) {
    super(message, options);
    this.code = code;
    if (options?.url) Object.assign(this, { url: options.url, status: options.status });
    this.name = code === 'cancelled' ? 'AbortError' : 'SanderlingError';
  }
}

export function fail(code: api.ErrorCode, message: string): never {
  throw new SanderlingError(code, message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The error itself if it is one of ours, else one that says what was being done. */
export function explained(error: unknown, code: api.ErrorCode, what: string): SanderlingError {
  if (error instanceof SanderlingError) return error;
  return new SanderlingError(code, `${what}: ${messageOf(error)}`, { cause: error });
}

/** Names the subject in any error that the work throws. */
export function about<T>(subject: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    const code = error instanceof SanderlingError ? error.code : 'invalid_argument';
    throw new SanderlingError(code, `${subject}: ${messageOf(error)}`);
  }
}

/** Explains any error that the work throws. */
export function attempt<T>(code: api.ErrorCode, what: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw explained(error, code, what);
  }
}
