// Makes a caller's inputs fit for an engine, and fills the outputs that the caller brought.
import type * as api from '../types/index.js';
import { byteLengthOf, bytesOf, isHalfByte, type NumericType } from './element-types.js';
import { about, fail } from './errors.js';
import { Tensor } from './tensor.js';
import { COPY_DST, wholeWords } from './webgpu/flags.js';

/** Another library's tensor is taken by its fields. */
export function tensorOf(value: unknown): Tensor {
  if (value instanceof Tensor) return value;
  const other = value as Partial<api.Tensor> | undefined;
  if (typeof other?.type !== 'string' || !other.dims)
    fail('invalid_argument', 'it is not a Tensor');
  if (other.location !== 'gpu-buffer') return new Tensor(other.type, other.data, other.dims);
  return Tensor.fromGpuBuffer(other.gpuBuffer as GPUBuffer, {
    dataType: other.type,
    dims: other.dims,
    download: other.getData?.bind(other),
  });
}

/** The core's GPU layout has a byte for each 4-bit element, and so differs from JavaScript's. */
export function fitsGpu(type: string): boolean {
  return type !== 'string' && !isHalfByte(type);
}

/** Whether an engine on this device can read the tensor where it is. */
function isReachable(tensor: Tensor, device: GPUDevice | undefined): boolean {
  const { remote } = tensor;
  if (!remote || tensor.cpuData) return true;
  if (remote.location !== 'gpu-buffer' || !device || !fitsGpu(tensor.type)) return false;
  return !remote.output || remote.output.context.bridge.device === device;
}

async function download(name: string, { type, dims, remote }: Tensor): Promise<Tensor> {
  if (remote?.download) return new Tensor(type, await remote.download(), dims);
  return fail(
    'invalid_argument',
    `input '${name}' is in a ${String(remote?.location)} that this session cannot read, and has no download function`,
  );
}

type Feeds = [name: string, tensor: Tensor][];

/** Not a promise unless an input has to be downloaded. */
export function feedsOf(given: unknown, device: GPUDevice | undefined): Feeds | Promise<Feeds> {
  if (typeof given !== 'object' || !given || Array.isArray(given) || given instanceof Tensor) {
    fail('invalid_argument', 'feeds should be an object with a Tensor for each input');
  }
  const feeds: Feeds = Object.entries(given).map(([name, value]) => [
    name,
    about(`input '${name}'`, () => tensorOf(value)),
  ]);
  if (feeds.every(([, tensor]) => isReachable(tensor, device))) return feeds;
  return Promise.all(
    feeds.map(async ([name, tensor]): Promise<Feeds[number]> => [
      name,
      isReachable(tensor, device) ? tensor : await download(name, tensor),
    ]),
  );
}

/** Copies a result into the caller's tensor, which is in the same place. */
export function fill(target: Tensor, result: Tensor, device: GPUDevice | undefined): void {
  const describe = ({ type, dims }: Tensor): string => `${type}[${dims.join(', ')}]`;
  if (describe(target) !== describe(result)) {
    fail(
      'invalid_argument',
      `it is ${describe(result)}, and was given ${describe(target)} to fill`,
    );
  }
  if (device && result.location === 'gpu-buffer') {
    const buffer = target.gpuBuffer;
    const bytes = wholeWords(byteLengthOf(result.type as NumericType, result.size));
    if (!(buffer.usage & COPY_DST) || buffer.size < bytes) {
      fail('invalid_argument', `its buffer needs ${bytes} bytes and the usage COPY_DST`);
    }
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(result.gpuBuffer, 0, buffer, 0, bytes);
    device.queue.submit([encoder.finish()]);
  } else if (Array.isArray(target.data)) {
    Object.assign(target.data, result.data);
  } else {
    bytesOf(target.data).set(bytesOf(result.data as ArrayBufferView));
  }
}
