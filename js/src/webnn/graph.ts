// Turns a list of core ops into a WebNN graph.
import { dataTypeOf, type Descriptor, type MLGraph, type MLOperand, type Named } from './api.js';
import { decline, DryBuilder, type Builder } from './builder.js';
import { COMPOSITES } from './composites.js';
import { IndexChecks, type Report } from './indices.js';
import { MOVEMENT } from './movement.js';
import type { Node, Operation, Rule } from './nodes.js';
import { Operand } from './operand.js';
import { POINTWISE } from './pointwise.js';
import { PRODUCTS } from './products.js';
import { RECURRENT } from './recurrent.js';
import { REDUCING } from './reductions.js';
import { bytesIn, sizeOf } from './shapes.js';
import { WINDOWS } from './windows.js';

const RULES: Record<string, Rule | undefined> = {
  ...POINTWISE,
  ...MOVEMENT,
  ...REDUCING,
  ...PRODUCTS,
  ...WINDOWS,
  ...RECURRENT,
};
const VIEWS = ['Reshape', 'Permute', 'Slice', 'Broadcast'];

export interface Graph {
  native: MLGraph;
  /** Each is named by its place. An input that no output depends on is absent. */
  inputs: (Descriptor | undefined)[];
  outputs: Descriptor[];
  /** The outputs that follow those. */
  reports: Report[];
}

export class Draft {
  private readonly builder: Builder;
  private readonly nodes: Node[] = [];
  private readonly inputs: MLOperand[] = [];
  private readonly checks: IndexChecks;

  constructor(builder: Builder) {
    this.builder = builder;
    this.checks = new IndexChecks(builder);
  }

  /** A constant that comes without its bytes gets zeros. */
  add({ operands, attributes, ...rest }: Operation, shared = false, bytes?: Uint8Array): void {
    if (sizeOf(rest.shape) === 0) decline('WebNN has no empty tensors');
    const node = {
      ...rest,
      ...attributes,
      dataType: dataTypeOf(rest.type),
      operands: operands.map((i) => this.nodes[i]),
      shared,
    } as Node;
    if (node.op === 'Const') {
      const copy = bytes?.slice();
      node.bytes = () => copy ?? new Uint8Array(bytesIn(node));
    }
    if (VIEWS.includes(node.op)) node.number = node.operands[0].number;
    node.value = this.valueOf(node);
    if (node.op === 'Gather' || node.op === 'Scatter') this.checks.add(node);
    this.nodes.push(node);
  }

  /** Apart from its operation, so that nodes that are alike share a verdict. */
  nameLast(origin: string): void {
    this.nodes[this.nodes.length - 1].origin = origin;
  }

  /** WebNN wants each to be computed, and to be no other output. */
  outputs(places: number[]): MLOperand[] {
    const taken = new Set<MLOperand>();
    return places.map((place) => {
      const input = this.nodes[place].value.full();
      const isFree = this.builder.sources.has(input) && !taken.has(input);
      taken.add(input);
      return isFree ? input : this.builder.call('reshape', { input }, input.shape);
    });
  }

  async build(places: number[]): Promise<Graph> {
    const outputs = this.outputs(places);
    const reports = this.checks.reports();
    const all = [...outputs, ...reports.map(({ output }) => output)];
    const needed = new Set(all);
    for (const operand of needed) {
      for (const source of this.builder.sources.get(operand) ?? []) needed.add(source);
    }
    const plain = ({ dataType, shape }: Descriptor): Descriptor => ({ dataType, shape });
    return {
      inputs: this.inputs.map((input) => (needed.has(input) ? plain(input) : undefined)),
      outputs: outputs.map(plain),
      reports: reports.map(({ output, checks }) => ({ output: plain(output), checks })),
      native: await this.builder.native.build(named('output', all)),
    };
  }

  private valueOf(node: Node): Operand {
    const { builder } = this;
    // The core has a byte for each 4-bit element, and so only weights can have those types.
    if (!/^(u?int(8|32|64)|float(16|32))$/.test(node.dataType))
      decline(`${node.type} cannot pass to WebNN`);
    if (node.bytes) return Operand.constant(builder, node, node.bytes);
    if (node.op === 'Input') return Operand.of(builder, this.input(node));
    for (const composite of COMPOSITES[node.op] ?? []) {
      try {
        const value = composite(builder, node);
        if (value) return value;
      } catch {
        continue;
      }
    }
    const rule = RULES[node.op] ?? decline(`WebNN has no ${node.op}`);
    return rule(builder, node, ...node.operands.map(({ value }) => value));
  }

  private input({ dataType, shape }: Descriptor): MLOperand {
    const { builder, inputs } = this;
    if (builder instanceof DryBuilder) return builder.standIn({ dataType, shape });
    inputs.push(builder.native.input(`input ${inputs.length}`, { dataType, shape }));
    return inputs[inputs.length - 1];
  }
}

export function named<T>(role: 'input' | 'output', list: (T | undefined)[]): Named<T> {
  return Object.fromEntries(list.flatMap((item, i) => (item ? [[`${role} ${i}`, item]] : [])));
}
