// A session's own copies of its files, in one temporary file that has no name.
import {
  closeSync,
  ftruncateSync,
  openSync,
  readSync,
  statfsSync,
  unlinkSync,
  writeSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fail } from '../errors.js';
import { Queue } from '../queue.js';
import { indexAt, type Source } from '../source.js';
import { ModelReader } from './node-files.js';
import type { Store } from './platform.js';

/** So many bytes in all are not worth a descriptor. */
const SMALL_BYTES = 256 << 10;
/** We are not the ones to take the last of a disk. */
const BYTES_LEFT_FREE = 32 << 20;
const TMPFS = 0x01021994;

/** A part of a source, which lies at a position in the file or else in memory. */
interface Extent {
  start: number;
  length: number;
  place: number | Uint8Array;
}

/** Those that have room, and first those on a disk. */
function foldersFor(bytes: number): string[] {
  const others = process.platform === 'win32' ? [] : ['/var/tmp', '/tmp'];
  const roomy = [tmpdir(), ...others].flatMap((folder) => {
    try {
      const { type, bavail, bsize } = statfsSync(folder);
      return bavail * bsize < bytes + BYTES_LEFT_FREE ? [] : { folder, inMemory: type === TMPFS };
    } catch {
      return [];
    }
  });
  return roomy.sort((a, b) => +a.inMemory - +b.inMemory).map(({ folder }) => folder);
}

function openUnnamed(bytes: number): number | undefined {
  for (const folder of foldersFor(bytes)) {
    const path = join(folder, `sanderling-${crypto.randomUUID()}`);
    let file;
    try {
      file = openSync(path, 'wx+', 0o600);
      unlinkSync(path);
      return file;
    } catch {
      if (file !== undefined) closeSync(file);
    }
  }
  return undefined;
}

export class NodeStore implements Store {
  private file?: number;
  private end = 0;
  private smallBytes = 0;
  /** Once no disk takes more, the rest stays in memory. */
  private isFull = false;
  private isClosed = false;
  private readonly reader = new ModelReader();
  /** Files are opened one at a time. */
  private readonly files = new Queue();

  addFile(url: URL, model?: URL): Promise<Source> {
    return this.files.add(() =>
      this.reader.read(url, model, (chunks, size) => this.add(chunks, size)),
    );
  }

  async add(chunks: AsyncIterable<Uint8Array>, expectedSize: number): Promise<Source> {
    const extents: Extent[] = [];
    let size = 0;
    for await (const chunk of chunks) {
      const { length } = chunk;
      const place = this.write(chunk, Math.max(expectedSize, length)) ?? new Uint8Array(chunk);
      const last = extents.at(-1);
      if (typeof last?.place === 'number' && last.place + last.length === place) {
        last.length += length;
      } else {
        extents.push({ start: size, length, place });
      }
      size += length;
    }
    return { size, read: (offset, into) => this.read(extents, offset, into) };
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
    this.isClosed = true;
  }

  /** Returns its position, or nothing if it should stay in memory. */
  private write(chunk: Uint8Array, wholeSize: number): number | undefined {
    if (this.isClosed) fail('cancelled', 'the session has been released');
    if (this.smallBytes + wholeSize <= SMALL_BYTES) {
      this.smallBytes += chunk.length;
      return undefined;
    }
    if (!this.isFull) this.file ??= openUnnamed(wholeSize);
    this.isFull ||= this.file === undefined;
    if (this.isFull) return undefined;
    const [file, position] = [this.file as number, this.end];
    try {
      // Zeros are left as a hole, so a sparse file costs only what it holds.
      if (isZero(chunk)) ftruncateSync(file, position + chunk.length);
      else writeAll(file, chunk, position);
    } catch {
      this.isFull = true;
      return undefined;
    }
    this.end += chunk.length;
    return position;
  }

  private read(extents: Extent[], offset: number, bytes: Uint8Array): void {
    const count = bytes.length;
    for (let done = 0; done < count;) {
      const { start, length, place } = extents[indexAt(extents, offset + done)];
      const from = offset + done - start;
      const wanted = Math.min(length - from, count - done, 1 << 30);
      let got = wanted;
      if (typeof place === 'number') {
        got = readSync(this.file as number, bytes, done, wanted, place + from);
      } else {
        bytes.set(place.subarray(from, from + wanted), done);
      }
      if (got <= 0) fail('internal', "the session's copy of its file ends too soon");
      done += got;
    }
  }
}

function isZero(chunk: Uint8Array): boolean {
  return chunk[0] === 0 && Buffer.compare(chunk.subarray(1), chunk.subarray(0, -1)) === 0;
}

function writeAll(file: number, bytes: Uint8Array, position: number): void {
  for (let done = 0; done < bytes.length;) {
    done += writeSync(file, bytes, done, bytes.length - done, position + done);
  }
}
