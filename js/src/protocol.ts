// The functions that js/wasm exports, as [request, result]. A boolean comes back as 0 or 1.
import type { InferenceSession } from '../types/index.js';
import type { Source } from './source.js';
import type { Bridge } from './webgpu/bridge.js';
import type { Channel } from './webgpu/channel.js';
import type { Landing } from './webgpu/readback.js';
import type { Bridge as WebNNBridge } from './webnn/bridge.js';
import type { Slot } from './webnn/tensors.js';

/** Of a C++ object, which lives until it is passed to its `delete` function. */
export type Address = number;
export type Entries<T> = { key: string; value: T }[];

/** Has `data` if it is on the CPU, with a whole byte for each 4-bit element, and else `address`. */
export interface PackedTensor {
  type: string;
  dims: readonly number[];
  data?: Uint8Array | string[];
  address?: Address;
  keys?: PackedTensor;
}

export interface ValueInfo {
  name: string;
  /** Absent for a sequence or a map. */
  type?: string;
  shape?: (number | string)[];
}

export interface CoreOptions {
  threads: number;
  optimize: boolean;
  deterministic: boolean;
  logLevel: number;
  config: Entries<string>;
  dimensions: Entries<number>;
}

interface LoadRequest extends CoreOptions {
  source: Source;
  openExternal(name: string): Promise<Source>;
  log(level: number, message: string): void;
  progress(loaded: number, total: number): void;
}

interface TrainingLoadRequest extends LoadRequest {
  files: Record<string, { source: Source; name: string }>;
  /** Absent for ONNX Runtime's artifacts. */
  training?: object;
}

export interface Signature {
  inputs: ValueInfo[];
  outputs: ValueInfo[];
}

export interface LoadedModel extends Signature {
  address: Address;
  /** That of a training session's eval step. */
  eval?: Signature;
}

export type DeviceKind = 'webgpu' | 'webnn';

export interface FoundDevice {
  name: string;
  software: boolean;
}

/** The other side of `Devices`, in src/session/choice.h. */
interface ChoiceRequest {
  session: Address;
  /** The backends that the caller named, if any. */
  names: string[];
  /** Whether the module has more than the CPU. */
  hasDevices: boolean;
  /** Whether the caller has handed over a GPUDevice. */
  bringsGpu: boolean;
  /** For a session whose backend has failed: the first place in the list that it may move to. */
  movesFrom?: number;
  find(kind: DeviceKind): Promise<FoundDevice>;
  /** `entry` is a place in `names`. */
  open(kind: DeviceKind, entry?: number): Promise<void>;
}

export interface WantedOutput {
  name: string;
  onDevice: boolean;
  /** The input whose GPU buffer is to receive it. */
  over?: { input: string; isBorrowed: boolean };
}

export interface AdapterFile {
  id: number;
  /** For messages. Empty for bytes. */
  name: string;
  /** May be left out for an engine that has run with it. */
  bytes?: Uint8Array;
}

/** As `Move`, in src/session/survival.h. */
interface Movable {
  session: Address;
  move(firstPlace: number): Promise<void>;
}

interface RunRequest extends Movable {
  /** Whether it may be tried again, on a device that the caller's outputs are not on. */
  mayRepeat: boolean;
  inputs: { name: string; tensor: PackedTensor }[];
  outputs: readonly WantedOutput[];
  adapters?: Address[];
  /** The inputs and adapters are read at once, and the run starts when this resolves. */
  turn: Promise<unknown>;
  profile: boolean;
  waits: boolean;
  checkpoint?: () => Promise<void> | undefined;
  /** The array into which an output is read back, unless it has to pass through the heap. */
  arrayFor?: (name: string, type: string, dims: number[]) => Uint8Array | Landing | undefined;
}

interface RunResult {
  /** Undefined for one that is not a tensor, or that was written over its input. */
  outputs: (PackedTensor | undefined)[];
  /** The names of the latter. */
  inPlace: string[];
  kernels: InferenceSession.KernelTime[];
}

/** What a training session is asked between its steps. Each request also has its `session`. */
export interface Commands {
  optimize: [object, undefined];
  resetGradients: [object, undefined];
  learningRate: [{ rate?: number }, number];
  parameterInfos: [{ trainableOnly: boolean }, ValueInfo[]];
  getParameters: [{ trainableOnly: boolean }, Uint8Array<ArrayBuffer>];
  loadParameters: [{ trainableOnly: boolean; bytes: Uint8Array }, undefined];
  saveCheckpoint: [object, Uint8Array<ArrayBuffer>];
  exportModel: [{ outputs: readonly string[] }, Uint8Array<ArrayBuffer>];
  exportAdapter: [object, Uint8Array<ArrayBuffer>];
}

export interface Calls extends Commands {
  heapBytes: [undefined, number];
  loadSession: [LoadRequest, LoadedModel];
  /** Gives the reason for each backend that it passed over. */
  chooseProvider: [ChoiceRequest, Entries<string>];
  startOnCpu: [Address, undefined];
  prepareSession: [Movable, undefined];
  runSession: [RunRequest, RunResult];
  sessionSteps: [Address, InferenceSession.Step[]];
  sessionStatistics: [Address, InferenceSession.Statistics];
  deleteSession: [Address, undefined];
  deleteTensor: [Address, undefined];
  loadAdapter: [AdapterFile, Address];
  deleteAdapter: [Address, undefined];

  // Only in the module with WebGPU and WebNN.
  /** Gives, for each family of kernels, 'passed' or what went wrong. */
  checkGpu: [Bridge, Entries<string>];
  /** The session's log hears of the findings. */
  openGpu: [{ bridge: Bridge; findings: Entries<string>; session: Address }, Address];
  trimGpu: [Address, undefined];
  deleteGpu: [Address, undefined];
  startOnGpu: [
    { session: Address; gpu: Address; name: string; options: Entries<string> },
    undefined,
  ];
  borrowBuffer: [
    { gpu: Address; buffer: GPUBuffer; type: string; dims: readonly number[] },
    Address,
  ];
  bufferOfTensor: [Address, GPUBuffer];
  /** Throws what the run that wrote it has failed with, if that did not wait. */
  checkTensor: [Address, undefined];
  channelOfSession: [Address, Channel];
  /** Gives nothing if the input is better left on the CPU. */
  placeForInput: [
    { session: Address; name: string; type: string; dims: readonly number[] },
    Address | undefined,
  ];
  deleteUnpooled: [Address, undefined];
  openWebNN: [WebNNBridge, Address];
  deleteWebNN: [Address, undefined];
  startOnWebNN: [{ session: Address; memory: Address; name: string }, undefined];
  tensorOfSlot: [{ memory: Address; slot: Slot; type: string; dims: readonly number[] }, Address];
  slotOfTensor: [Address, Slot];

  // Only in the training module, as the commands are.
  loadTraining: [TrainingLoadRequest, LoadedModel];
  runEval: [RunRequest, RunResult];
}
