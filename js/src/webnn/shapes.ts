import type { Descriptor } from './api.js';

export type Shape = readonly number[];

export function sizeOf(shape: Shape): number {
  return shape.reduce((size, length) => size * length, 1);
}

export function bytesIn({ dataType, shape }: Descriptor): number {
  return Math.ceil((sizeOf(shape) * Number(/\d+/.exec(dataType))) / 8);
}

export function describe({ dataType, shape }: Descriptor): string {
  return `${dataType}[${shape.join(', ')}]`;
}

export function same(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((each, i) => each === b[i]);
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

export function ascends(numbers: Shape): boolean {
  return numbers.every((each, i) => i === 0 || numbers[i - 1] < each);
}

/** A shape of this rank that is 1 but for one axis. */
export function along(axis: number, length: number, rank: number): number[] {
  return range(rank).map((each) => (each === axis ? length : 1));
}

/** Axis i of the result is axis `permutation[i]` of the elements. */
export function transposed(bytes: Uint8Array, shape: Shape, permutation: Shape): Uint8Array {
  const width = bytes.length / sizeOf(shape);
  const Words = { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[width] ?? BigUint64Array;
  const from = new Words(bytes.buffer as ArrayBuffer);
  const to = new Words(from.length);
  const strides = permutation.map((axis) => sizeOf(shape.slice(axis + 1)));
  let written = 0;
  const copy = (depth: number, start: number): void => {
    const isLast = depth === shape.length - 1;
    for (let i = 0, at = start; i < shape[permutation[depth]]; ++i, at += strides[depth]) {
      if (isLast) to[written++] = from[at];
      else copy(depth + 1, at);
    }
  };
  copy(0, 0);
  return new Uint8Array(to.buffer);
}
