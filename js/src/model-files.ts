// A model's files. They stay outside the WebAssembly heap, which reads a tensor at a time.
import { platform } from '#platform';
import type { FileType, InferenceSession } from '../types/index.js';
import { explained, fail } from './errors.js';
import type { Store } from './platform/platform.js';
import type { Source } from './source.js';

/** An absolute URL, a Blob, or bytes that are ours. A worker can be sent any of them. */
export type ModelFile = string | Blob | Uint8Array;

/** Smaller files are kept in memory: each read of a Blob is a trip to another process. */
const LARGEST_IN_MEMORY = 32 << 20;

export function modelFileOf(file: FileType, what: string): ModelFile {
  if (typeof file === 'string' || file instanceof URL) return platform.resolve(file).href;
  if (file instanceof Blob) return file;
  if (ArrayBuffer.isView(file)) {
    return new Uint8Array(file.buffer, file.byteOffset, file.byteLength).slice();
  }
  if (isBuffer(file)) return new Uint8Array(file).slice();
  return fail('invalid_argument', `${what} should be a URL, a path, a Blob or bytes`);
}

export function isBuffer(value: unknown): value is ArrayBufferLike {
  return Object.prototype.toString.call(value).endsWith('ArrayBuffer]');
}

function inMemory(bytes: Uint8Array): Source {
  return { size: bytes.length, read: (offset, count) => bytes.subarray(offset, offset + count) };
}

function unreadable(error: unknown): never {
  throw explained(error, 'no_such_file', 'the file has changed or cannot be read');
}

/** A File stands for one on a disk, which may change. If the browser has room, a copy will not. */
async function lasting(blob: Blob): Promise<Blob> {
  return blob instanceof File ? new Response(blob.stream()).blob().catch(() => blob) : blob;
}

async function fromBlob(given: Blob, store?: Store): Promise<Source> {
  if (store) return store.add(given.stream(), given.size).catch(unreadable);
  if (given.size <= LARGEST_IN_MEMORY) {
    return inMemory(new Uint8Array(await given.arrayBuffer().catch(unreadable)));
  }
  const blob = await lasting(given);
  return {
    size: blob.size,
    read: async (offset, count) =>
      new Uint8Array(
        await blob
          .slice(offset, offset + count)
          .arrayBuffer()
          .catch(unreadable),
      ),
  };
}

/** The URL of a file in the model's folder. A model cannot name any other. */
function beside(model: string, name: string): URL {
  const folder = new URL('.', model);
  const url = new URL(name.split('/').map(encodeURIComponent).join('/'), folder);
  if (name.startsWith('/') || !url.href.startsWith(folder.href)) {
    fail('invalid_model', `the external data '${name}' is not inside the model's folder`);
  }
  return url;
}

const withoutDot = (path: string): string => path.replace(/^\.\//, '');

export class ModelFiles {
  private readonly model: ModelFile;
  private readonly external: [path: string, source: Promise<Source>][];
  private readonly store = platform.newStore?.();
  private readonly downloads = new AbortController();
  private readonly progress = { phase: 'download' as const, loaded: 0, total: 0 };
  private readonly onProgress?: (progress: InferenceSession.Progress) => void;
  readonly main: Promise<Source>;

  /** Starts on all the files at once. */
  constructor(
    model: ModelFile,
    external: readonly { path: string; data: ModelFile }[],
    onProgress?: (progress: InferenceSession.Progress) => void,
  ) {
    this.model = model;
    this.onProgress = onProgress;
    this.main = this.open(model);
    this.external = external.map(({ path, data }) => [withoutDot(path), this.open(data)]);
  }

  openExternal(name: string): Promise<Source> {
    const wanted = withoutDot(name);
    const listed =
      this.external.find(([path]) => path === wanted) ??
      this.external.find(([path]) => path.endsWith(`/${wanted}`));
    if (listed) return listed[1];
    if (typeof this.model !== 'string' || /^(blob|data):/.test(this.model)) {
      fail('invalid_argument', `its data is in the file '${name}', which externalData must list`);
    }
    return this.open(beside(this.model, name).href, new URL(this.model));
  }

  abortDownloads(): void {
    this.downloads.abort();
  }

  close(): void {
    this.abortDownloads();
    this.store?.close();
  }

  open(file: ModelFile, model?: URL): Promise<Source> {
    const source = this.sourceOf(file, model);
    source.catch(() => undefined); // whoever needs the file hears of it
    return source;
  }

  private async sourceOf(file: ModelFile, model?: URL): Promise<Source> {
    if (file instanceof Blob) return fromBlob(file, this.store);
    if (typeof file !== 'string') return inMemory(file);
    if (this.store && file.startsWith('file:')) return this.store.addFile(new URL(file), model);
    try {
      return await this.download(file);
    } catch (error) {
      throw explained(error, 'no_such_file', `cannot download '${file.slice(0, 200)}'`);
    }
  }

  private async download(url: string): Promise<Source> {
    let response = await fetch(url, { signal: this.downloads.signal });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const size = Number(response.headers.get('content-length'));
    if (this.onProgress) response = this.counted(response, size);
    if (this.store && response.body) return this.store.add(response.body, size);
    return size > 0 && size <= LARGEST_IN_MEMORY
      ? inMemory(new Uint8Array(await response.arrayBuffer()))
      : fromBlob(await response.blob());
  }

  private counted(response: Response, announced: number): Response {
    const { progress } = this;
    // The length of a compressed body says little, so its total is known only at the end.
    const expected = response.headers.has('content-encoding') ? 0 : announced;
    let received = 0;
    const report = (): void => {
      this.onProgress?.({
        ...progress,
        total: progress.total < progress.loaded ? 0 : progress.total,
      });
    };
    progress.total += expected;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        received += chunk.length;
        progress.loaded += chunk.length;
        report();
        stream.enqueue(chunk);
      },
      flush() {
        progress.total += received - expected;
        if (received !== expected) report();
      },
    });
    return new Response(response.body?.pipeThrough(counter));
  }
}
