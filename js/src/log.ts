export const INFO = 1;
export const WARNING = 2;

const METHODS = ['log', 'log', 'warn', 'error', 'error'] as const;

/** Levels are numbered as in ONNX Runtime. The caller has checked that this one is wanted. */
export function log(level: number, message: string): void {
  console[METHODS[level]]('sanderling: %s', message);
}
