// Runs the sessions that were created under env.wasm.proxy.
import { platform } from '#platform';
import { explained } from '../errors.js';
import { LocalEngine } from '../local-engine.js';
import { pack, unpack } from '../packing.js';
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

function stateOf(engine: LocalEngine): Answer {
  return { statistics: engine.statistics(), steps: engine.steps() };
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
    return { description: engine.description, ...stateOf(engine) };
  }
  const engine = sessions.get(request.session) as LocalEngine;
  if (request.kind === 'release') {
    sessions.delete(request.session);
    await engine.release();
    return {};
  }
  if (request.kind === 'ask') return { result: await engine.ask(request.name, request.request) };
  const before = engine.statistics();
  const { outputs, kernels } = await engine.run({
    ...request,
    feeds: request.feeds.map(([name, tensor]) => [name, unpack(tensor)]),
    signal,
  });
  const statistics = engine.statistics();
  // Listing the steps costs more than a small model's run.
  const changed = statistics.compiles !== before.compiles || statistics.binds !== before.binds;
  return { outputs: outputs.map(pack), kernels, ...(changed ? stateOf(engine) : { statistics }) };
}

page.listen((message) => {
  const { id } = message;
  if ('abort' in message) return underWay.get(id)?.abort();
  if (message.abortable) underWay.set(id, new AbortController());
  void serve(id, message.request, underWay.get(id)?.signal)
    .then((answer) => page.post({ id, answer }, buffersOf(answer.outputs ?? [])))
    .catch((error: unknown) => {
      const { code, message } = explained(error, 'internal', 'the worker failed');
      page.post({ id, error: { code, message } });
    })
    .finally(() => underWay.delete(id));
});
