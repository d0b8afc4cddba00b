// Makes a caller's inputs fit for an engine, and fills the outputs that the caller brought.
import type * as api from '../types/index.js';
import { bytesOf } from './element-types.js';
import type { TensorHolder } from './engine.js';
import { about, fail } from './errors.js';
import { Tensor } from './tensor.js';

/** Another library's tensor is taken by its fields. */
export function tensorOf(value: unknown): Tensor {
  if (value instanceof Tensor) return value;
  const other = value as Partial<api.Tensor> | undefined;
  if (typeof other?.type !== 'string' || !other.dims)
    fail('invalid_argument', 'it is not a Tensor');
  const options = { dataType: other.type, dims: other.dims, download: other.getData?.bind(other) };
  if (other.location === 'gpu-buffer')
    return Tensor.fromGpuBuffer(other.gpuBuffer as GPUBuffer, options);
  if (other.location === 'ml-tensor') return Tensor.fromMLTensor(other.mlTensor, options);
  return new Tensor(other.type, other.data, other.dims);
}

function isReachable(tensor: Tensor, accelerator: TensorHolder | undefined): boolean {
  return !tensor.remote || Boolean(tensor.cpuData ?? accelerator?.reaches(tensor));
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
export function feedsOf(
  given: unknown,
  accelerator: TensorHolder | undefined,
): Feeds | Promise<Feeds> {
  if (typeof given !== 'object' || !given || Array.isArray(given) || given instanceof Tensor) {
    fail('invalid_argument', 'feeds should be an object with a Tensor for each input');
  }
  const feeds: Feeds = Object.entries(given).map(([name, value]) => [
    name,
    about(`input '${name}'`, () => tensorOf(value)),
  ]);
  if (feeds.every(([, tensor]) => isReachable(tensor, accelerator))) return feeds;
  return Promise.all(
    feeds.map(async ([name, tensor]): Promise<Feeds[number]> => [
      name,
      isReachable(tensor, accelerator) ? tensor : await download(name, tensor),
    ]),
  );
}

/** Copies a result into the caller's tensor, which is in the same place. */
export function fill(
  target: Tensor,
  result: Tensor,
  accelerator: TensorHolder | undefined,
): void | Promise<void> {
  const describe = ({ type, dims }: Tensor): string => `${type}[${dims.join(', ')}]`;
  if (describe(target) !== describe(result)) {
    fail(
      'invalid_argument',
      `it is ${describe(result)}, and was given ${describe(target)} to fill`,
    );
  }
  if (result.location === accelerator?.location) return accelerator.copy(result, target);
  if (Array.isArray(target.data)) {
    Object.assign(target.data, result.data);
    return;
  }
  const [to, from] = [bytesOf(target.data), bytesOf(result.data as ArrayBufferView)];
  if (to.buffer !== from.buffer) to.set(from);
}
