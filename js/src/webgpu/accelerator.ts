import { platform } from '#platform';
import { Accelerator } from '../accelerator.js';
import { byteLengthOf, type NumericType } from '../element-types.js';
import { fail } from '../errors.js';
import type { Address, Entries, PackedTensor } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import type { Tensor } from '../tensor.js';
import { Bridge } from './bridge.js';
import type { Channel } from './channel.js';
import { nameOf } from './devices.js';
import { rememberTunings } from './findings.js';
import { COPY_DST, wholeWords } from './flags.js';

export class GpuAccelerator extends Accelerator {
  readonly backend = 'webgpu';
  readonly location = 'gpu-buffer';
  readonly name: string;
  private readonly bridge: Bridge;
  private readonly gpu: Address;

  constructor(runtime: Runtime, device: GPUDevice, findings: Entries<string>, session: Address) {
    super(runtime, device);
    this.name = nameOf(device.adapterInfo);
    this.bridge = new Bridge(device);
    this.bridge.keepTunings = (text) => rememberTunings(device, findings, text);
    this.gpu = runtime.now('openGpu', { bridge: this.bridge, findings, session });
  }

  protected get bytes(): number {
    return this.bridge.bytes;
  }

  start(session: Address, options: Entries<string>): void {
    this.runtime.now('startOnGpu', { session, gpu: this.gpu, name: this.name, options });
  }

  override drain(): Promise<void> {
    return platform.gpuMustAnswer ? this.bridge.drain() : Promise.resolve();
  }

  override channelOf(session: Address): Channel {
    return this.runtime.now('channelOfSession', session);
  }

  tensorOf(packed: PackedTensor): Tensor {
    return this.wrap(
      packed,
      (address) => this.runtime.now('bufferOfTensor', address),
      (from, to) =>
        Promise.all([
          this.bridge.openChannel().readAtOnce({ from, to }),
          this.runtime.call('checkTensor', packed.address as Address),
        ]),
    );
  }

  copy(result: Tensor, { gpuBuffer }: Tensor): void {
    const bytes = wholeWords(byteLengthOf(result.type as NumericType, result.size));
    if (!(gpuBuffer.usage & COPY_DST) || gpuBuffer.size < bytes) {
      fail('invalid_argument', `its buffer needs ${bytes} bytes and the usage COPY_DST`);
    }
    const { device } = this.bridge;
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(result.gpuBuffer, 0, gpuBuffer, 0, bytes);
    device.queue.submit([encoder.finish()]);
  }

  protected borrow({ gpuBuffer: buffer, type, dims }: Tensor): Address {
    return this.runtime.now('borrowBuffer', { gpu: this.gpu, buffer, type, dims });
  }

  protected disown(address: Address): void {
    this.bridge.disown(this.runtime.now('bufferOfTensor', address));
    this.runtime.free('deleteUnpooled', address);
  }

  protected trim(): void {
    this.runtime.free('trimGpu', this.gpu);
  }

  protected close(): void {
    this.runtime.free('deleteGpu', this.gpu);
    this.bridge.close();
  }
}
