import type { MLOperand } from './api.js';
import { decline, either, type Builder } from './builder.js';
import type { Node, Rule } from './nodes.js';
import { Operand, sharedOrder } from './operand.js';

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

const argReduce: Rule = (builder, { axis, flag: largest, reverse, dataType }, x) => {
  const input = reverse ? builder.call('reverse', { input: x.full() }, { axes: [axis] }) : x.full();
  const find = (outputDataType: string): MLOperand => {
    const b = builder.call(largest ? 'argMax' : 'argMin', { input }, axis, {
      keepDimensions: true,
      outputDataType,
    });
    return reverse
      ? builder.call('sub', { a: builder.scalar(outputDataType, x.shape[axis] - 1), b })
      : b;
  };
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
