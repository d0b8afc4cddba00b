// The part of the WebNN backend that is in the main script.
import { Accelerator } from '../accelerator.js';
import { viewAs, type NumericType } from '../element-types.js';
import { fail } from '../errors.js';
import { loadFirst } from '../modules.js';
import type { Address, FoundDevice, PackedTensor } from '../protocol.js';
import { Queue } from '../queue.js';
import type { Runtime } from '../runtime.js';
import type { Backend } from '../settings.js';
import { sizeOf, Tensor } from '../tensor.js';
import {
  dataTypeOf,
  isAlive,
  webnn,
  type ContextOptions,
  type MLContext,
  type MLTensor,
} from './api.js';
import type { Bridge } from './bridge.js';
import { bytesIn, describe, same } from './shapes.js';
import type { Slot } from './tensors.js';

type Script = typeof import('./bridge.js');

/** One for each set of options, so that sessions can pass tensors to each other. */
const contexts = new Map<string, Promise<MLContext>>();

function noWebNN(): never {
  return fail('provider_unavailable', 'there is no WebNN here');
}

/** A browser does not say what its WebNN runs on. */
export function findWebNN(): FoundDevice {
  return webnn.navigator?.ml ? { name: 'WebNN', software: false } : noWebNN();
}

async function sharedContext(options: ContextOptions): Promise<MLContext> {
  const ml = webnn.navigator?.ml ?? noWebNN();
  const key = JSON.stringify(options);
  // The standard has replaced `deviceType`, which some browsers still read.
  const wishes = options.deviceType === 'cpu' ? { ...options, accelerated: false } : options;
  const renew = (old?: MLContext): MLContext | Promise<MLContext> =>
    old && isAlive(old) ? old : ml.createContext(wishes);
  const context = Promise.resolve(contexts.get(key))
    .catch(() => undefined)
    .then(renew);
  contexts.set(key, context);
  return context;
}

export async function joinWebNN(
  runtime: Runtime,
  { context: given, preferences = {} }: Backend,
  scriptUrls: string[],
): Promise<Accelerator> {
  const context = given ?? (await sharedContext(preferences));
  if (!isAlive(context))
    fail('provider_unavailable', 'the given context is lost, or is no MLContext');
  const script = await loadFirst(scriptUrls, (url) => import(url) as Promise<Script>);
  const name = given || !preferences.deviceType ? 'WebNN' : `WebNN, ${preferences.deviceType}`;
  return Accelerator.join(
    runtime,
    context,
    () => new NeuralAccelerator(runtime, context, new script.Bridge(context, fail), name),
  );
}

class NeuralAccelerator extends Accelerator {
  readonly backend = 'webnn';
  readonly location = 'ml-tensor';
  readonly name: string;
  /** Its bridge has one list of work, and one first failure. */
  override readonly queue = new Queue();
  private readonly bridge: Bridge;
  private readonly memory: Address;

  constructor(runtime: Runtime, context: MLContext, bridge: Bridge, name: string) {
    super(runtime, context);
    this.name = name;
    this.bridge = bridge;
    this.memory = runtime.now('openWebNN', bridge);
  }

  protected get bytes(): number {
    return this.bridge.tensors.bytes;
  }

  override holds(type: string): boolean {
    const { input, output } = this.bridge.limits;
    return (
      super.holds(type) &&
      [input, output].every(({ dataTypes }) => dataTypes.includes(dataTypeOf(type)))
    );
  }

  start(session: Address): void {
    this.runtime.now('startOnWebNN', { session, memory: this.memory, name: this.name });
  }

  async tensorOf(packed: PackedTensor): Promise<Tensor> {
    const { bridge, runtime } = this;
    const { type, dims, address } = packed as Required<PackedTensor>;
    if (sizeOf(dims) === 0) {
      runtime.free('deleteTensor', address);
      return new Tensor(type as NumericType, viewAs(type as NumericType, new Uint8Array()), dims);
    }
    const descriptor = { dataType: dataTypeOf(type), shape: dims };
    let slot = runtime.now('slotOfTensor', address);
    await bridge.later(() => bridge.tensors.fill(slot, descriptor));
    const made = slot.tensor as MLTensor;
    // An output that only passes an input on must not die with the caller's tensor.
    if (slot.borrowed || !same(made.shape, dims)) {
      slot = await bridge.later(() => bridge.tensors.copyOf(made, descriptor));
      packed = { type, dims, address: this.adopt(slot, packed) };
      runtime.free('deleteTensor', address);
    }
    const read = (_: unknown, to: Uint8Array): Promise<void> =>
      bridge.download([{ from: slot, to }]);
    return this.wrap(packed, () => slot.tensor, read);
  }

  async copy(result: Tensor, target: Tensor): Promise<void> {
    const [from, to] = [result, target].map(mlTensorOf);
    await this.bridge.later(() => this.bridge.tensors.copy(from, to));
  }

  protected borrow(tensor: Tensor): Address {
    return this.adopt({ tensor: mlTensorOf(tensor), borrowed: true, users: 1 }, tensor);
  }

  protected disown(address: Address): void {
    const slot = this.runtime.now('slotOfTensor', address);
    slot.borrowed = true;
    this.bridge.tensors.bytes -= bytesIn(slot.tensor as MLTensor);
    this.runtime.free('deleteTensor', address);
  }

  protected trim(): void {
    this.bridge.tensors.trim();
  }

  protected close(): void {
    this.runtime.free('deleteWebNN', this.memory);
    this.trim();
  }

  private adopt(slot: Slot, { type, dims }: Omit<PackedTensor, 'data' | 'keys'>): Address {
    return this.runtime.now('tensorOfSlot', { memory: this.memory, slot, type, dims });
  }
}

function mlTensorOf({ mlTensor, type, dims, size }: Tensor): MLTensor {
  const tensor = mlTensor as MLTensor | undefined;
  if (!tensor?.shape) fail('invalid_argument', 'it was not made from an MLTensor');
  if (tensor.dataType === dataTypeOf(type) && sizeOf([...tensor.shape]) === size) return tensor;
  return fail(
    'invalid_argument',
    `it is ${describe({ dataType: type, shape: dims })}, but its MLTensor is ${describe(tensor)}`,
  );
}
