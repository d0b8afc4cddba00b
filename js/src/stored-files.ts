// Keeps downloaded files in the browser's Cache Storage, one cache for each URL. A file is stored in
// pieces as it comes, so that a later visit can finish it.
import type * as api from '../types/index.js';
import { Download } from './download.js';
import { SanderlingError } from './errors.js';
import type { FileProgress } from './progress.js';

const PREFIX = 'sanderling file 1 ';
const PIECE_BYTES = 16 << 20;
/** A cache's keys have to be URLs. These are never fetched. */
const keyOf = (name: number | 'about'): string => `https://stored.invalid/${name}`;

/** Written after each piece, so all that it counts is there. */
interface About {
  version: string;
  /** As the server announced it. */
  size: number;
  pieces: number;
  bytes: number;
  complete: boolean;
}

export const canStore = (): boolean => 'caches' in globalThis;

async function aboutOf(cache: Cache): Promise<About | undefined> {
  return (await (await cache.match(keyOf('about')))?.json()) as About | undefined;
}

/** Other tabs and workers may want the same file. */
function inTurn<T>(url: string, work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  return navigator.locks.request(PREFIX + url, { signal }, work);
}

async function storedUrls(): Promise<string[]> {
  const names = canStore() ? await caches.keys() : [];
  return names.filter((name) => name.startsWith(PREFIX)).map((name) => name.slice(PREFIX.length));
}

export async function listStoredFiles(): Promise<api.StoredFile[]> {
  const describe = async (url: string): Promise<api.StoredFile[]> => {
    const found = await caches.match(keyOf('about'), { cacheName: PREFIX + url });
    const about = (await found?.json()) as About | undefined;
    return about ? [{ url, bytes: about.bytes, complete: about.complete }] : [];
  };
  return (await Promise.all((await storedUrls()).map(describe))).flat();
}

export async function evictStoredFiles(url?: string): Promise<void> {
  const urls = (await storedUrls()).filter((stored) => stored === (url ?? stored));
  await Promise.all(urls.map((each) => inTurn(each, () => caches.delete(PREFIX + each))));
}

class StoredFile {
  private readonly url: string;
  private cache: Cache;
  private about?: About;
  /** Each lies in the storage, unless that has failed. */
  private pieces: Blob[] = [];

  /** One that lacks a piece counts as not stored. */
  static async open(url: string): Promise<StoredFile> {
    const file = new StoredFile(url, await caches.open(PREFIX + url));
    const about = await aboutOf(file.cache);
    for (let i = 0; i < (about?.pieces ?? 0); ++i) {
      const piece = await file.piece(i);
      if (piece) file.pieces.push(piece);
    }
    if (file.blob.size === about?.bytes) file.about = about;
    return file;
  }

  private constructor(url: string, cache: Cache) {
    this.url = url;
    this.cache = cache;
  }

  get isComplete(): boolean {
    return Boolean(this.about?.complete);
  }

  get blob(): Blob {
    return new Blob(this.pieces);
  }

  /** Makes it the file that the server has now. */
  async update(download: Download, progress: FileProgress, warn: Warn): Promise<void> {
    const { version, size } = download;
    const isSame = version && version === this.about?.version && size === this.about.size;
    if (isSame && this.isComplete) return download.stop();
    if (!isSame || !(await download.seek(this.blob.size))) await this.clear();

    let isStoring = true;
    let chunks: BlobPart[] = [];
    const addPiece = async (complete: boolean): Promise<void> => {
      this.pieces.push(new Blob(chunks));
      chunks = [];
      const about = {
        version,
        size,
        pieces: this.pieces.length,
        bytes: download.position,
        complete,
      };
      try {
        if (isStoring) await this.storeLastPiece(about);
      } catch (error) {
        isStoring = false;
        warn(error);
        await caches.delete(PREFIX + this.url);
      }
    };
    for (let start = download.position, chunk; (chunk = await download.read());) {
      chunks.push(chunk as BlobPart);
      progress(download.position, size);
      if (download.position - start < PIECE_BYTES || download.position === size) continue;
      await addPiece(false);
      start = download.position;
    }
    await addPiece(true);
  }

  private async piece(index: number): Promise<Blob | undefined> {
    return (await this.cache.match(keyOf(index)))?.blob();
  }

  private async clear(): Promise<void> {
    this.pieces = [];
    await caches.delete(PREFIX + this.url);
    this.cache = await caches.open(PREFIX + this.url);
  }

  private async storeLastPiece(about: About): Promise<void> {
    const last = this.pieces.length - 1;
    await this.cache.put(keyOf(last), new Response(this.pieces[last]));
    await this.cache.put(keyOf('about'), Response.json(about));
    this.pieces[last] = (await this.piece(last)) ?? this.pieces[last];
  }
}

type Warn = (error: unknown) => void;

export interface Fetching {
  policy: api.StoragePolicy;
  signal: AbortSignal;
  progress: FileProgress;
  warn: Warn;
}

/** A server that refuses is believed. One that is down or out of reach does not spoil what we have. */
function isOutage(error: unknown): boolean {
  return error instanceof SanderlingError && (error.status ?? 500) >= 500;
}

/** Throws a SanderlingError if the download fails, and anything else if the storage does. */
export function throughStorage(url: string, how: Fetching): Promise<Blob> {
  const { policy, signal, progress, warn } = how;
  const fetchFile = async (): Promise<Blob> => {
    const file = await StoredFile.open(url);
    if (file.isComplete && policy === 'trust') return file.blob;
    let download;
    try {
      // The browser's own cache would hold a second copy.
      download = await Download.start(url, { signal, cache: 'no-store' });
    } catch (error) {
      if (file.isComplete && isOutage(error) && !signal.aborted) return file.blob;
      throw error;
    }
    await file.update(download, progress, warn);
    return file.blob;
  };
  return inTurn(url, fetchFile, signal);
}
