// Where a page keeps a model's file.
import { explained } from './errors.js';
import { indexAt, type Source } from './source.js';

/** Larger files end up in a Blob, which the browser may keep on disk. */
export const LARGEST_IN_MEMORY = 32 << 20;
/** A file that has not been read for this long has most likely given its weights. */
const IDLE_MS = 10_000;

/** A Blob is filled and read through another process, at a third of a download's speed. */
export function mayStartInMemory(size: number): boolean {
  const { deviceMemory: gigabytes = 1 } = navigator as { deviceMemory?: number };
  return size > 0 && size <= Math.min(gigabytes / 8, 1) * 2 ** 30;
}

export function unreadable(error: unknown): never {
  throw explained(error, 'no_such_file', 'the file has changed or cannot be read');
}

export function inBlob(blob: Blob): Source {
  return {
    size: blob.size,
    async read(offset, into) {
      const range = blob.slice(offset, offset + into.length);
      into.set(new Uint8Array(await range.arrayBuffer().catch(unreadable)));
    },
  };
}

export function inMemory(chunks: Uint8Array[]): Source {
  let size = 0;
  const parts = chunks.map((bytes) => ({ bytes, start: (size += bytes.length) - bytes.length }));
  return {
    size,
    read(offset, into) {
      for (let [done, i] = [0, indexAt(parts, offset)]; done < into.length; ++i) {
        const from = offset + done - parts[i].start;
        const piece = parts[i].bytes.subarray(from, from + into.length - done);
        into.set(piece, done);
        done += piece.length;
      }
    },
  };
}

/** Moves to a Blob once it is no longer read, if the browser has room for one. */
export class PassingSource implements Source {
  readonly size: number;
  private source: Source;
  private chunks?: Uint8Array[];
  private timer?: ReturnType<typeof setTimeout>;

  constructor(chunks: Uint8Array[], closed: AbortSignal) {
    this.source = inMemory(chunks);
    this.size = this.source.size;
    if (this.size > LARGEST_IN_MEMORY) this.chunks = chunks;
    closed.addEventListener('abort', () => (this.chunks = undefined));
    this.moveLater();
  }

  read(offset: number, into: Uint8Array): void | Promise<void> {
    this.moveLater();
    return this.source.read(offset, into);
  }

  private moveLater(): void {
    clearTimeout(this.timer);
    const self = new WeakRef(this);
    if (this.chunks) this.timer = setTimeout(() => void self.deref()?.move(), IDLE_MS);
  }

  private async move(): Promise<void> {
    const chunks = this.chunks?.values();
    if (!chunks) return;
    this.chunks = undefined;
    const stream = new ReadableStream<Uint8Array>({
      pull(controller) {
        const { done, value } = chunks.next();
        if (done) controller.close();
        else controller.enqueue(value);
      },
    });
    this.source = await new Response(stream).blob().then(inBlob, () => this.source);
  }
}
