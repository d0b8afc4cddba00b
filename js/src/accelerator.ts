// A GPUDevice or an MLContext, as the sessions and tensors of one runtime share it.
import { isHalfByte, viewAs, byteLengthOf, type NumericType } from './element-types.js';
import type { TensorHolder } from './engine.js';
import type { Address, Entries, PackedTensor } from './protocol.js';
import type { Queue } from './queue.js';
import type { Runtime } from './runtime.js';
import { addressOf, Remote, sizeOf, Tensor, type DeviceOutput } from './tensor.js';
import { whenUnreachable } from './unreachable.js';
import type { Channel } from './webgpu/channel.js';

export abstract class Accelerator implements TensorHolder {
  private static readonly open = new Set<Accelerator>();

  abstract readonly backend: 'webgpu' | 'webnn';
  abstract readonly location: 'gpu-buffer' | 'ml-tensor';
  abstract readonly name: string;
  /** In the buffers or tensors that it has made. */
  protected abstract readonly bytes: number;
  /** Set if its sessions must take turns. */
  readonly queue?: Queue;
  protected readonly runtime: Runtime;
  private readonly device: object;
  private sessions = 0;
  private tensors = 0;

  /** For a session, which must `leave`. */
  static join(runtime: Runtime, device: object, make: () => Accelerator): Accelerator {
    const { open } = Accelerator;
    const accelerator =
      [...open].find((each) => each.runtime === runtime && each.device === device) ?? make();
    if (!open.has(accelerator)) runtime.retain();
    open.add(accelerator);
    ++accelerator.sessions;
    return accelerator;
  }

  static usage(): { gpuTensors: number; gpuBytes: number } {
    const usage = { gpuTensors: 0, gpuBytes: 0 };
    for (const { tensors, bytes } of Accelerator.open) {
      usage.gpuTensors += tensors;
      usage.gpuBytes += bytes;
    }
    return usage;
  }

  protected constructor(runtime: Runtime, device: object) {
    this.runtime = runtime;
    this.device = device;
  }

  /** Gives the session a provider with no plan and no weights. */
  abstract start(session: Address, options: Entries<string>): void;
  /** Waits for the answers that the device still owes, where it may not be left with any. */
  drain?(): Promise<void>;
  /** On WebGPU, after `start`. */
  channelOf?(session: Address): Channel;
  /** Takes over an output that a run left on the device. */
  abstract tensorOf(packed: PackedTensor): Tensor | Promise<Tensor>;
  abstract copy(result: Tensor, target: Tensor): void | Promise<void>;
  /** The core's tensor on the caller's memory. */
  protected abstract borrow(tensor: Tensor): Address;
  /** Deletes the core's tensor, but leaves its buffer or MLTensor to the garbage collector. */
  protected abstract disown(address: Address): void;
  /** Frees what is idle. */
  protected abstract trim(): void;
  protected abstract close(): void;

  /** The core's layout has a byte for each 4-bit element, and so differs from JavaScript's. */
  holds(type: string): boolean {
    return type !== 'string' && !isHalfByte(type);
  }

  reaches({ remote, type }: Tensor): boolean {
    if (remote?.location !== this.location || !this.holds(type)) return false;
    return !remote.output || remote.output.device === this.device;
  }

  /** For a tensor that it reaches. The caller deletes what this adds to `borrowed`. */
  pack(tensor: Tensor, borrowed: Address[]): PackedTensor {
    const { type, dims, remote } = tensor;
    if (remote?.output?.owner === this) return { type, dims, address: addressOf(remote.output) };
    borrowed.push(this.borrow(tensor));
    return { type, dims, address: borrowed.at(-1) };
  }

  leave(): void {
    --this.sessions;
    this.tidy();
  }

  /** `read` starts its copy at once, so the tensor may be disposed of while that is under way. */
  protected wrap<Resource>(
    { type, dims, address }: PackedTensor,
    resourceAt: (address: Address) => Resource,
    read: (from: Resource, to: Uint8Array) => Promise<unknown>,
  ): Tensor {
    const output: DeviceOutput = { owner: this, device: this.device, address };
    const resource = (): Resource => resourceAt(addressOf(output));
    const download = async (): Promise<ReturnType<typeof viewAs>> => {
      const to = new Uint8Array(byteLengthOf(type as NumericType, sizeOf(dims)));
      ++this.tensors;
      try {
        await read(resource(), to);
      } finally {
        this.dropTensor();
      }
      return viewAs(type as NumericType, to);
    };
    let isHandedOut = false;
    const handOut = (): Resource => {
      isHandedOut = true;
      return resource();
    };
    const remote = new Remote({ location: this.location, resource: handOut, download, output });
    const tensor = new Tensor(type as NumericType, remote, dims);
    ++this.tensors;
    const free = (mayBeInUse: boolean): void => {
      if (mayBeInUse) this.disown(addressOf(output));
      else this.runtime.free('deleteTensor', addressOf(output));
      output.address = undefined;
      this.dropTensor();
    };
    // Reshaped tensors share the remote. A caller may also have kept its buffer alone.
    const callOff = whenUnreachable(remote, () => free(isHandedOut));
    tensor.free = () => {
      callOff();
      free(false);
    };
    return tensor;
  }

  private dropTensor(): void {
    --this.tensors;
    this.tidy();
  }

  private tidy(): void {
    if (this.sessions > 0) return;
    if (this.tensors > 0) return this.trim();
    this.close();
    Accelerator.open.delete(this);
    this.runtime.release();
  }
}
