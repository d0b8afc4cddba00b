// Large writes go through buffers that are mapped again and again. A queue may make a new buffer for
// each such write, which on some drivers takes ten times as long as the copy.
import { holdWork } from '../breath.js';
import type { Queue } from '../queue.js';
import * as flags from './flags.js';

const PIECE_BYTES = 1 << 20;
/** The browser copies all of a piece, however little is in it. */
const LEAST_BYTES = PIECE_BYTES / 4;
const MOST_BUFFERS = 32;
/** Leaves enough for what comes between two breaths. */
const MOST_IN_FLIGHT = 24;

interface Piece {
  buffer: GPUBuffer;
  bytes: Uint8Array;
  filled: number;
  copies: [from: number, to: GPUBuffer, at: number, size: number][];
}

export class Uploads {
  private readonly device: GPUDevice;
  private readonly background: Queue;
  private readonly all: GPUBuffer[] = [];
  private readonly mapped: GPUBuffer[] = [];
  private filling?: Piece;
  private inFlight = 0;
  private release?: () => void;

  constructor(device: GPUDevice, background: Queue) {
    this.device = device;
    this.background = background;
  }

  /** The browser takes one piece while the next is filled. The last waits for `flush`. */
  write(to: GPUBuffer, at: number, bytes: Uint8Array): void {
    for (let done = 0; done < bytes.length;) {
      const piece = (this.filling ??= bytes.length - done < LEAST_BYTES ? undefined : this.take());
      const part = bytes.subarray(done, done + PIECE_BYTES - (piece?.filled ?? 0));
      const size = flags.wholeWords(part.length);
      if (piece) {
        piece.bytes.set(part, piece.filled);
        piece.copies.push([piece.filled, to, at + done, size]);
        piece.filled += size;
        if (piece.filled === PIECE_BYTES) this.flush();
      } else {
        this.device.queue.writeBuffer(to, at + done, padded(part, size));
      }
      done += part.length;
    }
  }

  /** Comes before whatever is to see the writes so far. */
  flush(): void {
    if (!this.filling) return;
    const { buffer, copies } = this.filling;
    this.filling = undefined;
    buffer.unmap();
    const encoder = this.device.createCommandEncoder();
    for (const copy of copies) encoder.copyBufferToBuffer(buffer, ...copy);
    this.device.queue.submit([encoder.finish()]);
    // A browser that falls far behind blocks the page in its next call.
    if (++this.inFlight > MOST_IN_FLIGHT) this.release ??= holdWork();
    // Only a lost device or `close` fails it.
    const mapping = buffer.mapAsync(flags.WRITE_MODE).then(() => this.mapped.push(buffer));
    this.background.include(mapping.finally(() => this.land()));
  }

  close(): void {
    for (const buffer of this.all) buffer.destroy();
  }

  private land(): void {
    if (--this.inFlight > MOST_IN_FLIGHT / 2) return;
    this.release?.();
    this.release = undefined;
  }

  private take(): Piece | undefined {
    if (this.mapped.length === 0 && this.all.length < MOST_BUFFERS) {
      const usage = flags.MAP_WRITE | flags.COPY_SRC;
      const added = this.device.createBuffer({ size: PIECE_BYTES, usage, mappedAtCreation: true });
      this.all.push(added);
      this.mapped.push(added);
    }
    const buffer = this.mapped.pop();
    return (
      buffer && { buffer, bytes: new Uint8Array(buffer.getMappedRange()), filled: 0, copies: [] }
    );
  }
}

function padded(bytes: Uint8Array, size: number): Uint8Array {
  if (bytes.length === size) return bytes;
  const longer = new Uint8Array(size);
  longer.set(bytes);
  return longer;
}
