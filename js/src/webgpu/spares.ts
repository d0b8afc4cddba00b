/** A larger readback gets its buffers for that one time. */
export const LARGEST_STAGING = 64 << 20;
/** One for each of a few sessions that read back at once. */
const MOST_SPARES = 3;

/** Buffers that have served a readback, and can again. */
export class Spares {
  /** The smallest first. */
  private readonly idle: GPUBuffer[] = [];
  private readonly destroy: (buffer: GPUBuffer) => void;

  constructor(destroy: (buffer: GPUBuffer) => void) {
    this.destroy = destroy;
  }

  /** If all are too small, the new one that the caller makes takes the place of one. */
  take(bytes: number): GPUBuffer | undefined {
    const place = this.idle.findIndex(({ size }) => size >= bytes);
    if (place >= 0) return this.idle.splice(place, 1)[0];
    if (bytes <= LARGEST_STAGING) this.idle.splice(0, 1).forEach(this.destroy);
    return undefined;
  }

  put(buffer: GPUBuffer): void {
    if (buffer.size > LARGEST_STAGING || this.idle.length === MOST_SPARES) {
      return this.destroy(buffer);
    }
    this.idle.push(buffer);
    this.idle.sort((a, b) => a.size - b.size);
  }
}
