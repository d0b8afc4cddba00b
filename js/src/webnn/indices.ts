// WebNN clamps an index that is out of range, which has to be an error. So a graph also gives the
// least and the greatest index of each node that takes some, for the run's next wait to look at.
import type { Descriptor, MLOperand } from './api.js';
import { allows, decline, either, EXACT_IN_FLOAT32, type Builder } from './builder.js';
import type { Node } from './nodes.js';
import { sizeOf } from './shapes.js';

const ARRAYS = { int32: Int32Array, int64: BigInt64Array, float32: Float32Array };

interface Check {
  /** Among those of its graph. */
  place: number;
  origin?: string;
  length: number;
}

/** An output with two elements for each check. A graph has one for each type of index. */
export interface Report {
  output: Descriptor;
  checks: Check[];
}

function elementsOf(dataType: string, { buffer }: Uint8Array): Iterable<number | bigint> {
  return new ARRAYS[dataType as keyof typeof ARRAYS](buffer as ArrayBuffer);
}

function strayAmong(
  indices: Iterable<number | bigint>,
  length: number,
): number | bigint | undefined {
  for (const index of indices) if (index < -length || index >= length) return index;
  return undefined;
}

export class IndexChecks {
  private readonly builder: Builder;
  private readonly watched: { node: Node; length: number; extremes: MLOperand }[] = [];

  constructor(builder: Builder) {
    this.builder = builder;
  }

  /** For a Gather or a Scatter. It is declined if WebNN cannot check it. */
  add(node: Node): void {
    const [x, { bytes, dataType, value }] = node.operands;
    const length = x.shape[node.op === 'Gather' ? node.axis : 0];
    if (bytes && strayAmong(elementsOf(dataType, bytes()), length) === undefined) return;
    const stored = value.compact(value.order);
    const input = this.builder.call('reshape', { input: stored }, [sizeOf(stored.shape)]);
    // A cast to int32 could wrap an index into the range. Rounding cannot.
    const extremes = either(
      () => this.extremesOf(input),
      () =>
        length < EXACT_IN_FLOAT32
          ? this.extremesOf(this.builder.cast(input, 'float32'))
          : decline('the axis is too long'),
    );
    this.watched.push({ node, length, extremes });
  }

  /** Their outputs are still operands. */
  reports(): Report[] {
    return Object.keys(ARRAYS).flatMap((dataType) => {
      const some = [...this.watched.entries()].filter(
        ([, { extremes }]) => extremes.dataType === dataType,
      );
      if (some.length === 0) return [];
      const inputs = some.map(([, { extremes }]) => extremes);
      return {
        output: this.builder.call('concat', { inputs }, 0),
        checks: some.map(([place, { node, length }]) => ({ place, origin: node.origin, length })),
      };
    });
  }

  private extremesOf(input: MLOperand): MLOperand {
    const { builder } = this;
    const inputs = ['reduceMin', 'reduceMax'].map((operator) =>
      builder.call(operator, { input }, { keepDimensions: true }),
    );
    const extremes = builder.call('concat', { inputs }, 0);
    return allows(builder.limits.output, extremes)
      ? extremes
      : decline(`WebNN cannot report on indices of ${input.dataType}`);
  }
}

/** The message for the first node with a fault: those after it may only be its consequence. */
export function faultIn(reports: Report[], contents: Uint8Array[]): string | undefined {
  const faults = reports.flatMap(({ output, checks }, i) => {
    const extremes = [...elementsOf(output.dataType, contents[i])];
    return checks.flatMap((check, j) => {
      const index = strayAmong(extremes.slice(2 * j, 2 * j + 2), check.length);
      return index === undefined ? [] : { ...check, index };
    });
  });
  const [first] = faults.sort((a, b) => a.place - b.place);
  return (
    first &&
    `${first.origin}: index ${first.index} is out of range for an axis of length ${first.length}`
  );
}
