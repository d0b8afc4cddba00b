// An MLTensor has a type and a shape, and takes waiting to make. The core asks for plain memory, at
// once. So it gets a slot, and the slot gets its tensor when a graph first uses it.
import { webnn, type Descriptor, type MLContext, type MLGraph, type MLTensor } from './api.js';
import { bytesIn, describe } from './shapes.js';

const MOST_IDLE_BYTES = 256 << 20;
const MOST_IDLE = 256;
const MOST_COPIERS = 16;

export interface Slot {
  tensor?: MLTensor;
  /** What was written before it had a tensor. */
  bytes?: Uint8Array;
  /** The tensor is the caller's. */
  borrowed?: boolean;
  users: number;
}

export class Tensors {
  /** In the tensors that this has made and not destroyed. */
  bytes = 0;
  private readonly context: MLContext;
  /** The longest unused come first, in both. */
  private readonly idle: MLTensor[] = [];
  private readonly copiers = new Map<string, Promise<MLGraph>>();

  constructor(context: MLContext) {
    this.context = context;
  }

  write(slot: Slot, bytes: Uint8Array): void {
    if (slot.tensor) this.context.writeTensor(slot.tensor, bytes);
    else slot.bytes = bytes.slice();
  }

  async read({ tensor, bytes }: Slot, to: Uint8Array): Promise<void> {
    if (tensor) await this.context.readTensor(tensor, to);
    else to.set(bytes ?? []);
  }

  /** Returns whether a tensor had to be made. */
  async fill(slot: Slot, { dataType, shape }: Descriptor): Promise<boolean> {
    if (slot.tensor) return false;
    const wanted = describe({ dataType, shape });
    const index = this.idle.findIndex((tensor) => describe(tensor) === wanted);
    if (index >= 0) {
      [slot.tensor] = this.idle.splice(index, 1);
    } else {
      slot.tensor = await this.context.createTensor({
        dataType,
        shape,
        readable: true,
        writable: true,
      });
      this.bytes += bytesIn(slot.tensor);
    }
    if (slot.bytes) this.context.writeTensor(slot.tensor, slot.bytes);
    slot.bytes = undefined;
    return index < 0;
  }

  /** A new slot with the same elements. */
  async copyOf(from: MLTensor, descriptor: Descriptor): Promise<Slot> {
    const copy: Slot = { users: 1 };
    try {
      await this.fill(copy, descriptor);
      await this.copy(from, copy.tensor as MLTensor);
      return copy;
    } catch (error) {
      this.release(copy);
      throw error;
    }
  }

  /** By a graph, which needs neither tensor to be readable or writable. */
  async copy(from: MLTensor, to: MLTensor): Promise<void> {
    const { copiers, context } = this;
    const key = `${describe(from)} ${describe(to)}`;
    const copier = copiers.get(key) ?? this.buildCopier(from, to);
    copiers.delete(key);
    copiers.set(key, copier);
    context.dispatch(await copier, { from }, { to });
    this.dropCopiers(MOST_COPIERS);
  }

  release(slot: Slot): void {
    if (--slot.users > 0 || !slot.tensor || slot.borrowed) return;
    const { idle } = this;
    idle.push(slot.tensor);
    const isFull = (): boolean =>
      idle.length > MOST_IDLE ||
      idle.reduce((sum, tensor) => sum + bytesIn(tensor), 0) > MOST_IDLE_BYTES;
    while (isFull()) this.destroyOldest();
  }

  trim(): void {
    while (this.idle.length > 0) this.destroyOldest();
    this.dropCopiers(0);
  }

  private destroyOldest(): void {
    const tensor = this.idle.shift() as MLTensor;
    this.bytes -= bytesIn(tensor);
    tensor.destroy();
  }

  private buildCopier({ dataType, shape }: Descriptor, to: Descriptor): Promise<MLGraph> {
    const builder = new webnn.MLGraphBuilder(this.context);
    return builder.build({
      to: builder.reshape(builder.input('from', { dataType, shape }), to.shape),
    });
  }

  private dropCopiers(most: number): void {
    for (const [key, copier] of this.copiers) {
      if (this.copiers.size <= most) return;
      this.copiers.delete(key);
      copier.then(
        (graph) => graph.destroy(),
        () => {},
      );
    }
  }
}
