// A model's files. They stay outside the WebAssembly heap, which reads a tensor at a time.
import { platform } from '#platform';
import type { FileType, InferenceSession, StoragePolicy } from '../types/index.js';
import { breathe } from './breath.js';
import { Download } from './download.js';
import { explained, fail, messageOf, SanderlingError } from './errors.js';
import { log, WARNING } from './log.js';
import type { Store } from './platform/platform.js';
import { DownloadProgress, type FileProgress } from './progress.js';
import type { Source } from './source.js';
import {
  inBlob,
  inMemory,
  LARGEST_IN_MEMORY,
  mayStartInMemory,
  PassingSource,
  unreadable,
} from './sources.js';
import { canStore, throughStorage } from './stored-files.js';

/** An absolute URL, a Blob, or bytes that are ours. A worker can be sent any of them. */
export type ModelFile = string | Blob | Uint8Array;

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

/** A File stands for one on a disk, which may change. If the browser has room, a copy will not. */
async function lasting(blob: Blob): Promise<Blob> {
  return blob instanceof File ? new Response(blob.stream()).blob().catch(() => blob) : blob;
}

async function fromBlob(given: Blob, store?: Store): Promise<Source> {
  if (store) return store.add(given.stream(), given.size).catch(unreadable);
  if (given.size <= LARGEST_IN_MEMORY) {
    return inMemory([new Uint8Array(await given.arrayBuffer().catch(unreadable))]);
  }
  return inBlob(await lasting(given));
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

interface How {
  storage?: StoragePolicy;
  logLevel: number;
  onProgress?: (progress: InferenceSession.Progress) => void;
}

export class ModelFiles {
  private readonly model: ModelFile;
  private readonly external: [path: string, source: Promise<Source>][];
  private readonly store = platform.newStore?.();
  private readonly downloads = new AbortController();
  private readonly progress: DownloadProgress;
  private readonly how: How;
  readonly main: Promise<Source>;

  /** Starts on all the files at once. */
  constructor(model: ModelFile, external: readonly { path: string; data: ModelFile }[], how: How) {
    this.model = model;
    this.how = how;
    this.progress = new DownloadProgress(how.onProgress);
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
    if (typeof file !== 'string') return inMemory([file]);
    if (this.store && file.startsWith('file:')) return this.store.addFile(new URL(file), model);
    const progress = this.progress.addFile();
    try {
      const stored = await this.fromStorage(file, progress);
      const source = await (stored ? fromBlob(stored) : this.download(file, progress));
      progress(source.size, source.size);
      return source;
    } catch (error) {
      throw explained(error, 'download_failed', `cannot download '${file.slice(0, 200)}'`);
    }
  }

  /** Gives nothing if the file is not to be stored, or cannot be. */
  private async fromStorage(url: string, progress: FileProgress): Promise<Blob | undefined> {
    const { storage: policy, logLevel } = this.how;
    if (!policy || !url.startsWith('http')) return undefined;
    const warn = (error: unknown): void => {
      if (logLevel <= WARNING) log(WARNING, `'${url}' is not stored: ${messageOf(error)}`);
    };
    try {
      if (!canStore()) throw new Error('that takes a browser, and https or localhost');
      return await throughStorage(url, { policy, signal: this.downloads.signal, progress, warn });
    } catch (error) {
      if (error instanceof SanderlingError || this.downloads.signal.aborted) throw error;
      warn(error);
      return undefined;
    }
  }

  private async download(url: string, progress: FileProgress): Promise<Source> {
    const download = await Download.start(url, { signal: this.downloads.signal });
    const { size } = download;
    const next = async (): Promise<Uint8Array | undefined> => {
      // On a fast line the next chunk is always there, and nothing else would get a turn.
      await breathe();
      const chunk = await download.read();
      if (chunk) progress(download.position, size);
      return chunk;
    };
    if (!this.store && mayStartInMemory(size)) {
      const chunks = [];
      for (let chunk; (chunk = await next());) chunks.push(chunk);
      return new PassingSource(chunks, this.downloads.signal);
    }
    let failure: unknown;
    const body = new ReadableStream<Uint8Array>({
      async pull(stream) {
        const chunk = await next().catch((error: unknown) => {
          throw (failure = error);
        });
        if (chunk) stream.enqueue(chunk);
        else stream.close();
      },
    });
    if (this.store) return this.store.add(body, size);
    try {
      return await fromBlob(await new Response(body).blob());
    } catch (error) {
      // A Response has its own, empty words for whatever its body failed with.
      throw failure ?? error;
    }
  }
}
