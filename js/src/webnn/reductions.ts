import type { MLOperand } from './api.js';
import { decline, either, EXACT_IN_FLOAT32, type Builder } from './builder.js';
import type { Node, Rule } from './nodes.js';
import { Operand, sharedOrder } from './operand.js';
import { along, range } from './shapes.js';

const REDUCTIONS = ['reduceSum', 'reduceMean', 'reduceProduct', 'reduceMin', 'reduceMax'];
const SUM = 1;

const reduce: Rule = (builder, node, x) => {
  const order = sharedOrder(builder, [x], node);
  const options = { axes: node.axes.map((axis) => order.indexOf(axis)), keepDimensions: true };
  return Operand.of(
    builder,
    builder.call(REDUCTIONS[node.kind], { input: x.full(order) }, options),
    order,
  );
};

/**
 * WebNN leaves open which of equal elements it picks, and what it makes of NaN. These scores differ
 * all along the axis, and the highest is that of the first or last NaN, or else extreme.
 */
function scoresOf(builder: Builder, { axis, flag: largest, reverse }: Node, x: Operand): MLOperand {
  const [a, length] = [x.full(), x.shape[axis]];
  const dataType = 3 * length <= EXACT_IN_FLOAT32 ? 'float32' : 'int32';
  const order = range(length).map((i) => (reverse ? i : length - 1 - i));
  const ranks = builder.cast(
    builder.integers(order, along(axis, length, a.shape.length)),
    dataType,
  );
  const raise = (condition: MLOperand, by: number, falseValue: MLOperand): MLOperand => {
    const trueValue = builder.call('add', { a: ranks, b: builder.scalar(dataType, by) });
    return builder.call('where', { condition, trueValue, falseValue });
  };
  const options = { axes: [axis], keepDimensions: true };
  const b = builder.call(largest ? 'reduceMax' : 'reduceMin', { input: a }, options);
  const scores = raise(builder.call('equal', { a, b }), length, ranks);
  return x.dataType.includes('float')
    ? raise(builder.call('isNaN', { a }), 2 * length, scores)
    : scores;
}

const argReduce: Rule = (builder, node, x) => {
  const { axis, dataType } = node;
  const input = scoresOf(builder, node, x);
  const find = (outputDataType: string): MLOperand =>
    builder.call('argMax', { input }, axis, { keepDimensions: true, outputDataType });
  return Operand.of(
    builder,
    either(
      () => find(dataType),
      () => builder.cast(find('int32'), dataType),
    ),
  );
};

const cumulative: Rule = (builder, { axis, kind }, x) =>
  kind === SUM
    ? Operand.of(builder, builder.call('cumulativeSum', { input: x.full() }, axis))
    : decline('WebNN has no cumulative product');

const softmax: Rule = (builder, { axis, flag: isLog }, x) =>
  isLog
    ? decline('WebNN has no logarithm of a softmax')
    : Operand.of(builder, builder.call('softmax', { input: x.full() }, axis));

/** The scale and the bias have the lengths of the axes. */
export function layerNorm(
  builder: Builder,
  node: Node,
  affine: { scale?: MLOperand; bias?: MLOperand } = {},
): Operand {
  const { axes, epsilon, flag: centers, operands } = node;
  if (!centers) decline('WebNN has no norm without a mean');
  const input = operands[0].value.full();
  return Operand.of(
    builder,
    builder.call('layerNormalization', { input }, { axes, epsilon, ...affine }),
  );
}

export const REDUCING: Record<string, Rule> = {
  Reduce: reduce,
  ArgReduce: argReduce,
  Cumulative: cumulative,
  Softmax: softmax,
  Norm: (builder, node) => layerNorm(builder, node),
};
