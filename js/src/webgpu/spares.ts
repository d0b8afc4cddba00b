/** Enough for a few sessions that read back at once. */
const MOST_IDLE_BYTES = 32 << 20;
const LEAST_BYTES = 256;

/** Buffers for readbacks, which serve again and again. */
export class Spares {
  private readonly idle: GPUBuffer[] = [];
  private readonly create: (size: number) => GPUBuffer;
  private readonly destroy: (buffer: GPUBuffer) => void;

  constructor(create: (size: number) => GPUBuffer, destroy: (buffer: GPUBuffer) => void) {
    this.create = create;
    this.destroy = destroy;
  }

  /** A steady caller, who gives them back in order, meets the same ones. */
  take(bytes: number): GPUBuffer {
    const size = 2 ** Math.ceil(Math.log2(Math.max(bytes, LEAST_BYTES)));
    const place = this.idle.findLastIndex((buffer) => buffer.size === size);
    return place < 0 ? this.create(size) : this.idle.splice(place, 1)[0];
  }

  put(buffers: GPUBuffer[]): void {
    const { idle } = this;
    idle.push(...buffers.toReversed());
    let bytes = idle.reduce((sum, { size }) => sum + size, 0);
    while (bytes > MOST_IDLE_BYTES) {
      bytes -= idle[0].size;
      idle.splice(0, 1).forEach(this.destroy);
    }
  }
}
