// The ops that only move elements.
import type { MLOperand } from './api.js';
import { decline, either, type Builder } from './builder.js';
import type { Node, Rule } from './nodes.js';
import { Operand, sharedOrder } from './operand.js';
import { along, range, same, sizeOf, type Shape } from './shapes.js';

const [FILL, EDGE, REFLECT] = range(3);
const REPLACE = 0;

export function cropped(builder: Builder, x: Operand, starts: Shape, shape: Shape): Operand {
  if (same(shape, x.shape)) return x;
  const stored = (numbers: Shape): Shape => x.order.map((axis) => numbers[axis]);
  const input = x.full(x.order);
  return Operand.of(
    builder,
    builder.call('slice', { input }, stored(starts), stored(shape)),
    x.order,
  );
}

/** `x` moved by `before` within `shape`. Either may cut it off. */
export function placed(
  builder: Builder,
  x: Operand,
  before: Shape,
  shape: Shape,
  value = 0,
): Operand {
  const starts = before.map((pad) => Math.max(-pad, 0));
  const first = before.map((pad) => Math.max(pad, 0));
  const kept = shape.map((length, axis) =>
    Math.min(x.shape[axis] - starts[axis], length - first[axis]),
  );
  const part = cropped(builder, x, starts, kept);
  if (same(kept, shape)) return part;
  const pads = [
    (axis: number) => first[axis],
    (axis: number) => shape[axis] - first[axis] - kept[axis],
  ].map((pad) => x.order.map(pad));
  return Operand.of(
    builder,
    builder.call('pad', { input: part.full(x.order) }, ...pads, { value }),
    x.order,
  );
}

/** An index that 32 bits cannot hold is out of range, which indices.ts reports. */
function withIndices(
  builder: Builder,
  indices: MLOperand,
  use: (indices: MLOperand) => MLOperand,
): MLOperand {
  return either(
    () => use(indices),
    () => use(builder.cast(indices, 'int32')),
  );
}

export function gathered(
  builder: Builder,
  x: Operand,
  positions: MLOperand,
  axis: number,
): MLOperand {
  return withIndices(builder, positions, (indices) =>
    builder.call('gather', { input: x.full(), indices }, { axis }),
  );
}

const slice: Rule = (builder, { axis, step, shape, operands }, x, start) => {
  if (x.varying[axis] === 1) return x.broadcast(shape);
  const first = operands[1].number;
  const steps = range(shape[axis]).map((i) => i * step);
  if (first === undefined) {
    const positions = builder.call('add', { a: builder.integers(steps), b: start.full() });
    return Operand.of(builder, gathered(builder, x, positions, axis));
  }
  if (step === 1)
    return cropped(
      builder,
      x,
      shape.map((_, each) => (each === axis ? first : 0)),
      shape,
    );
  return Operand.of(
    builder,
    gathered(builder, x, builder.integers(steps.map((i) => i + first)), axis),
  );
};

const concat: Rule = (builder, node, ...parts) => {
  const order = sharedOrder(builder, parts, node);
  const inputs = parts.map((part) => part.full(order));
  return Operand.of(builder, builder.call('concat', { inputs }, order.indexOf(node.axis)), order);
};

/** Where a place outside an axis reads from. */
function sourceOf(place: number, length: number, mode: number): number {
  if (mode === EDGE) return Math.min(Math.max(place, 0), length - 1);
  const period = mode === REFLECT ? Math.max(2 * length - 2, 1) : length;
  const phase = ((place % period) + period) % period;
  return phase < length ? phase : period - phase;
}

function padAxis(builder: Builder, node: Node, x: Operand, axis: number): Operand {
  const { kind, before, after, operands } = node;
  if (kind !== FILL) {
    const positions = range(node.shape[axis]).map((i) =>
      sourceOf(i - before[axis], x.shape[axis], kind),
    );
    return Operand.of(builder, gathered(builder, x, builder.integers(positions), axis));
  }
  const fill = operands[1].value.reshaped(x.shape.map(() => 1));
  const margin = (length: number): Operand[] =>
    length > 0 ? [fill.broadcast(x.shape.with(axis, length))] : [];
  return concat(builder, { ...node, axis }, ...margin(before[axis]), x, ...margin(after[axis]));
}

const pad: Rule = (builder, node, x) => {
  const { kind, before, shape, operands } = node;
  const fill = operands[1]?.number;
  // A number does not hold every 64-bit integer.
  const isExact = fill !== undefined && (node.type.includes('float') || Number.isSafeInteger(fill));
  if (kind === FILL && isExact) return placed(builder, x, before, shape, fill);
  const axes = range(shape.length).filter((axis) => shape[axis] > x.shape[axis]);
  return axes.reduce((padded, axis) => padAxis(builder, node, padded, axis), x);
};

const scatter: Rule = (builder, { kind }, x, rows, updates) => {
  if (kind !== REPLACE) decline('WebNN scatters only by replacing');
  const positions = rows.reshaped([sizeOf(rows.shape), 1]).full();
  const scatterAt = (indices: MLOperand): MLOperand =>
    builder.call('scatterND', { input: x.full(), indices, updates: updates.full() });
  return Operand.of(builder, withIndices(builder, positions, scatterAt));
};

const resize: Rule = (builder, { axis, shape, dataType }, x, positions, weights) => {
  const [length, taps] = positions.shape;
  const sum = range(taps)
    .map((tap) => {
      const column = (table: Operand): Operand => cropped(builder, table, [0, tap], [length, 1]);
      const weight = column(weights)
        .reshaped(along(axis, length, shape.length))
        .full();
      const a = gathered(builder, x, column(positions).reshaped([length]).full(), axis);
      return builder.call('mul', { a, b: builder.cast(weight, dataType) });
    })
    .reduce((a, b) => builder.call('add', { a, b }));
  return Operand.of(builder, sum);
};

export const MOVEMENT: Record<string, Rule> = {
  Reshape: (_, { shape }, x) => x.reshaped(shape),
  Permute: (_, { axes }, x) => x.permuted(axes),
  Broadcast: (_, { shape }, x) => x.broadcast(shape),
  Slice: slice,
  Concat: concat,
  Pad: pad,
  Gather: (builder, { axis }, x, indices) =>
    Operand.of(builder, gathered(builder, x, indices.full(), axis)),
  Scatter: scatter,
  Resize: resize,
  Iota: (builder, { shape }) => Operand.of(builder, builder.integers(range(shape[0]))),
};
