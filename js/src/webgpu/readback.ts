// Reads buffers into arrays, a piece at a time. The GPU copies one piece, the browser the one before
// it and this thread the one before that, through a few buffers that take turns.
import { READ_MODE, wholeWords } from './flags.js';
import { X } from './knobs.js';
import type { Spares } from './spares.js';

export interface Read {
  from: GPUBuffer;
  to: Uint8Array;
}

interface Piece {
  bytes: number;
  parts: (Read & { start: number; place: number })[];
}

const PAGE_BYTES = 4096;
const PAGES_IN_A_CHORE = 64;

/** At least one. Each part starts on 8 bytes, from where it is copied fastest. */
function inPieces(reads: Read[]): Piece[] {
  const pieces: Piece[] = [{ bytes: 0, parts: [] }];
  for (const { from, to } of reads) {
    for (let start = 0; start < to.length;) {
      if (pieces[pieces.length - 1].bytes === X.downPiece) pieces.push({ bytes: 0, parts: [] });
      const piece = pieces[pieces.length - 1];
      const part = to.subarray(start, start + X.downPiece - piece.bytes);
      piece.parts.push({ from, to: part, start, place: piece.bytes });
      piece.bytes += 8 * Math.ceil(part.length / 8);
      start += part.length;
    }
  }
  pieces[0].bytes ||= 8;
  return pieces;
}

export class Readback {
  readonly pieces: Piece[];
  /** Piece `i` goes through number `i % staging.length`. */
  readonly staging: GPUBuffer[];
  private taken = 0;

  /** Unless it is `atOnce`, the buffers must stay as they are until it is over. */
  constructor(reads: Read[], spares: Spares, atOnce: boolean) {
    this.pieces = inPieces(reads);
    const first = atOnce ? this.pieces : this.pieces.slice(0, X.ring);
    this.staging = first.map(({ bytes }) => spares.take(bytes));
  }

  /** Equal keys give equal commands for the first pieces. */
  get key(): unknown[] {
    return this.staging.flatMap((buffer, i) => [
      buffer,
      ...this.pieces[i].parts.flatMap(({ from, to }) => [from, to.length]),
    ]);
  }

  encode(encoder: GPUCommandEncoder, piece: number): void {
    const [{ parts }, staging] = [this.pieces[piece], this.stagingOf(piece)];
    // With nothing to read, this still makes the mapping wait for the work.
    if (parts.length === 0) encoder.clearBuffer(staging, 0, 4);
    for (const { from, to, start, place } of parts) {
      encoder.copyBufferToBuffer(from, start, staging, place, wholeWords(to.length));
    }
  }

  map(piece: number): Promise<void> {
    const mapped = this.stagingOf(piece).mapAsync(READ_MODE, 0, this.pieces[piece].bytes);
    mapped.catch(() => undefined); // the piece before may fail first
    return mapped;
  }

  /** For the next piece, once that is mapped. */
  take(): void {
    const [{ bytes, parts }, staging] = [this.pieces[this.taken], this.stagingOf(this.taken++)];
    const contents = staging.getMappedRange(0, bytes);
    for (const { to, place } of parts) to.set(new Uint8Array(contents, place, to.length));
    staging.unmap();
  }

  /** A new array gets its memory as it is first written, which takes longer than the copy. */
  *touchPages(): Generator<void> {
    let touched = 0;
    for (const [piece, { parts }] of this.pieces.entries()) {
      for (const { to } of parts) {
        for (let at = 0; at < to.length && piece >= this.taken; at += PAGE_BYTES) {
          to[at] = 0;
          if (++touched % PAGES_IN_A_CHORE === 0) yield;
        }
      }
    }
  }

  private stagingOf(piece: number): GPUBuffer {
    return this.staging[piece % this.staging.length];
  }
}
