// Lets C++ hold and use JavaScript values: the other side of src/base/web/value.h.
import { explained } from './errors.js';

/** A place in the table. Zero is undefined, and a negative handle is an error. */
export type Handle = number;
type Members = Record<string | number, unknown>;

const MOST_WORDS = 4096;
const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

export class Host {
  private readonly values: unknown[] = [undefined];
  private readonly free: Handle[] = [];
  private readonly literals = new Map<number, string>();
  private readonly words = new Map<unknown, number>();
  private readonly memory: WebAssembly.Memory;
  private heap: Int32Array = new Int32Array();

  constructor(memory: WebAssembly.Memory) {
    this.memory = memory;
  }

  hold(value: unknown): Handle {
    if (value === undefined || value === null) return 0;
    const handle = this.free.pop() ?? this.values.length;
    this.values[handle] = value;
    return handle;
  }

  /** `resume` hands a promise's outcome to the coroutine that waits for it. */
  imports(resume: (awaiter: number, outcome: Handle) => void): WebAssembly.ModuleImports {
    const { values } = this;
    const members = (object: Handle): Members => values[object] as Members;
    return {
      number: (value: number) => this.hold(value),
      string: (at: number, size: number) => this.hold(this.text(at, size)),
      literal: (at: number) => this.hold(this.literal(at)),
      numberWord: (value: Handle) => this.numberWord(values[value]),
      view: (at: number, size: number) => this.hold(this.bytes(at, size)),
      array: (at: number, count: number) => this.hold(this.valuesAt(at, count)),
      record: (at: number, count: number) => this.hold(this.recordAt(at, count)),
      copy: (value: Handle) => this.hold(values[value]),
      release: (value: Handle) => {
        values[value] = undefined;
        this.free.push(value);
      },
      toNumber: (value: Handle) => Number(values[value] ?? 0),
      toUtf8: (value: Handle) => this.hold(encoder.encode(values[value] as string)),
      get: (object: Handle, key: number) => this.hold(members(object)[this.literal(key)]),
      at: (array: Handle, index: number) => this.hold(members(array)[index]),
      call: (object: Handle, name: number, at: number, count: number) => {
        try {
          const method = members(object)[this.literal(name)] as (...parts: unknown[]) => unknown;
          return this.hold(method.apply(values[object], this.valuesAt(at, count)));
        } catch (error) {
          return this.holdError(error);
        }
      },
      wait: (value: Handle, awaiter: number) => {
        const promise = values[value];
        if (!(promise instanceof Promise)) return false;
        promise.then(
          (result) => resume(awaiter, this.hold(result)),
          (error: unknown) => resume(awaiter, this.holdError(error)),
        );
        return true;
      },
    };
  }

  private numberWord(word: unknown): number {
    const { words } = this;
    const known = words.get(word);
    if (known !== undefined) return known;
    if (words.size === MOST_WORDS) words.clear();
    return ~(words.set(word, words.size).size - 1);
  }

  private holdError(error: unknown): Handle {
    return -this.hold(explained(error, 'internal', 'a call from WebAssembly failed'));
  }

  // An address past 2 GiB arrives negative.
  private bytes(at: number, size?: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, at >>> 0, size);
  }

  /** Makes `heap` reach these words, and returns the index of the first. Shared memory only grows. */
  private wordsAt(at: number, count: number): number {
    const first = at >>> 2;
    if (first + count > this.heap.length) this.heap = new Int32Array(this.memory.buffer);
    return first;
  }

  // TextDecoder refuses shared memory.
  private text(at: number, size: number): string {
    return decoder.decode(this.bytes(at, size).slice());
  }

  private literal(at: number): string {
    let text = this.literals.get(at);
    if (text === undefined) {
      text = this.text(at, this.bytes(at).indexOf(0));
      this.literals.set(at, text);
    }
    return text;
  }

  private valuesAt(at: number, count: number): unknown[] {
    const first = this.wordsAt(at, count);
    const items = [];
    for (let i = 0; i < count; ++i) items.push(this.values[this.heap[first + i]]);
    return items;
  }

  private recordAt(at: number, count: number): Members {
    const first = this.wordsAt(at, 2 * count);
    const record: Members = {};
    for (let i = first; i < first + 2 * count; i += 2) {
      record[this.literal(this.heap[i])] = this.values[this.heap[i + 1]];
    }
    return record;
  }
}
