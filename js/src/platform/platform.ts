// What differs between a browser and Node. The build resolves '#platform' to one of the two.
import type { Source } from '../source.js';

/** One end of the line between a worker and its parent. */
export interface Port<Sent, Received> {
  post(message: Sent, transfer?: Transferable[]): void;
  listen(receive: (message: Received) => void): void;
}

export interface WorkerPort<Sent, Received> extends Port<Sent, Received> {
  onFailure(handle: (error: unknown) => void): void;
  /** Whether the process should stay alive for the worker. At first it does not. */
  setAwaited(awaited: boolean): void;
  terminate(): void;
}

export type WorkerRole = 'sanderling thread' | 'sanderling proxy';

/** Private copies of a session's files, which take no memory until they are read. */
export interface Store {
  /** `model` confines it to that one's folder. */
  addFile(url: URL, model?: URL): Promise<Source>;
  add(chunks: AsyncIterable<Uint8Array>, expectedSize: number): Promise<Source>;
  close(): void;
}

export interface Platform {
  /** Whether workers can be handed our memory. */
  readonly hasThreads: boolean;
  /** A service worker has none. */
  readonly hasWorkers: boolean;
  readonly cores: number;
  /** A power of two. */
  readonly mostHeapBytes: number;
  /** The URL of worker.ts, for where a worker cannot start from its text. */
  workerFile?: () => URL;
  /** An absolute URL, from what a caller may write. */
  resolve(location: string | URL): URL;
  /** Where there are files. Node's Blobs will not do: they stay in memory, and abort past 4 GiB. */
  newStore?(): Store;
  /** Where there are files. Whatever happens, it has its old contents or all of the new ones. */
  replaceFile?(path: string | URL, bytes: Uint8Array): Promise<void>;
  load(url: URL): Promise<Response | BufferSource>;
  /** What makes its WebGPU notice finished work, if that is slow to by itself. */
  readonly gpuWakesOn?: 'question' | 'submit';
  /** Dawn aborts Node if a worker ends while the device owes it an answer. */
  readonly gpuMustAnswer: boolean;
  /** Not in such a worker, then, which may end at any time between our calls. */
  readonly compilesInBackground: boolean;
  /** Throws if there is none, and says why. */
  gpu(): Promise<GPU>;
  nextTask(): Promise<void>;
  /** Nothing can be transferred to it before its first message, which is 'ready'. */
  startWorker<Sent, Received>(code: string, role: WorkerRole): WorkerPort<Sent, Received>;
  parent<Sent, Received>(): Port<Sent, Received>;
}
