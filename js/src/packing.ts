// Tensors on the CPU, in the form in which the core and workers take and give them.
import {
  bytesOf,
  isHalfByte,
  isTensorType,
  packHalfBytes,
  spreadHalfBytes,
  viewAs,
} from './element-types.js';
import { fail } from './errors.js';
import type { PackedTensor } from './protocol.js';
import { checkLength, sizeOf, Tensor } from './tensor.js';

/** Shares the tensor's memory where it can. */
export function pack({ type, dims, data }: Tensor): PackedTensor {
  // Clients write to `dims`, and a transfer empties `data`.
  checkLength(type, dims, data.length);
  if (Array.isArray(data)) return { type, dims, data: data.map(String) };
  const bytes = bytesOf(data);
  return { type, dims, data: isHalfByte(type) ? spreadHalfBytes(bytes, sizeOf(dims)) : bytes };
}

export function unpack({ type, dims, data }: PackedTensor): Tensor {
  if (!isTensorType(type)) fail('unsupported', `JavaScript has no ${type} tensors`);
  if (type === 'string') return new Tensor(type, data, dims);
  const bytes = data as Uint8Array;
  return new Tensor(type, viewAs(type, isHalfByte(type) ? packHalfBytes(bytes) : bytes), dims);
}
