/** Work that must not overlap, in the order in which it was asked for. */
export class Queue {
  private last: Promise<unknown> = Promise.resolve();

  /** Starts the work now. It must itself wait for `turn` before it touches what is shared. */
  reserve<T>(work: (turn: Promise<unknown>) => Promise<T>): Promise<T> {
    const result = work(this.last);
    this.include(result);
    return result;
  }

  /** Later work waits for this too, which is under way already and may fail. */
  include(work: Promise<unknown>): void {
    this.last = Promise.allSettled([this.last, work]).then(() => undefined);
  }

  add<T>(work: () => T | Promise<T>): Promise<T> {
    return this.reserve((turn) => turn.then(work));
  }
}
