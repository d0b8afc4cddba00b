// The addon in js/node, which a platform's own package carries.
import { createRequire } from 'node:module';
import type { ErrorCode, InferenceSession } from '../../types/index.js';
import { messageOf, SanderlingError } from '../errors.js';
import { log, WARNING } from '../log.js';
import type { AdapterFile, CoreOptions, Entries, PackedTensor, Signature } from '../protocol.js';

/** A C++ object, which lives for as long as this can be reached. */
export type Handle = object;

interface OpenRequest extends CoreOptions {
  /** One of these two is set. */
  path?: string;
  bytes?: Uint8Array;
  files: Entries<Uint8Array>;
  backends: { name: string; options: Entries<string> }[];
}

export interface Opened extends Signature {
  session: Handle;
  weightBytes: number;
  backend: InferenceSession.Placement['backend'];
  device: string;
}

interface RunRequest {
  session: Handle;
  inputs: { name: string; tensor: PackedTensor }[];
  outputs: string[];
  adapters: Handle[];
  cancel?: Handle;
  profile: boolean;
}

/** Each function has copied its argument by the time it returns. */
export interface Addon {
  readonly version: string;
  open(request: OpenRequest): Promise<Opened>;
  run(request: RunRequest): Promise<{
    /** Undefined for one that is not a tensor. */
    outputs: (PackedTensor | undefined)[];
    kernels: InferenceSession.KernelTime[];
  }>;
  release(session: Handle): Promise<void>;
  steps(session: Handle): InferenceSession.Step[];
  statistics(session: Handle): InferenceSession.Statistics;
  loadAdapter(file: AdapterFile): Handle;
  releaseAdapter(adapter: Handle): void;
  makeFlag(): Handle;
  raiseFlag(flag: Handle): void;
}

/** The addon's errors have the core's codes. */
export function rethrow(error: unknown): never {
  if (error instanceof SanderlingError) throw error;
  throw new SanderlingError((error as { code?: ErrorCode }).code ?? 'internal', messageOf(error));
}

export function isInstalled(name: string): boolean {
  try {
    return Boolean(createRequire(import.meta.url).resolve(name));
  } catch {
    return false;
  }
}

function load(): Addon | null {
  const name = `sanderling-${process.platform}-${process.arch}`;
  if (!isInstalled(name)) return null;
  try {
    const addon = createRequire(import.meta.url)(name) as Addon;
    if (addon.version === VERSION) return addon;
    throw new Error(`its version is ${addon.version}, and not ${VERSION}`);
  } catch (error) {
    log(WARNING, `using WebAssembly in place of ${name}: ${messageOf(error)}`);
    return null;
  }
}

let addon: Addon | null | undefined;

/** Null if it is not installed, or does not load. */
export function findAddon(): Addon | null {
  if (addon === undefined) addon = load();
  return addon;
}
