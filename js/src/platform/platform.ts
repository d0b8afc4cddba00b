// What differs between a browser and Node. The build resolves '#platform' to one of the two.
import type { Source } from '../sources.js';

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

export interface Platform {
  /** Whether workers can be handed our memory. */
  readonly hasThreads: boolean;
  readonly cores: number;
  /** An absolute URL, from what a caller may write. */
  resolve(location: string | URL): URL;
  /** Undefined if the URL is not that of a local file. `model` confines it to that one's folder. */
  openFile(url: URL, model?: URL): Source | undefined;
  /** Where a Blob will not do for a large file: Node's stay in memory, and abort past 4 GiB. */
  spool?(stream: ReadableStream<Uint8Array>): Promise<Source>;
  /** Where there are files. Whatever happens, it has its old contents or all of the new ones. */
  replaceFile?(path: string | URL, bytes: Uint8Array): Promise<void>;
  compile(url: URL): Promise<WebAssembly.Module>;
  /** Throws if there is none, and says why. */
  gpu(): Promise<GPU>;
  nextTask(): Promise<void>;
  startWorker<Sent, Received>(code: string): WorkerPort<Sent, Received>;
  parent<Sent, Received>(): Port<Sent, Received>;
}
