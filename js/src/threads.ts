// The workers behind the core's threads. A parallel loop never waits for one that has not started.
import { platform } from '#platform';
import type { WorkerPort } from './platform/platform.js';

export interface ThreadStart {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  thread: number;
  stack: number;
  stackBytes: number;
}

type Thread = WorkerPort<ThreadStart, 'ready'>;

export class Threads {
  private readonly workers: Thread[] = [];
  private readonly starting = new Set<Thread>();
  private used = 0;
  private refusals = 0;

  /** A worker takes tens of milliseconds to start, which can pass while the model loads. */
  warm(count: number): void {
    while (this.workers.length < count) {
      let worker: Thread;
      try {
        worker = platform.startWorker(THREAD_WORKER, 'sanderling thread');
      } catch {
        this.refusals = Infinity;
        return; // the page's policy forbids it, and the other threads do its share
      }
      this.workers.push(worker);
      this.starting.add(worker);
      worker.listen(() => this.starting.delete(worker));
      worker.onFailure(() => {
        this.starting.delete(worker);
        ++this.refusals;
      });
    }
  }

  start(start: ThreadStart): void {
    this.warm(this.used + 1);
    try {
      this.workers.at(this.used++)?.post(start);
    } catch {
      ++this.refusals; // the memory cannot be sent there
    }
  }

  /** The caller's own included. */
  get mostThatWork(): number {
    return this.refusals > 0 ? 1 + Math.max(this.workers.length - this.refusals, 0) : Infinity;
  }

  /** A browser starts a worker only while its parent's event loop runs. */
  get needEventLoop(): boolean {
    return this.starting.size > 0;
  }

  terminate(): void {
    for (const worker of this.workers) worker.terminate();
  }
}
