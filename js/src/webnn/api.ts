// As much of WebNN as is used here, which TypeScript does not declare.

export interface Descriptor {
  readonly dataType: string;
  readonly shape: readonly number[];
}

export type MLOperand = Descriptor;

export interface MLTensor extends Descriptor {
  destroy(): void;
}

export interface MLGraph {
  destroy(): void;
}

export interface TensorLimits {
  dataTypes: string[];
  rankRange?: { min: number; max: number };
}

/** Each operator has a member too, with the limits of its operands and its results. */
export interface Limits extends Record<'input' | 'constant' | 'output', TensorLimits> {
  preferredInputLayout: 'nchw' | 'nhwc';
  maxTensorByteLength?: number;
}

export interface MLContext {
  readonly lost: Promise<{ message: string }>;
  opSupportLimits(): Limits;
  createTensor(descriptor: Descriptor & { readable: true; writable: true }): Promise<MLTensor>;
  writeTensor(tensor: MLTensor, bytes: Uint8Array): void;
  readTensor(tensor: MLTensor, into: Uint8Array): Promise<void>;
  dispatch(graph: MLGraph, inputs: Named<MLTensor>, outputs: Named<MLTensor>): void;
}

export type Named<T> = Record<string, T>;

/** Each operator is a method too. */
export interface MLGraphBuilder {
  input(name: string, descriptor: Descriptor): MLOperand;
  constant(descriptor: Descriptor, elements: ArrayBufferView): MLOperand;
  constant(dataType: string, value: number): MLOperand;
  cast(input: MLOperand, dataType: string): MLOperand;
  reshape(input: MLOperand, shape: readonly number[]): MLOperand;
  build(outputs: Named<MLOperand>): Promise<MLGraph>;
}

export interface ContextOptions {
  deviceType?: string;
  powerPreference?: string;
  accelerated?: boolean;
}

export const webnn = globalThis as unknown as {
  navigator?: { ml?: { createContext(options: ContextOptions): Promise<MLContext> } };
  MLGraphBuilder: new (context: MLContext) => MLGraphBuilder;
};

/** The others have the same names. */
export function dataTypeOf(type: string): string {
  return type === 'bool' ? 'uint8' : type;
}

/** Its `lost` promise tells later than this. */
export function isAlive(context: MLContext): boolean {
  try {
    return Boolean(new webnn.MLGraphBuilder(context));
  } catch {
    return false;
  }
}
