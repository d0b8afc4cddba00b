// Runs the sessions that were created under env.wasm.proxy.
import { platform } from '#platform';
import { explained } from '../errors.js';
import { feedsOf } from '../feeds.js';
import { LocalEngine } from '../local-engine.js';
import { pack, unpack } from '../packing.js';
import type { PackedTensor } from '../protocol.js';
import { Tensor } from '../tensor.js';
import {
  buffersOf,
  type Answer,
  type FromWorker,
  type Request,
  type ToWorker,
} from './messages.js';

const page = platform.parent<FromWorker, ToWorker>();
const sessions = new Map<number, LocalEngine>();
const underWay = new Map<number, AbortController>();
/** Each message brings a new object for the module, and sessions share a runtime by its identity. */
const modules = new Map<number, WebAssembly.Module>();

/** The outputs that stay on a device, by the number that the page has for each. */
const tensors = new Map<number, Tensor>();
let lastTensor = 0;

function packOutput(output: Tensor): PackedTensor {
  if (!output.remote) return pack(output);
  tensors.set(++lastTensor, output);
  return { type: output.type, dims: output.dims, address: lastTensor };
}

function unpackInput(input: PackedTensor): Tensor {
  return input.address ? (tensors.get(input.address) as Tensor).reshape(input.dims) : unpack(input);
}

/** Only here is it known which types a WebNN context takes. */
function holds({ description, accelerator }: LocalEngine, output: string): boolean {
  const type = description.outputs.find(({ name }) => name === output)?.type;
  return Boolean(type && accelerator?.holds(type));
}

async function serveTensor(kind: 'read' | 'dispose', number: number): Promise<Answer> {
  const tensor = tensors.get(number) as Tensor;
  if (kind === 'read') {
    return { outputs: [pack(new Tensor(tensor.type, await tensor.remote?.download?.()))] };
  }
  tensors.delete(number);
  tensor.dispose();
  return {};
}

function stateOf(engine: LocalEngine): Answer {
  return {
    description: engine.description,
    statistics: engine.statistics(),
    steps: engine.steps(),
  };
}

async function serve(id: number, request: Request, signal?: AbortSignal): Promise<Answer> {
  if (request.kind === 'create') {
    const module = modules.get(request.moduleId) ?? request.module;
    modules.set(request.moduleId, module);
    const engine = await LocalEngine.create(Promise.resolve(module), request.settings, {
      signal,
      onProgress: request.wantsProgress ? (progress) => page.post({ id, progress }) : undefined,
    });
    sessions.set(id, engine);
    return stateOf(engine);
  }
  if ('tensor' in request) return serveTensor(request.kind, request.tensor);
  const engine = sessions.get(request.session) as LocalEngine;
  if (request.kind === 'release') {
    sessions.delete(request.session);
    await engine.release();
    return {};
  }
  if (request.kind === 'ask') return { result: await engine.ask(request.name, request.request) };
  const before = engine.statistics();
  const given = request.feeds.map(([name, tensor]) => [name, unpackInput(tensor)] as const);
  const feeds = feedsOf(Object.fromEntries(given), engine.accelerator);
  const { outputs, kernels } = await engine.run({
    ...request,
    feeds: Array.isArray(feeds) ? feeds : await feeds,
    outputs: request.outputs.map(({ name, onDevice }) => ({
      name,
      onDevice: onDevice && holds(engine, name),
    })),
    signal,
  });
  const statistics = engine.statistics();
  // Listing the steps costs more than a small model's run.
  const changed = statistics.compiles !== before.compiles || statistics.binds !== before.binds;
  return {
    outputs: outputs.map(packOutput),
    kernels,
    ...(changed ? stateOf(engine) : { statistics }),
  };
}

page.listen((message) => {
  const { id } = message;
  if ('abort' in message) return underWay.get(id)?.abort();
  if (message.abortable) underWay.set(id, new AbortController());
  void serve(id, message.request, underWay.get(id)?.signal)
    .then((answer) => page.post({ id, answer }, buffersOf(answer.outputs ?? [])))
    .catch((error: unknown) => {
      const { code, message, url, status } = explained(error, 'internal', 'the worker failed');
      page.post({ id, error: { code, message, url, status } });
    })
    .finally(() => underWay.delete(id));
});
page.post('ready');
