// The opcodes of a Map.
import type { MLOperand } from './api.js';
import { decline, either, type Builder } from './builder.js';
import type { Node, Rule } from './nodes.js';
import { Operand, sharedOrder } from './operand.js';
import { range, same } from './shapes.js';

export function pointwise(
  builder: Builder,
  node: Node,
  operands: Operand[],
  compute: (...operands: MLOperand[]) => MLOperand,
): Operand {
  const order = sharedOrder(builder, operands, node);
  return Operand.of(builder, compute(...operands.map((x) => x.compact(order))), order, node.shape);
}

function rule(
  compute: (builder: Builder, node: Node, ...operands: MLOperand[]) => MLOperand,
): Rule {
  return (builder, node, ...operands) =>
    pointwise(builder, node, operands, (...made) => compute(builder, node, ...made));
}

const unary = (operator: string, name = 'input'): Rule =>
  rule((builder, _, x) => builder.call(operator, { [name]: x }));

/** For functions that keep NaN and infinity, of which Chromium makes numbers. */
const belowInfinity = (operator: string): Rule =>
  rule((builder, { dataType }, input) =>
    builder.call('where', {
      condition: builder.call('lesser', { a: input, b: builder.scalar(dataType, Infinity) }),
      trueValue: builder.call(operator, { input }),
      falseValue: input,
    }),
  );

const binary = (operator: string): Rule =>
  rule((builder, _, a, b) => builder.call(operator, { a, b }));

/** WebNN lets a number win over NaN. */
const extreme = (operator: string): Rule =>
  rule((builder, { type }, a, b) =>
    (type.includes('float') ? [a, b] : []).reduce(
      (falseValue, trueValue) =>
        builder.call('where', {
          condition: builder.call('isNaN', { a: trueValue }),
          trueValue,
          falseValue,
        }),
      builder.call(operator, { a, b }),
    ),
  );

const logical = (operator: string): Rule =>
  rule((builder, { type }, a, b) =>
    type === 'bool'
      ? builder.call(operator, b ? { a, b } : { a })
      : decline('WebNN has no bitwise operators'),
  );

const cast = rule((builder, { type, dataType }, a) =>
  type === 'bool'
    ? builder.call('notEqual', { a, b: builder.scalar(a.dataType, 0) })
    : builder.cast(a, dataType),
);

/**
 * WebNN leaves two integer divisions open. Chromium gives zeros for the whole graph after one by 0,
 * and crashes on the lowest integer by -1. So `b` has 1 in their place, which `condition` marks.
 */
function safeDivisor(
  builder: Builder,
  { dataType, operands: [, { number = 0 }] }: Node,
  divisor: MLOperand,
): { b: MLOperand; condition?: MLOperand } {
  const risky = dataType.startsWith('u') ? [0] : [0, -1];
  if (!risky.includes(number)) return { b: divisor };
  const condition = risky
    .map((each) => builder.call('equal', { a: divisor, b: builder.scalar(dataType, each) }))
    .reduce((a, b) => builder.call('logicalOr', { a, b }));
  const trueValue = builder.scalar(dataType, 1);
  return { b: builder.call('where', { condition, trueValue, falseValue: divisor }), condition };
}

const quotient = rule((builder, node, a, divisor) => {
  if (node.type.includes('float')) return builder.call('div', { a, b: divisor });
  const { b, condition } = safeDivisor(builder, node, divisor);
  const falseValue = builder.call('div', { a, b });
  if (!condition) return falseValue;
  const trueValue = builder.call('mul', { a, b: divisor });
  return builder.call('where', { condition, trueValue, falseValue });
});

const remainder = rule((builder, node, a, divisor) => {
  if (node.type.includes('float')) decline('WebNN has no exact remainder of floats');
  const { b } = safeDivisor(builder, node, divisor);
  const whole = builder.call('mul', { a: builder.call('div', { a, b }), b });
  return builder.call('sub', { a, b: whole });
});

/** WebNN wants a scale and a zero point of one shape. */
export function alike(scale: Operand, zero: Operand): { scale: MLOperand; zeroPoint: MLOperand } {
  const shape = range(scale.shape.length).map((axis) =>
    Math.max(scale.varying[axis], zero.varying[axis]),
  );
  const fit = (x: Operand): MLOperand =>
    same(x.varying, shape) ? x.compact() : x.broadcast(shape).full();
  return { scale: fit(scale), zeroPoint: fit(zero) };
}

const dequantize: Rule = (builder, node, values, scale, zero) =>
  either(
    () =>
      Operand.of(
        builder,
        builder.call('dequantizeLinear', { input: values.full(), ...alike(scale, zero) }),
      ),
    () =>
      pointwise(builder, node, [values, scale, zero], (x, factor, offset) => {
        const [a, b] = [x, offset].map((each) => builder.cast(each, node.dataType));
        return builder.call('mul', { a: builder.call('sub', { a, b }), b: factor });
      }),
  );

export const POINTWISE: Record<string, Rule> = {
  Abs: unary('abs'),
  Neg: unary('neg'),
  Sign: unary('sign'),
  Floor: unary('floor'),
  Ceil: unary('ceil'),
  Round: unary('roundEven'),
  Sqrt: unary('sqrt'),
  Exp: belowInfinity('exp'),
  Log: belowInfinity('log'),
  Sin: unary('sin'),
  Cos: unary('cos'),
  Tan: unary('tan'),
  Tanh: unary('tanh'),
  Erf: unary('erf'),
  Sigmoid: unary('sigmoid'),
  Gelu: unary('gelu'),
  IsNan: unary('isNaN', 'a'),
  IsInf: unary('isInfinite', 'a'),
  Add: binary('add'),
  Sub: binary('sub'),
  Mul: binary('mul'),
  Div: quotient,
  Pow: binary('pow'),
  Min: extreme('min'),
  Max: extreme('max'),
  Equal: binary('equal'),
  Less: binary('lesser'),
  LessEqual: binary('lesserOrEqual'),
  Not: logical('logicalNot'),
  And: logical('logicalAnd'),
  Or: logical('logicalOr'),
  Xor: logical('logicalXor'),
  Cast: cast,
  Rem: remainder,
  Select: rule((builder, _, condition, trueValue, falseValue) =>
    builder.call('where', { condition, trueValue, falseValue }),
  ),
  Dequantize: dequantize,
};
