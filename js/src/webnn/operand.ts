// A value whose views are put off until something needs them. Broadcasts then vanish into the
// operators that broadcast by themselves, and the transposes around convolutions cancel.
import type { Descriptor, MLOperand } from './api.js';
import { allows, type Builder } from './builder.js';
import { ascends, range, same, sizeOf, transposed, type Shape } from './shapes.js';

type Maker = (numbers: Shape) => MLOperand;

interface Elements {
  /** Gives them in any shape. */
  as: Maker;
  /** Of a constant. */
  bytes?: () => Uint8Array;
}

function remembered(make: Maker): Maker {
  const made = new Map<string, MLOperand>();
  return (numbers) => {
    const operand = made.get(String(numbers)) ?? make(numbers);
    made.set(String(numbers), operand);
    return operand;
  };
}

const longAxes = (shape: Shape): number[] => range(shape.length).filter((axis) => shape[axis] > 1);

export class Operand implements Descriptor {
  readonly dataType: string;
  readonly shape: Shape;
  /** Axis i of the elements is axis order[i] of the value. */
  readonly order: Shape;
  /** The shape, with 1 for each axis that only repeats. */
  readonly varying: Shape;
  private readonly builder: Builder;
  private readonly elements: Elements;
  private readonly arranged = remembered((order) => this.arrange(order));

  /** `made` has its axes in `order`, and is broadcast to `shape`. */
  static of(
    builder: Builder,
    made: MLOperand,
    order: Shape = range(made.shape.length),
    shape?: Shape,
  ): Operand {
    const varying = order.map((_, axis) => made.shape[order.indexOf(axis)]);
    const as = remembered((wanted) =>
      same(wanted, made.shape) ? made : builder.call('reshape', { input: made }, wanted),
    );
    return new Operand(builder, made.dataType, { as }, shape ?? varying, varying, order);
  }

  static constant(
    builder: Builder,
    { dataType, shape }: Descriptor,
    bytes: () => Uint8Array,
  ): Operand {
    const as = remembered((wanted) => builder.constant({ dataType, shape: wanted }, bytes));
    return new Operand(builder, dataType, { as, bytes }, shape, shape, range(shape.length));
  }

  private constructor(
    builder: Builder,
    dataType: string,
    elements: Elements,
    shape: Shape,
    varying: Shape,
    order: Shape,
  ) {
    this.builder = builder;
    this.dataType = dataType;
    this.elements = elements;
    this.shape = shape;
    this.varying = varying;
    this.order = order;
  }

  /** With its axes in `order`, and 1 for those that repeat. */
  compact(order: Shape = range(this.shape.length)): MLOperand {
    return this.arranged(order);
  }

  full(order: Shape = range(this.shape.length)): MLOperand {
    const input = this.compact(order);
    const shape = order.map((axis) => this.shape[axis]);
    return same(shape, input.shape) ? input : this.builder.call('expand', { input }, shape);
  }

  broadcast(shape: Shape): Operand {
    return this.viewed(shape, this.varying, this.order);
  }

  /** Axis i of the result is axis `axes[i]` of this. */
  permuted(axes: Shape): Operand {
    const pick = (shape: Shape): Shape => axes.map((axis) => shape[axis]);
    return this.viewed(
      pick(this.shape),
      pick(this.varying),
      this.order.map((axis) => axes.indexOf(axis)),
    );
  }

  reshaped(shape: Shape): Operand {
    const [from, to] = [longAxes(this.shape), longAxes(shape)];
    if (
      same(
        from.map((axis) => this.shape[axis]),
        to.map((axis) => shape[axis]),
      )
    ) {
      // Only axes of length 1 come and go, so what was put off can stay so.
      const stored = this.order.filter((axis) => from.includes(axis));
      const [order, varying] = [range(shape.length), [...shape]];
      to.forEach((axis, i) => {
        order[axis] = to[from.indexOf(stored[i])];
        varying[axis] = this.varying[from[i]];
      });
      return this.viewed(shape, varying, order);
    }
    const natural = range(shape.length);
    if (sizeOf(this.varying) === 1)
      return this.viewed(
        shape,
        shape.map(() => 1),
        natural,
      );
    const isDense = same(this.shape, this.varying);
    const dense = isDense
      ? this.inOrder(range(this.shape.length))
      : Operand.of(this.builder, this.full());
    return dense.viewed(shape, shape, natural);
  }

  private viewed(shape: Shape, varying: Shape, order: Shape): Operand {
    return new Operand(this.builder, this.dataType, this.elements, shape, varying, order);
  }

  private keepsOrder(order: Shape): boolean {
    return ascends(
      order.filter((axis) => this.varying[axis] > 1).map((axis) => this.order.indexOf(axis)),
    );
  }

  private arrange(order: Shape): MLOperand {
    return this.inOrder(order).elements.as(order.map((axis) => this.varying[axis]));
  }

  /** An operand whose elements are these, with their axes in `order`. */
  private inOrder(order: Shape): Operand {
    if (this.keepsOrder(order)) return this;
    const { builder, dataType } = this;
    const { as, bytes } = this.elements;
    const stored = this.order.map((axis) => this.varying[axis]);
    const permutation = order.map((axis) => this.order.indexOf(axis));
    if (!bytes)
      return Operand.of(builder, builder.call('transpose', { input: as(stored) }, { permutation }));
    // Chromium 153 drops the transpose of a constant if a reshape follows.
    const shape = permutation.map((axis) => stored[axis]);
    return Operand.constant(builder, { dataType, shape }, () =>
      transposed(bytes(), stored, permutation),
    );
  }
}

/** The order in which to combine operands of one rank into `result`: that of the largest. */
export function sharedOrder(builder: Builder, operands: Operand[], result: Descriptor): Shape {
  const { input, output } = builder.limitsOf('transpose') ?? {};
  const canMove = [...operands, result].every(
    (each) => allows(input, each) && allows(output, each),
  );
  const largest = operands.reduce((a, b) => (sizeOf(b.varying) > sizeOf(a.varying) ? b : a));
  return canMove ? largest.order : range(result.shape.length);
}
