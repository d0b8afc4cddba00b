import type { MLOperand } from './api.js';
import { decline, either, type Builder } from './builder.js';
import { cropped } from './movement.js';
import type { Node, Rule } from './nodes.js';
import { Operand } from './operand.js';
import { sizeOf, type Shape } from './shapes.js';

function asRows(x: Operand): MLOperand {
  return x.reshaped([sizeOf(x.shape.slice(0, -1)), ...x.shape.slice(-1)]).full();
}

/** For a MatMul by a matrix. */
export function gemm(builder: Builder, { operands: [a, b], shape }: Node, c?: MLOperand): Operand {
  const product = builder.call('gemm', { a: asRows(a.value), b: b.value.full() }, { c });
  return Operand.of(builder, product).reshaped(shape);
}

const matmul: Rule = (builder, node, a, b) => {
  const batched = (): Operand => {
    // It broadcasts the leading axes itself.
    const lean = (x: Operand): MLOperand =>
      x.broadcast([...x.varying.slice(0, -2), ...x.shape.slice(-2)]).full();
    return Operand.of(
      builder,
      builder.call('matmul', { a: lean(a), b: lean(b) }),
      undefined,
      node.shape,
    );
  };
  return b.shape.length === 2 ? either(() => gemm(builder, node), batched) : batched();
};

/** The codes and the zero points of block weights, as WebNN's signed or unsigned integers. */
function integersOf(
  builder: Builder,
  { bits, operands }: Node,
  signed: boolean,
): { input: MLOperand; zeroPoint: MLOperand } {
  const [, codes, scales, zeros] = operands;
  const dataType = `${signed ? '' : 'u'}int${bits}`;
  // Turning over each field's top bit lowers it by half its range.
  const middle = bits === 4 ? 0x88 : 0x80;
  const stored = (shape: Shape, bytes: () => Uint8Array): MLOperand =>
    builder.constant({ dataType, shape }, () =>
      signed ? bytes().map((byte) => byte ^ middle) : bytes(),
    );
  const bytesOf = ({ bytes, type }: Node): (() => Uint8Array) =>
    bytes && type === 'uint8'
      ? bytes
      : decline('WebNN needs constant, whole codes and zero points');

  const length = Math.ceil((sizeOf(scales.shape) * bits) / 8);
  const given = zeros && bytesOf(zeros);
  const zeroBytes = (): Uint8Array => {
    if (!given) return new Uint8Array(length).fill(middle);
    const each = given();
    return bits === 8
      ? each
      : new Uint8Array(length).map((_, i) => each[2 * i] | (each[2 * i + 1] << 4));
  };
  const [columns, blocks, blockBytes] = codes.shape;
  return {
    input: stored([columns, (blocks * blockBytes * 8) / bits], bytesOf(codes)),
    zeroPoint: stored(scales.shape, zeroBytes),
  };
}

const blockMatMul: Rule = (builder, node, x, _, scales) => {
  const dequantized = (signed: boolean): MLOperand => {
    const { input, zeroPoint } = integersOf(builder, node, signed);
    return builder.call('dequantizeLinear', { input, scale: scales.full(), zeroPoint });
  };
  const weights = Operand.of(
    builder,
    either(
      () => dequantized(false),
      () => dequantized(true),
    ),
  );
  const b = cropped(builder, weights, [0, 0], [weights.shape[0], ...x.shape.slice(-1)]).full();
  const a = builder.cast(asRows(x), b.dataType);
  return Operand.of(builder, builder.call('gemm', { a, b }, { bTranspose: true })).reshaped(
    node.shape,
  );
};

export const PRODUCTS: Record<string, Rule> = { MatMul: matmul, BlockMatMul: blockMatMul };
