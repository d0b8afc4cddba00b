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

function packElements({ type, dims, data }: Tensor): PackedTensor {
  // Clients write to `dims`, and a transfer empties `data`.
  checkLength(type, dims, data.length);
  if (Array.isArray(data)) return { type, dims, data: data.map(String) };
  const bytes = bytesOf(data);
  return { type, dims, data: isHalfByte(type) ? spreadHalfBytes(bytes, sizeOf(dims)) : bytes };
}

function unpackElements({ type, dims, data }: PackedTensor): Tensor {
  if (!isTensorType(type)) fail('unsupported', `JavaScript has no ${type} tensors`);
  if (type === 'string') return new Tensor(type, data, dims);
  const bytes = data as Uint8Array;
  return new Tensor(type, viewAs(type, isHalfByte(type) ? packHalfBytes(bytes) : bytes), dims);
}

/** Shares the tensor's memory where it can. */
export function pack(tensor: Tensor): PackedTensor {
  const packed = packElements(tensor);
  if (tensor.keys) packed.keys = packElements(tensor.keys);
  return packed;
}

export function unpack(packed: PackedTensor): Tensor {
  const tensor = unpackElements(packed);
  if (packed.keys) tensor.keys = unpackElements(packed.keys);
  return tensor;
}
