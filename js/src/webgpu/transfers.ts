// One run's arrays, on their way to the GPU and back without passing through the core's heap.
import { byteLengthOf, bytesOf, isHalfByte, isTensorType } from '../element-types.js';
import type { Run } from '../engine.js';
import type { Address, PackedTensor } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import { sizeOf } from '../tensor.js';
import type { Channel } from './channel.js';
import { Landing } from './readback.js';

/** The heap is the shorter way for an input that is smaller. */
const LEAST_INPUT_BYTES = 256 << 10;

export class Transfers {
  private readonly runtime: Runtime;
  private readonly session: Address;
  private readonly channel: Channel;
  private readonly uploaded: Address[] = [];

  constructor(runtime: Runtime, session: Address, channel: Channel) {
    this.runtime = runtime;
    this.session = session;
    this.channel = channel;
  }

  /** Sends an input ahead, if it is known to be needed only on the GPU. */
  upload(name: string, input: PackedTensor): PackedTensor {
    const { runtime, session, channel } = this;
    const { type, dims, data } = input;
    if (!(data instanceof Uint8Array) || data.length < LEAST_INPUT_BYTES) return input;
    // A run that goes in slices holds commands back, which a write would overtake.
    if (channel.pace.frameBudget || channel.isLost) return input;
    const address = runtime.now('placeForInput', { session, name, type, dims });
    if (!address) return input;
    this.uploaded.push(address);
    channel.write(runtime.now('bufferOfTensor', address), data, 0);
    return { type, dims, address };
  }

  /** After a failure their buffers may be invalid, and must not serve again. */
  end(hasFailed: boolean): void {
    for (const address of this.uploaded.splice(0)) {
      this.runtime.free(hasFailed ? 'deleteUnpooled' : 'deleteTensor', address);
    }
  }
}

/**
 * The array for an output: the caller's own, if that fits. A run that fails or is cancelled may
 * still write to it, so it must not be an input's, nor be the caller's again by then.
 */
export function arrayFor(
  { feeds, outputs, targets, signal }: Run,
  name: string,
  type: string,
  dims: number[],
): Uint8Array | Landing | undefined {
  if (!isTensorType(type) || type === 'string' || isHalfByte(type)) return undefined;
  const bytes = byteLengthOf(type, sizeOf(dims));
  const target = targets?.[outputs.findIndex((output) => output.name === name)];
  const fits = target?.type === type && String(target.dims) === String(dims) && target.cpuData;
  const own = fits && bytesOf(fits as ArrayBufferView);
  const isInput = (buffer: ArrayBufferLike): boolean =>
    feeds.some(([, { cpuData }]) => ArrayBuffer.isView(cpuData) && cpuData.buffer === buffer);
  return own && own.length === bytes && !signal && !isInput(own.buffer) ? own : new Landing(bytes);
}
