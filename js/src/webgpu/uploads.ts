// Large writes go through buffers that are mapped again and again. A queue may make a new buffer for
// each such write, which on some drivers takes ten times as long as the copy.
import type { Queue } from '../queue.js';
import * as flags from './flags.js';

const PIECE_BYTES = 4 << 20;
const LEAST_BYTES = 1 << 20;
const MOST_BUFFERS = 8;

export class Uploads {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  private readonly all: GPUBuffer[] = [];
  private readonly mapped: GPUBuffer[] = [];

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  /** The GPU fetches one piece while the next is copied. */
  write(to: GPUBuffer, words: Uint8Array): void {
    const { device } = this;
    let done = 0;
    for (; words.length - done >= LEAST_BYTES; done += PIECE_BYTES) {
      const from = this.take();
      if (!from) break;
      const piece = words.subarray(done, done + PIECE_BYTES);
      new Uint8Array(from.getMappedRange(0, piece.length)).set(piece);
      from.unmap();
      const encoder = device.createCommandEncoder();
      encoder.copyBufferToBuffer(from, 0, to, done, piece.length);
      device.queue.submit([encoder.finish()]);
      // Only a lost device or `close` fails it.
      this.background.include(from.mapAsync(flags.WRITE_MODE).then(() => this.mapped.push(from)));
    }
    if (done < words.length) device.queue.writeBuffer(to, done, words, done);
  }

  close(): void {
    for (const buffer of this.all) buffer.destroy();
  }

  private take(): GPUBuffer | undefined {
    if (this.mapped.length > 0 || this.all.length === MOST_BUFFERS) return this.mapped.pop();
    const usage = flags.MAP_WRITE | flags.COPY_SRC;
    this.all.push(this.device.createBuffer({ size: PIECE_BYTES, usage, mappedAtCreation: true }));
    return this.all.at(-1);
  }
}
