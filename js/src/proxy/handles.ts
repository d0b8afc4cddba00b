// Outputs that stay on the worker's device. The page has only a number for each.
import { isHalfByte, type NumericType } from '../element-types.js';
import type { TensorHolder } from '../engine.js';
import { fail } from '../errors.js';
import { unpack } from '../packing.js';
import type { PackedTensor } from '../protocol.js';
import { addressOf, Remote, Tensor, type DeviceOutput } from '../tensor.js';
import { whenUnreachable } from '../unreachable.js';
import type { Connection } from './connection.js';
import type { Answer } from './messages.js';

export class Handles implements TensorHolder {
  readonly location: 'gpu-buffer' | 'ml-tensor';
  private readonly connection: Connection;

  constructor(connection: Connection, backend: 'webgpu' | 'webnn') {
    this.connection = connection;
    this.location = backend === 'webgpu' ? 'gpu-buffer' : 'ml-tensor';
  }

  holds(type: string): boolean {
    return type !== 'string' && !isHalfByte(type);
  }

  reaches({ remote }: Tensor): boolean {
    return remote?.output?.owner === this.connection;
  }

  copy(): never {
    return fail('invalid_argument', "a tensor in env.wasm.proxy's worker cannot be filled");
  }

  /** For a tensor that it reaches. */
  pack({ type, dims, remote }: Tensor): PackedTensor {
    return { type, dims, address: addressOf(remote?.output as DeviceOutput) };
  }

  tensorOf({ type, dims, address }: PackedTensor): Tensor {
    const { connection, location } = this;
    const output: DeviceOutput = { owner: connection, device: connection, address };
    // The worker lasts until it has answered.
    const ask = (kind: 'read' | 'dispose'): Promise<Answer> => {
      const tensor = addressOf(output);
      connection.retain();
      return connection.ask(connection.newId(), { kind, tensor }).finally(() => connection.leave());
    };
    const remote = new Remote({
      location,
      output,
      resource: () =>
        fail(
          'invalid_argument',
          "the tensor is in env.wasm.proxy's worker: feed it, or use getData",
        ),
      download: async () => unpack(((await ask('read')).outputs as PackedTensor[])[0]).data,
    });
    const free = (): void => {
      ask('dispose').catch(() => undefined);
      output.address = undefined;
      connection.leave();
    };
    connection.retain();
    const tensor = new Tensor(type as NumericType, remote, dims);
    const callOff = whenUnreachable(remote, free);
    tensor.free = () => {
      callOff();
      free();
    };
    return tensor;
  }
}
