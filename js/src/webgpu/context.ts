// One GPUDevice as the sessions and tensors of one runtime share it.
import { byteLengthOf, viewAs, type NumericType } from '../element-types.js';
import { fail } from '../errors.js';
import type { Address, PackedTensor } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import { Remote, sizeOf, Tensor } from '../tensor.js';
import { Queue } from '../waiting.js';
import { Bridge } from './bridge.js';

/** A tensor that the core holds on the GPU. It has no address once it is disposed of. */
export interface GpuOutput {
  readonly context: GpuContext;
  address?: Address;
}

export function addressOf(output: GpuOutput): Address {
  return output.address ?? fail('invalid_argument', 'the tensor has been disposed of');
}

export class GpuContext {
  private static readonly open = new Set<GpuContext>();

  readonly bridge: Bridge;
  readonly address: Address;
  /** The core has one list of queued commands for each device. */
  readonly queue = new Queue();
  private readonly runtime: Runtime;
  private sessions = 0;
  private tensors = 0;

  /** For a session, which must `leave`. */
  static join(runtime: Runtime, device: GPUDevice): GpuContext {
    const context =
      [...GpuContext.open].find(
        (open) => open.runtime === runtime && open.bridge.device === device,
      ) ?? new GpuContext(runtime, device);
    ++context.sessions;
    return context;
  }

  static usage(): { gpuTensors: number; gpuBytes: number } {
    const gpuTensors = [...GpuContext.open].reduce((sum, context) => sum + context.tensors, 0);
    return { gpuTensors, gpuBytes: Bridge.bytes };
  }

  private constructor(runtime: Runtime, device: GPUDevice) {
    this.runtime = runtime;
    this.bridge = new Bridge(device);
    this.address = runtime.now('openGpu', this.bridge);
    runtime.retain();
    GpuContext.open.add(this);
  }

  leave(): void {
    --this.sessions;
    this.tidy();
  }

  /** Takes over an output that a run left on the device. */
  tensorOf({ type, dims, address }: PackedTensor): Tensor {
    const output: GpuOutput = { context: this, address };
    const resource = (): GPUBuffer => this.runtime.now('bufferOfTensor', addressOf(output));
    const download = async (): Promise<ReturnType<typeof viewAs>> => {
      const to = new Uint8Array(byteLengthOf(type as NumericType, sizeOf(dims)));
      // The copy is submitted now, so the tensor may be disposed of while it is under way.
      ++this.tensors;
      try {
        await this.bridge.finish([], [{ from: resource(), to }]);
      } finally {
        this.dropTensor();
      }
      return viewAs(type as NumericType, to);
    };
    resource(); // now, while an input that it only passes on is sure to be there
    const remote = new Remote({ location: 'gpu-buffer', resource, download, output });
    const tensor = new Tensor(type as NumericType, remote, dims);
    ++this.tensors;
    tensor.free = () => {
      this.runtime.free('deleteTensor', addressOf(output));
      output.address = undefined;
      this.dropTensor();
    };
    return tensor;
  }

  private dropTensor(): void {
    --this.tensors;
    this.tidy();
  }

  private tidy(): void {
    if (this.sessions > 0) return;
    if (this.tensors > 0) return this.runtime.free('trimGpu', this.address);
    this.runtime.free('deleteGpu', this.address);
    this.bridge.close();
    GpuContext.open.delete(this);
    this.runtime.release();
  }
}
