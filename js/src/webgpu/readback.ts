// Reads buffers into arrays, a piece at a time. The GPU copies one piece, the browser the one before
// it and this thread the one before that, through a few buffers that take turns.
import { READ_MODE, wholeWords } from './flags.js';
import type { Spares } from './spares.js';

/** An array that is made when it is first needed, which is while the GPU works. */
export class Landing {
  readonly length: number;
  private array?: Uint8Array;

  constructor(length: number) {
    this.length = length;
  }

  get bytes(): Uint8Array {
    return (this.array ??= new Uint8Array(this.length));
  }
}

export const arrayOf = (to: Uint8Array | Landing): Uint8Array =>
  to instanceof Landing ? to.bytes : to;

export interface Read {
  from: GPUBuffer;
  to: Uint8Array | Landing;
}

interface Piece {
  bytes: number;
  /** Each has its `start` in the read, and its `place` in the piece. */
  parts: (Read & { start: number; length: number; place: number })[];
}

const PIECE_BYTES = 2 << 20;
const PIECES_IN_FLIGHT = 3;
const PAGE_BYTES = 4096;
const PAGES_IN_A_CHORE = 64;

/** At least one. Each part starts on 8 bytes, from where it is copied fastest. */
function inPieces(reads: Read[]): Piece[] {
  const pieces: Piece[] = [{ bytes: 0, parts: [] }];
  for (const { from, to } of reads) {
    for (let start = 0; start < to.length;) {
      if (pieces[pieces.length - 1].bytes === PIECE_BYTES) pieces.push({ bytes: 0, parts: [] });
      const piece = pieces[pieces.length - 1];
      const length = Math.min(to.length - start, PIECE_BYTES - piece.bytes);
      piece.parts.push({ from, to, start, length, place: piece.bytes });
      piece.bytes += 8 * Math.ceil(length / 8);
      start += length;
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
    const first = atOnce ? this.pieces : this.pieces.slice(0, PIECES_IN_FLIGHT);
    this.staging = first.map(({ bytes }) => spares.take(bytes));
  }

  /** Equal keys give equal commands for the first pieces. */
  get key(): unknown[] {
    return this.staging.flatMap((buffer, i) => [
      buffer,
      ...this.pieces[i].parts.flatMap(({ from, length }) => [from, length]),
    ]);
  }

  encode(encoder: GPUCommandEncoder, piece: number): void {
    const [{ parts }, staging] = [this.pieces[piece], this.stagingOf(piece)];
    // With nothing to read, this still makes the mapping wait for the work.
    if (parts.length === 0) encoder.clearBuffer(staging, 0, 4);
    for (const { from, start, length, place } of parts) {
      encoder.copyBufferToBuffer(from, start, staging, place, wholeWords(length));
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
    for (const { to, start, length, place } of parts) {
      arrayOf(to).set(new Uint8Array(contents, place, length), start);
    }
    staging.unmap();
  }

  /** A new array gets its memory as it is first written, which takes longer than the copy. */
  *touchPages(): Generator<void> {
    let touched = 0;
    for (const [piece, { parts }] of this.pieces.entries()) {
      for (const { to, start, length } of parts) {
        const array = arrayOf(to);
        for (let at = start; at < start + length && piece >= this.taken; at += PAGE_BYTES) {
          array[at] = 0;
          if (++touched % PAGES_IN_A_CHORE === 0) yield;
        }
      }
    }
  }

  private stagingOf(piece: number): GPUBuffer {
    return this.staging[piece % this.staging.length];
  }
}
