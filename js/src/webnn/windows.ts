// Convolutions and pools. Core ops have their channels last, and WebNN gets the layout it prefers.
import type { MLOperand } from './api.js';
import { decline, type Builder } from './builder.js';
import { cropped, placed } from './movement.js';
import type { Node, Rule } from './nodes.js';
import { Operand } from './operand.js';
import { range, sizeOf, type Shape } from './shapes.js';

const [MAX, MEAN] = range(2);

export function imageOrder(builder: Builder): Shape {
  return builder.limits.preferredInputLayout === 'nchw' ? [0, 3, 1, 2] : [0, 1, 2, 3];
}

/** A window over two axes. One over a single axis gets a height of 1. */
class Plane {
  readonly x: Operand;
  readonly shape: Shape;
  readonly size: Shape;
  readonly strides: Shape;
  readonly dilations: Shape;
  readonly before: Shape;
  readonly span: Shape;

  constructor({ window, shape, operands }: Node) {
    if (window.size.length > 2) decline('WebNN has no windows of more than two axes');
    const image = ([batch, ...rest]: Shape): Shape => [
      batch,
      ...twoOf(rest.slice(0, -1), 1),
      ...rest.slice(-1),
    ];
    this.x = operands[0].value.reshaped(image(operands[0].shape));
    this.shape = image(shape);
    [this.size, this.strides, this.dilations] = [window.size, window.stride, window.dilation].map(
      (each) => twoOf(each, 1),
    );
    this.before = twoOf(window.pad, 0);
    this.span = this.size.map((taps, i) => (taps - 1) * this.dilations[i] + 1);
  }

  /** How far the windows reach, padding included. */
  get reach(): Shape {
    return this.span.map((span, i) => (this.shape[1 + i] - 1) * this.strides[i] + span);
  }

  get after(): Shape {
    return this.reach.map((reach, i) => reach - this.before[i] - this.x.shape[1 + i]);
  }

  /** The input without what no window reaches, and the padding that is left to add. */
  trimmed(builder: Builder): { x: Operand; padding: Shape } {
    const { x, before, after, strides } = this;
    const starts = before.map((pad) => Math.max(-pad, 0));
    const lengths = starts.map(
      (start, i) => x.shape[1 + i] - start + (after[i] > -strides[i] ? 0 : after[i]),
    );
    return {
      x: cropped(builder, x, [0, ...starts, 0], [x.shape[0], ...lengths, x.shape[3]]),
      padding: [before[0], after[0], before[1], after[1]].map((pad) => Math.max(pad, 0)),
    };
  }
}

function twoOf(numbers: Shape, neutral: number): Shape {
  return [neutral, neutral, ...numbers].slice(-2);
}

export function conv(builder: Builder, node: Node, bias?: MLOperand): Operand {
  const { groups, operands } = node;
  if (operands.length > 2) decline('WebNN convolves no integers with zero points');
  const plane = new Plane(node);
  const { x, padding } = plane.trimmed(builder);
  const { strides, dilations } = plane;
  const order = imageOrder(builder);
  // A back end that has to convert the filter may do so in every run.
  const inputLayout = builder.limits.preferredInputLayout;
  const isDepthwise = groups > 1 && groups === x.shape[3];
  const filterLayout = inputLayout === 'nchw' ? 'oihw' : isDepthwise ? 'ihwo' : 'ohwi';
  const filter = operands[1].value
    .reshaped([...plane.size, ...operands[1].shape.slice(-2)])
    .full(Array.from(filterLayout, (axis) => 'hwio'.indexOf(axis)));
  const options = { padding, strides, dilations, groups, bias, inputLayout, filterLayout };
  const y = builder.call('conv2d', { input: x.full(order), filter }, options);
  return Operand.of(builder, y, order).reshaped(node.shape);
}

export function convTranspose(builder: Builder, node: Node, bias?: MLOperand): Operand {
  const { groups, operands } = node;
  const { x, shape, size, strides, dilations, before, span } = new Plane(node);
  const [inputs, outputs] = [x.shape[3] / groups, shape[3] / groups];
  const filter = operands[1].value
    .reshaped([sizeOf(size), inputs, groups, outputs])
    .permuted([3, 0, 2, 1])
    .reshaped([outputs, ...size, x.shape[3]])
    .full();
  const grows = (i: number): boolean =>
    before[i] < 0 || before[i] + shape[1 + i] > (x.shape[1 + i] - 1) * strides[i] + span[i];
  if (bias && [0, 1].some(grows)) decline('the bias would miss the margin');
  const order = imageOrder(builder);
  const layouts = { inputLayout: builder.limits.preferredInputLayout, filterLayout: 'ohwi' };
  const y = builder.call(
    'convTranspose2d',
    { input: x.full(order), filter },
    { strides, dilations, groups, bias, ...layouts },
  );
  return placed(
    builder,
    Operand.of(builder, y, order),
    [0, -before[0], -before[1], 0],
    shape,
  ).reshaped(node.shape);
}

/** For each result, what turns the mean of a whole window into the op's mean or sum. */
function meanFactors(node: Node, { x, shape, size, strides, dilations, before }: Plane): number[] {
  const [first, last] = [twoOf(node.before, 0), twoOf(node.after, 0)];
  const [rows, columns] = [0, 1].map((i) =>
    range(shape[1 + i]).map((place) => {
      const taps = range(size[i]).map((tap) => place * strides[i] + tap * dilations[i] - before[i]);
      const counted = taps.filter((at) => at >= -first[i] && at < x.shape[1 + i] + last[i]);
      return size[i] / (node.kind === MEAN ? counted.length : 1);
    }),
  );
  return rows.flatMap((row) => columns.map((column) => row * column));
}

// Back ends disagree on what a pool's padding holds, so it is written out.
const pool: Rule = (builder, node) => {
  const plane = new Plane(node);
  const { x, shape, size, strides, dilations, before, reach } = plane;
  const lengths = reach.map((length, i) =>
    plane.after[i] > -strides[i] ? Math.max(length, before[i] + x.shape[1 + i]) : length,
  );
  const padded = placed(
    builder,
    x,
    [0, ...before, 0],
    [shape[0], ...lengths, shape[3]],
    node.kind === MAX ? -Infinity : 0,
  );
  const order = imageOrder(builder);
  const options = {
    windowDimensions: size,
    strides,
    dilations,
    layout: builder.limits.preferredInputLayout,
  };
  let y = builder.call(
    node.kind === MAX ? 'maxPool2d' : 'averagePool2d',
    { input: padded.full(order) },
    options,
  );
  const factors = node.kind === MAX ? [] : meanFactors(node, plane);
  if (factors.some((factor) => factor !== 1)) {
    const stored = order.map((axis) => (axis === 1 || axis === 2 ? shape[axis] : 1));
    y = builder.call('mul', { a: y, b: builder.reals(y.dataType, factors, stored) });
  }
  return Operand.of(builder, y, order).reshaped(node.shape);
};

export const WINDOWS: Record<string, Rule> = {
  Conv: (builder, node) => conv(builder, node),
  ConvTranspose: (builder, node) => convTranspose(builder, node),
  Pool: pool,
};
