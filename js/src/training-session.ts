// ONNX Runtime Web 1.19's TrainingSession, and what it lacked. Another copy of the package may have
// been loaded first, so every class that a caller sees comes from `library`.
import { platform } from '#platform';
import type * as api from '../types/training.js';
import type { Engine } from './engine.js';
import { messageOf } from './errors.js';
import { library } from './library.js';
import type { ModuleUrls } from './modules.js';
import type { Signature } from './protocol.js';
import type { InferenceSession } from './session.js';

type Options = api.InferenceSession.SessionOptions;
type RunOptions = api.InferenceSession.RunOptions;
type Results = Promise<Record<string, api.Tensor>>;

const OPTIMIZER_SETTINGS = {
  adamw: ['beta1', 'beta2', 'epsilon'],
  sgd: ['momentum'],
};

function refuse(message: string, code: api.ErrorCode = 'invalid_argument'): never {
  throw new library.SanderlingError(code, message);
}

/** The engine as one that runs eval steps. The train steps' session releases it. */
function evaluating(engine: Engine, signature: Signature): Engine {
  return {
    description: { ...engine.description, ...signature },
    accelerator: engine.accelerator,
    run: (run) => engine.run({ ...run, evaluates: true }),
    ask: (name, request) => engine.ask(name, request),
    steps: () => engine.steps(),
    statistics: () => engine.statistics(),
    release: () => Promise.resolve(),
  };
}

async function saved(
  making: Promise<Uint8Array<ArrayBuffer>>,
  path?: string | URL,
): Promise<Uint8Array<ArrayBuffer>> {
  const bytes = await making;
  if (path === undefined) return bytes;
  if (!platform.replaceFile) refuse('a browser has no paths: store the bytes that this returns');
  await platform
    .replaceFile(path, bytes)
    .catch((error: unknown) =>
      refuse(`cannot write '${String(path)}': ${messageOf(error)}`, 'no_such_file'),
    );
  return bytes;
}

class TrainingSession implements api.TrainingSession {
  readonly trainingInputNames: readonly string[];
  readonly trainingOutputNames: readonly string[];
  readonly evalInputNames: readonly string[];
  readonly evalOutputNames: readonly string[];
  readonly #train: InferenceSession;
  readonly #eval?: InferenceSession;
  #engine?: Engine;

  constructor(engine: Engine, options: Options) {
    const signature = engine.description.eval;
    this.#engine = engine;
    this.#train = new library.Session(engine, options);
    this.#eval = signature && new library.Session(evaluating(engine, signature), options);
    this.trainingInputNames = this.#train.inputNames;
    this.trainingOutputNames = this.#train.outputNames;
    this.evalInputNames = this.#eval?.inputNames ?? [];
    this.evalOutputNames = this.#eval?.outputNames ?? [];
  }

  // Vue wraps a plain object in a proxy, through which private fields cannot be reached.
  get [Symbol.toStringTag](): string {
    return 'TrainingSession';
  }

  get placement(): api.InferenceSession.Placement {
    return this.#train.placement;
  }

  get statistics(): api.InferenceSession.Statistics {
    return this.#train.statistics;
  }

  runTrainStep(feeds: unknown, second?: object, third?: RunOptions): Results {
    return this.#train.run(feeds, second, third);
  }

  async runEvalStep(feeds: unknown, second?: object, third?: RunOptions): Results {
    return (this.#eval ?? refuse('the session has no eval model')).run(feeds, second, third);
  }

  async runOptimizerStep(): Promise<void> {
    await this.#alive.ask('optimize', {});
  }

  async lazyResetGrad(): Promise<void> {
    await this.#alive.ask('resetGradients', {});
  }

  async getLearningRate(): Promise<number> {
    return this.#alive.ask('learningRate', {});
  }

  async setLearningRate(rate: number): Promise<void> {
    await this.#alive.ask('learningRate', { rate: Number(rate) });
  }

  async getParameterShapes(trainableOnly = true): Promise<Map<string, readonly number[]>> {
    const infos = await this.#alive.ask('parameterInfos', { trainableOnly });
    return new Map(infos.map(({ name, shape }) => [name, shape as number[]]));
  }

  async getParametersSize(trainableOnly = true): Promise<number> {
    const shapes = [...(await this.getParameterShapes(trainableOnly)).values()];
    return shapes.reduce((sum, shape) => sum + shape.reduce((a, b) => a * b, 1), 0);
  }

  async getContiguousParameters(trainableOnly = true): Promise<api.TypedTensor<'float32'>> {
    const { buffer } = await this.#alive.ask('getParameters', { trainableOnly });
    return new library.Tensor('float32', new Float32Array(buffer));
  }

  async loadParametersBuffer(
    buffer: Uint8Array | Float32Array,
    trainableOnly = true,
  ): Promise<void> {
    if (!ArrayBuffer.isView(buffer))
      refuse('the parameters should be a Uint8Array or a Float32Array');
    const bytes = new Uint8Array(buffer.buffer, buffer.byteOffset, buffer.byteLength).slice();
    await this.#alive.ask('loadParameters', { bytes, trainableOnly });
  }

  async saveCheckpoint(path?: string | URL): Promise<Uint8Array<ArrayBuffer>> {
    return saved(this.#alive.ask('saveCheckpoint', {}), path);
  }

  async exportModel({ outputs = [], path }: api.TrainingSession.ExportOptions = {}): Promise<
    Uint8Array<ArrayBuffer>
  > {
    return saved(this.#alive.ask('exportModel', { outputs: namesOf(outputs, 'outputs') }), path);
  }

  async exportAdapter(path?: string | URL): Promise<Uint8Array<ArrayBuffer>> {
    return saved(this.#alive.ask('exportAdapter', {}), path);
  }

  async release(): Promise<void> {
    this.#engine = undefined;
    await this.#eval?.release();
    await this.#train.release();
  }

  get #alive(): Engine {
    return this.#engine ?? refuse('the session has been released');
  }
}

function namesOf(list: unknown, what: string): string[] {
  return Array.isArray(list) ? list.map(String) : refuse(`${what} should be an array of names`);
}

function optimizerOf(given: api.TrainingSession.ModelOptions['optimizer'] = 'adamw'): object {
  const { name, ...settings } = typeof given === 'string' ? { name: given } : given;
  if (!Object.hasOwn(OPTIMIZER_SETTINGS, name))
    refuse(`the optimizer is 'adamw' or 'sgd', not '${name}'`);
  const known = ['learningRate', 'weightDecay', 'maxGradientNorm', ...OPTIMIZER_SETTINGS[name]];
  for (const key of Object.keys(settings)) {
    if (!known.includes(key)) refuse(`${name} has no setting '${key}'; it has ${known.join(', ')}`);
  }
  return { name, ...settings };
}

function loraOf(given: api.TrainingSession.Lora): object {
  if (typeof given !== 'object' || !given) refuse('lora should be an object, such as { rank: 8 }');
  const { rank, alpha, targets, ...rest } = given;
  for (const key of Object.keys(rest)) {
    refuse(`lora has no setting '${key}'; it has rank, alpha, targets`);
  }
  if (rank !== undefined && rank !== (rank | 0)) refuse('the rank should be a small whole number');
  return {
    rank,
    alpha: alpha === undefined ? undefined : Number(alpha),
    targets: targets === undefined ? undefined : namesOf(targets, 'targets'),
  };
}

function optionsOf(given: api.TrainingSession.ModelOptions): object {
  const { loss = '', trainable, prediction = '', target = '', classAxis, seed = 0 } = given;
  if (!Number.isSafeInteger(seed)) refuse('the seed should be a whole number');
  if (!Number.isInteger(classAxis ?? 0)) refuse('classAxis should be a whole number');
  const optimizer = optimizerOf(given.optimizer);
  return {
    loss,
    trainable: trainable === undefined ? undefined : namesOf(trainable, 'trainable'),
    optimizer,
    prediction,
    target,
    classAxis,
    seed,
    lora: given.lora === undefined ? undefined : loraOf(given.lora),
  };
}

export function trainingFactory(urls: ModuleUrls): api.TrainingSessionFactory {
  const create: api.TrainingSessionFactory['create'] = async (given, options = {}) => {
    const all = { ...given } as Partial<
      api.TrainingSession.ModelOptions & api.TrainingSessionCreateOptions
    >;
    const { model, trainModel, checkpointState: checkpoint, evalModel, optimizerModel } = all;
    const main = model ?? trainModel;
    if (!main || (model && (trainModel ?? evalModel ?? optimizerModel))) {
      refuse(
        "give either `model` and `loss`, or ONNX Runtime's `trainModel` and `checkpointState`",
      );
    }
    // As in ONNX Runtime, an empty string is no file.
    const files = Object.entries({ checkpoint, evalModel, optimizerModel }).filter(
      (entry): entry is [string, api.FileType] => Boolean(entry[1]),
    );
    return library.openSession(
      urls,
      main,
      options,
      (engine) => new TrainingSession(engine, options),
      {
        files: Object.fromEntries(files),
        options: 'model' in given && model ? optionsOf(given) : undefined,
      },
    );
  };
  return {
    create,
    [Symbol.hasInstance]: (value: unknown) => value instanceof TrainingSession,
  } as api.TrainingSessionFactory;
}
