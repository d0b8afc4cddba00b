// An MLGraphBuilder that holds every call against the context's limits, which alone decide what
// WebNN is given.
import type {
  Descriptor,
  Limits,
  MLContext,
  MLGraphBuilder,
  MLOperand,
  TensorLimits,
} from './api.js';
import { webnn } from './api.js';
import { bytesIn, describe, type Shape } from './shapes.js';

/** float32 holds every whole number up to this. */
export const EXACT_IN_FLOAT32 = 2 ** 24;

export function decline(reason: string): never {
  throw new Error(reason);
}

/** The result of the first way that is not declined. If all are, the reason is the first's. */
export function either<T>(way: () => T, other: () => T): T {
  try {
    return way();
  } catch (reason) {
    try {
      return other();
    } catch {
      throw reason;
    }
  }
}

export function allows(limits: TensorLimits | undefined, { dataType, shape }: Descriptor): boolean {
  const { min = 0, max = Infinity } = limits?.rankRange ?? {};
  return (
    Boolean(limits?.dataTypes.includes(dataType)) && min <= shape.length && shape.length <= max
  );
}

type OperatorLimits = Record<string, TensorLimits | undefined>;
type Operands = Record<string, MLOperand | MLOperand[]>;

export class Builder {
  readonly limits: Limits;
  readonly native: MLGraphBuilder;
  /** What each operand was computed from. Inputs and constants have no entry. */
  readonly sources = new WeakMap<MLOperand, MLOperand[]>();

  constructor(context: MLContext, limits: Limits) {
    this.limits = limits;
    this.native = new webnn.MLGraphBuilder(context);
  }

  limitsOf(operator: string): OperatorLimits | undefined {
    return (this.limits as unknown as Record<string, OperatorLimits | undefined>)[operator];
  }

  constant(descriptor: Descriptor, elements: () => ArrayBufferView): MLOperand {
    this.check(this.limits.constant, descriptor, 'as a constant');
    return this.native.constant(descriptor, elements());
  }

  scalar(dataType: string, value: number): MLOperand {
    this.check(this.limits.constant, { dataType, shape: [] }, 'as a constant');
    return this.native.constant(dataType, value);
  }

  integers(values: number[], shape: Shape = [values.length]): MLOperand {
    return this.constant({ dataType: 'int32', shape }, () => Int32Array.from(values));
  }

  reals(dataType: string, values: number[], shape: Shape): MLOperand {
    const wide = this.constant({ dataType: 'float32', shape }, () => Float32Array.from(values));
    return this.cast(wide, dataType);
  }

  cast(input: MLOperand, dataType: string): MLOperand {
    return input.dataType === dataType ? input : this.call('cast', { input }, dataType);
  }

  /** `operands` come first among the arguments, under the names that their limits have. */
  call(operator: string, operands: Operands, ...rest: unknown[]): MLOperand {
    return this.callForAll(operator, operands, ...rest)[0];
  }

  callForAll(operator: string, operands: Operands, ...rest: unknown[]): MLOperand[] {
    const limits = this.limitsOf(operator) ?? decline(`WebNN has no ${operator}`);
    const options = Object.entries(rest.at(-1) ?? {}).filter(
      ([, option]) => (option as MLOperand | undefined)?.dataType,
    ) as [string, MLOperand][];
    const sources = [...Object.entries(operands), ...options].flatMap(([name, given]) => {
      const list = [given].flat();
      for (const each of list) this.check(limits[name], each, `as ${operator}'s ${name}`);
      return list;
    });
    const method = (this.native as unknown as Record<string, (...all: unknown[]) => MLOperand>)[
      operator
    ];
    const results = [method.call(this.native, ...Object.values(operands), ...rest)].flat();
    results.forEach((result, i) => {
      this.check(limits[`output${i}`] ?? limits.output, result, `as ${operator}'s output`);
      this.sources.set(result, sources);
    });
    return results;
  }

  private check(limits: TensorLimits | undefined, descriptor: Descriptor, role: string): void {
    const isLarge = bytesIn(descriptor) > (this.limits.maxTensorByteLength ?? Infinity);
    if (isLarge || !allows(limits, descriptor))
      decline(`WebNN takes no ${describe(descriptor)} ${role}`);
  }
}

/** For finding out what is declined. It makes no weights, and is never built. */
export class DryBuilder extends Builder {
  private count = 0;

  standIn({ dataType, shape }: Descriptor): MLOperand {
    const { dataTypes } = this.limits.input;
    const first = dataTypes.includes(dataType) ? dataType : dataTypes[0];
    const input = this.native.input(String(this.count++), { dataType: first, shape });
    return first === dataType ? input : this.native.cast(input, dataType);
  }

  override constant(descriptor: Descriptor, elements: () => ArrayBufferView): MLOperand {
    const fits = allows(this.limits.constant, descriptor) && allows(this.limits.input, descriptor);
    return fits ? this.standIn(descriptor) : super.constant(descriptor, elements);
  }
}
