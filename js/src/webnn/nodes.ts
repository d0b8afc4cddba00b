// Core ops as src/providers/webnn/description.cc describes them. src/graph/op.h says what they mean.
import type { Descriptor } from './api.js';
import type { Builder } from './builder.js';
import type { Operand } from './operand.js';
import type { Shape } from './shapes.js';

/** An op has only its own of these. */
interface Attributes {
  axis: number;
  axes: Shape;
  /** The op's variant, as an index in its enum. */
  kind: number;
  flag: number;
  /** Of a Slice. */
  step: number;
  /** Pads, or those that a Pool counts. */
  before: Shape;
  after: Shape;
  window: Record<'size' | 'stride' | 'dilation' | 'pad', Shape>;
  groups: number;
  epsilon: number;
  bits: number;
  activations: string[];
  reverse: number;
}

export interface Operation {
  /** A core op, one opcode of a Map, 'Dequantize', or 'Result' for a further result of an op. */
  op: string;
  type: string;
  shape: Shape;
  /** Places of earlier operations. */
  operands: number[];
  attributes: Attributes;
  /** If the op is a constant, and all its elements are this. */
  number?: number;
}

export interface Node extends Descriptor, Attributes {
  op: string;
  type: string;
  operands: Node[];
  number?: number;
  /** Set if it is a constant. */
  bytes?: () => Uint8Array;
  /** Whether it has several readers. */
  shared: boolean;
  /** How an error names it, if it takes indices. */
  origin?: string;
  value: Operand;
  /** All of an op's results, if it has several. */
  results?: Operand[];
}

/** Gives a node's value, and throws the reason if WebNN cannot compute it. */
export type Rule = (builder: Builder, node: Node, ...operands: Operand[]) => Operand;
