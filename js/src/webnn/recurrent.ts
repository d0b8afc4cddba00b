// A core Recurrent op starts after its input projection, and WebNN's layers before it.
import type { MLOperand } from './api.js';
import { decline, type Builder } from './builder.js';
import { placed } from './movement.js';
import type { Node, Rule } from './nodes.js';
import { Operand } from './operand.js';
import { range, sizeOf } from './shapes.js';

const [PLAIN, GRU] = range(2);

interface Projection {
  x: Operand;
  weight: Operand;
  bias?: MLOperand;
}

/** The one that made `projected` if it is at hand, and else one that changes nothing. */
function projectionOf(builder: Builder, projected: Node): Projection {
  const width = projected.shape[2];
  const [product, added] = projected.op === 'Add' ? projected.operands : [projected];
  const isBias = !added || sizeOf(added.value.varying.slice(0, 2)) === 1;
  if (product.op === 'MatMul' && product.operands[1].shape.length === 2 && isBias) {
    const [x, weight] = product.operands.map(({ value }) => value);
    return { x, weight, bias: added?.value.broadcast([1, 1, width]).reshaped([1, width]).full() };
  }
  const identity = range(width * width).map((i) => Number(i % (width + 1) === 0));
  const weight = Operand.of(builder, builder.reals(projected.dataType, identity, [width, width]));
  return { x: projected.value, weight };
}

const recurrent: Rule = (builder, node, _, recurrentWeight, state, __, fifth, peepholes) => {
  const { kind, activations, reverse, flag, operands } = node;
  const [steps, batch, hidden] = node.shape;
  if (kind === PLAIN) decline('WebNN has no plain recurrent layer');
  if (operands[3].number !== steps) decline("WebNN's recurrent layers take no lengths");
  if (activations.includes(''))
    decline("WebNN's recurrent layers take only relu, sigmoid and tanh");
  if (kind !== GRU && flag) decline("WebNN's lstm does not couple its gates");

  const { x, weight, bias } = projectionOf(builder, operands[0]);
  const oneDirection = (each: Operand): MLOperand => each.reshaped([1, ...each.shape]).full();
  const inTime = (input: MLOperand): MLOperand =>
    reverse ? builder.call('reverse', { input }, { axes: [0] }) : input;
  const layer = {
    input: inTime(x.full()),
    weight: oneDirection(weight.permuted([1, 0])),
    recurrentWeight: oneDirection(recurrentWeight.permuted([1, 0])),
  };
  const options = {
    bias,
    activations,
    initialHiddenState: oneDirection(state),
    returnSequence: true,
  };
  const results =
    kind === GRU
      ? builder.callForAll('gru', layer, steps, hidden, {
          ...options,
          resetAfter: Boolean(flag),
          recurrentBias: oneDirection(placed(builder, fifth, [2 * hidden], [3 * hidden])),
        })
      : builder.callForAll('lstm', layer, steps, hidden, {
          ...options,
          initialCellState: oneDirection(fifth),
          peepholeWeight: operands[5].number === 0 ? undefined : oneDirection(peepholes),
        });
  const sequence = Operand.of(builder, inTime(results.pop() as MLOperand)).reshaped(node.shape);
  node.results = [
    sequence,
    ...results.map((last) => Operand.of(builder, last).reshaped([batch, hidden])),
  ];
  return sequence;
};

export const RECURRENT: Record<string, Rule> = {
  Recurrent: recurrent,
  Result: (_, { operands, axis }) => (operands[0].results as Operand[])[axis],
};
