// How JavaScript holds the elements of each type.
import type { Tensor } from '../types/index.js';
import { fail } from './errors.js';

export type NumericType = Exclude<Tensor.Type, 'string'>;
export type NumericData = Tensor.DataTypeMap[NumericType];

interface ArrayClass {
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): NumericData;
  from(elements: readonly unknown[], convert: (element: never) => unknown): NumericData;
}

// Where several types share a class, the first is the one that the class stands for.
const CLASSES = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float16: (globalThis as { Float16Array?: unknown }).Float16Array ?? Uint16Array,
  bool: Uint8Array,
  int4: Int8Array,
  uint4: Uint8Array,
} as unknown as Record<NumericType, ArrayClass>;

export function isTensorType(type: unknown): type is Tensor.Type {
  return type === 'string' || Object.hasOwn(CLASSES, type as string);
}

export function isHalfByte(type: string): boolean {
  return type === 'int4' || type === 'uint4';
}

/** The length of the array that holds this many elements. */
export function lengthOf(type: Tensor.Type, size: number): number {
  return isHalfByte(type) ? Math.ceil(size / 2) : size;
}

export function byteLengthOf(type: NumericType, size: number): number {
  return lengthOf(type, size) * CLASSES[type].BYTES_PER_ELEMENT;
}

export function bytesOf(data: ArrayBufferView): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

export function viewAs(type: NumericType, data: ArrayBufferView): NumericData {
  const Class = CLASSES[type];
  return new Class(data.buffer, data.byteOffset, data.byteLength / Class.BYTES_PER_ELEMENT);
}

/** By its tag, since an array from another realm fails `instanceof`. */
function classNameOf(data: unknown): string {
  return Object.prototype.toString.call(data).slice('[object '.length, -1).replace('Clamped', '');
}

export function inferType(data: unknown): Tensor.Type {
  if (Array.isArray(data) && typeof data[0] === 'string') return 'string';
  if (Array.isArray(data) && typeof data[0] === 'boolean') return 'bool';
  const types = Object.keys(CLASSES) as NumericType[];
  return (
    types.find((type) => CLASSES[type].name === classNameOf(data)) ??
    fail(
      'invalid_argument',
      `this ${classNameOf(data)} does not tell a tensor's type: name it first`,
    )
  );
}

/** Shares a typed array's memory, and converts a plain array. */
export function elementsOf(type: Tensor.Type, data: unknown): Tensor.DataType {
  if (type === 'string') {
    return Array.isArray(data)
      ? (data as string[])
      : fail('invalid_argument', 'a string tensor takes an array of strings');
  }
  const Class = CLASSES[type];
  const given = classNameOf(data);
  if (data instanceof Class) return data;
  if (given === Class.name || (type === 'float16' && given === 'Uint16Array')) {
    return viewAs(type, data as ArrayBufferView);
  }
  const holdsBits = isHalfByte(type) || (type === 'float16' && Class.name === 'Uint16Array');
  if (!Array.isArray(data) || holdsBits) {
    fail('invalid_argument', `a ${type} tensor takes a ${Class.name}, and got ${given}`);
  }
  try {
    return Class.from(data, type.endsWith('int64') ? BigInt : Number);
  } catch {
    return fail('invalid_argument', `a ${type} tensor takes whole numbers`);
  }
}

/** The core gives each 4-bit element a byte. */
export function spreadHalfBytes(packed: Uint8Array, size: number): Uint8Array {
  return Uint8Array.from({ length: size }, (_, i) => (packed[i >> 1] >> (4 * (i & 1))) & 15);
}

export function packHalfBytes(spread: Uint8Array): Uint8Array {
  const packed = new Uint8Array(Math.ceil(spread.length / 2));
  spread.forEach((element, i) => (packed[i >> 1] |= (element & 15) << (4 * (i & 1))));
  return packed;
}
