/** A file's bytes, which the core reads a range at a time. */
export interface Source {
  readonly size: number;
  read(offset: number, into: Uint8Array): void | Promise<void>;
}

/** The last of these that starts at or before the offset. */
export function indexAt(parts: readonly { start: number }[], offset: number): number {
  let [low, high] = [0, parts.length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (parts[middle].start <= offset) low = middle;
    else high = middle - 1;
  }
  return low;
}
