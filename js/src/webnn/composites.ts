// Finds WebNN's composites where the core has several ops. Each looks back from the last of those,
// whose own values nothing then reads. If WebNN declines a composite, its parts serve.
import type { MLOperand } from './api.js';
import type { Builder } from './builder.js';
import type { Node } from './nodes.js';
import { Operand } from './operand.js';
import { alike, pointwise } from './pointwise.js';
import { gemm } from './products.js';
import { layerNorm } from './reductions.js';
import { resample } from './resample.js';
import { range, same, type Shape } from './shapes.js';
import { conv, convTranspose, imageOrder } from './windows.js';

type Composite = (builder: Builder, node: Node) => Operand | undefined;

/** If nothing else needs the node's value. */
function inner(node: Node | undefined): Node | undefined {
  return node?.shared ? undefined : node;
}

/** Both orders of the operands, if the node is this op. */
function pairsOf(node: Node | undefined, op: string): [Node, Node][] {
  const [a, b] = node?.op === op ? node.operands : [];
  return a
    ? [
        [a, b],
        [b, a],
      ]
    : [];
}

function withNumber(node: Node | undefined, op: string): { x?: Node; number?: number } {
  const [x, other] = pairsOf(node, op).find(([, b]) => b.number !== undefined) ?? [];
  return { x, number: other?.number };
}

/** Its values along these axes, if it varies along no other. */
function over({ value }: Node, axes: Shape): MLOperand | undefined {
  const shape = value.shape.map((length, axis) => (axes.includes(axis) ? length : 1));
  if (value.varying.some((length, axis) => length > shape[axis])) return undefined;
  return value
    .broadcast(shape)
    .reshaped(axes.map((axis) => shape[axis]))
    .full();
}

function activation(
  builder: Builder,
  node: Node,
  x: Node,
  operator: string,
  options = {},
): Operand {
  return pointwise(builder, node, [x.value], (input) => builder.call(operator, { input }, options));
}

function clampOf(node: Node | undefined): { x?: Node; low?: number; high?: number } {
  const { x: floored, number: high } = withNumber(node, 'Min');
  const { x, number: low } = withNumber(inner(floored), 'Max');
  return { x, low, high };
}

/** clamp(alpha * x + beta, 0, top) */
function rampOf(node: Node | undefined, top: number): { x?: Node; alpha?: number; beta?: number } {
  const { x: line, low, high } = clampOf(node);
  const { x: sloped, number: beta } = withNumber(
    low === 0 && high === top ? inner(line) : undefined,
    'Add',
  );
  const { x = sloped, number: alpha = 1 } = withNumber(inner(sloped), 'Mul');
  return { x, alpha, beta };
}

const relu: Composite = (builder, node) => {
  const { x, number } = withNumber(node, 'Max');
  return x && number === 0 ? activation(builder, node, x, 'relu') : undefined;
};

const clamp: Composite = (builder, node) => {
  const { x, low: minValue, high: maxValue } = clampOf(node);
  return x && node.type.includes('float')
    ? activation(builder, node, x, 'clamp', { minValue, maxValue })
    : undefined;
};

const hardSigmoid: Composite = (builder, node) => {
  const { x, ...line } = rampOf(node, 1);
  return x && activation(builder, node, x, 'hardSigmoid', line);
};

/** x * clamp(x / 6 + 1 / 2, 0, 1), or x * clamp(x + 3, 0, 6) / 6 */
const hardSwish: Composite = (builder, node) => {
  const divides = node.op === 'Div' && node.operands[1].number === 6;
  const top = divides ? 6 : 1;
  const [x] =
    pairsOf(divides ? inner(node.operands[0]) : node, 'Mul').find(([a, b]) => {
      const { x, alpha = 0, beta } = rampOf(inner(b), top);
      return x === a && beta === top / 2 && Math.abs(6 * alpha - top) < 1e-6;
    }) ?? [];
  return x && activation(builder, node, x, 'hardSwish');
};

const leakyRelu: Composite = (builder, node) => {
  const [test, scaled, x] = node.operands;
  const isNegative = test.op === 'Less' && test.operands[0] === x && test.operands[1].number === 0;
  const [, slope] = pairsOf(inner(scaled), 'Mul').find(([a]) => a === x) ?? [];
  if (!isNegative || !slope) return undefined;
  if (slope.number !== undefined)
    return activation(builder, node, x, 'leakyRelu', { alpha: slope.number });
  return pointwise(builder, node, [x.value, slope.value], (input, by) =>
    builder.call('prelu', { input, slope: by }),
  );
};

const biased: Composite = (builder, node) => {
  for (const [product, added] of pairsOf(node, 'Add')) {
    const byMatrix = product.op === 'MatMul' && product.operands[1].shape.length === 2;
    const compute = byMatrix ? gemm : { Conv: conv, ConvTranspose: convTranspose }[product.op];
    const bias = compute && inner(product) && over(added, [node.shape.length - 1]);
    if (bias) return compute(builder, product, bias);
  }
  return undefined;
};

function affineNorm(
  builder: Builder,
  norm: Node,
  scaling: Node,
  added?: Node,
): Operand | undefined {
  const affineOver = (axes: Shape): { scale?: MLOperand; bias?: MLOperand } | undefined => {
    const [scale, bias] = [over(scaling, axes), added && over(added, axes)];
    return scale && (bias || !added) ? { scale, bias } : undefined;
  };
  const byLayer = affineOver(norm.axes);
  if (byLayer) return layerNorm(builder, norm, byLayer);
  const [batch, channel, ...others] = range(norm.shape.length).filter(
    (axis) => !norm.axes.includes(axis),
  );
  const byChannel =
    norm.flag && norm.axes.length === 2 && channel && others.length === 0 && affineOver([channel]);
  if (!byChannel) return undefined;
  const order = imageOrder(builder).map((axis) => [batch, ...norm.axes, channel][axis]);
  const options = {
    ...byChannel,
    epsilon: norm.epsilon,
    layout: builder.limits.preferredInputLayout,
  };
  return Operand.of(
    builder,
    builder.call('instanceNormalization', { input: norm.operands[0].value.full(order) }, options),
    order,
  );
}

const scaledNorm: Composite = (builder, node) => {
  for (const [scaled, added] of node.op === 'Add' ? pairsOf(node, 'Add') : [[node]]) {
    const [norm, scale] =
      pairsOf(added ? inner(scaled) : scaled, 'Mul').find(([a]) => inner(a)?.op === 'Norm') ?? [];
    if (norm && scale) return affineNorm(builder, norm, scale, added);
  }
  return undefined;
};

/** cast(clamp(round(x / scale) + zero)), where the clamp is to the whole range of 8 bits */
const quantize: Composite = (builder, { operands, dataType, type, shape }) => {
  const { x: shifted, low = NaN, high = NaN } = clampOf(inner(operands[0]));
  if (!shifted || !same([low, high], { uint8: [0, 255], int8: [-128, 127] }[type] ?? []))
    return undefined;
  const [rounded, zero] = shifted.op === 'Add' ? shifted.operands : [shifted];
  const offset = zero ? zero.number : 0;
  if (rounded.op !== 'Round' || rounded.operands[0].op !== 'Div') return undefined;
  if (offset === undefined || offset !== Math.min(Math.max(Math.round(offset), low), high))
    return undefined;
  const [x, scale] = rounded.operands[0].operands;
  const zeroPoint = Operand.constant(builder, { dataType, shape: shape.map(() => 1) }, () =>
    Uint8Array.of(offset),
  );
  return Operand.of(
    builder,
    builder.call('quantizeLinear', { input: x.value.full(), ...alike(scale.value, zeroPoint) }),
  );
};

/** By the last op. */
export const COMPOSITES: Record<string, Composite[] | undefined> = {
  Add: [biased, scaledNorm],
  Mul: [hardSwish, scaledNorm],
  Div: [hardSwish],
  Max: [relu],
  Min: [hardSigmoid, clamp],
  Select: [leakyRelu],
  Cast: [quantize],
  Gather: [resample],
  Resize: [resample],
};
