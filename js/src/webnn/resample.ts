// The core resizes one axis at a time, by tables. Two such steps are one resample2d, if the tables
// are those that it would use.
import type { Builder } from './builder.js';
import type { Node } from './nodes.js';
import { Operand } from './operand.js';
import { range } from './shapes.js';
import { imageOrder } from './windows.js';

/** Only for whole factors, where no rounding rule can matter. */
function isNearest({ axis, operands: [x, { bytes, type, shape }] }: Node): boolean {
  const factor = shape[0] / x.shape[axis];
  if (!bytes || type !== 'int32' || shape.length !== 1 || !Number.isInteger(factor)) return false;
  return new Int32Array(bytes().buffer).every((position, i) => position === Math.floor(i / factor));
}

/** Between the centres of the pixels. */
function isLinear({ axis, operands: [x, positions, weights] }: Node): boolean {
  const [length, taps] = positions.shape;
  if (!positions.bytes || !weights.bytes || taps !== 2) return false;
  const [at, share] = [
    new Int32Array(positions.bytes().buffer),
    new Float32Array(weights.bytes().buffer),
  ];
  return range(length).every((i) => {
    const source = Math.min(
      Math.max(((i + 0.5) * x.shape[axis]) / length - 0.5, 0),
      x.shape[axis] - 1,
    );
    const [first, second] = [2 * i, 2 * i + 1];
    const drawn = at[first] + share[second] * (at[second] - at[first]);
    return (
      at[second] - at[first] <= 1 &&
      Math.abs(share[first] + share[second] - 1) < 1e-6 &&
      Math.abs(drawn - source) < 1e-6
    );
  });
}

export function resample(builder: Builder, across: Node): Operand | undefined {
  const [down] = across.operands;
  const isPair = down.op === across.op && !down.shared && down.axis + 1 === across.axis;
  const fits = across.op === 'Gather' ? isNearest : isLinear;
  if (!isPair || across.shape.length !== 4 || down.axis === 0 || ![down, across].every(fits))
    return undefined;
  const axes = [0, down.axis, across.axis, down.axis === 1 ? 3 : 1];
  const order = imageOrder(builder).map((axis) => axes[axis]);
  const options = {
    mode: across.op === 'Gather' ? 'nearest-neighbor' : 'linear',
    axes: [down, across].map(({ axis }) => order.indexOf(axis)),
    sizes: [down, across].map(({ axis }) => across.shape[axis]),
  };
  return Operand.of(
    builder,
    builder.call('resample2d', { input: down.operands[0].value.full(order) }, options),
    order,
  );
}
