// The part of the benchmark that runs in the page.
import { difference, loadCases } from './cases.mjs';

let step;

/** From the import to the first result, which is checked. Leaves the session for `time`. */
export async function start(entry, name, threads, options) {
  const { model, feeds, expected, tolerance } = (await loadCases('/cases'))[name];
  const before = performance.now();
  const ort = await import(entry);
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(model, {
    executionProviders: ['wasm'],
    graphOptimizationLevel: 'all',
    logSeverityLevel: 3,
    ...options,
  });
  const inputs = feeds(ort);
  const outputs = await session.run(inputs);
  const ms = performance.now() - before;
  const error = difference(outputs, expected(ort));
  if (!(error < tolerance)) throw new Error(`${entry} is off by ${error} on ${name}`);
  step = () => session.run(inputs);
  return ms;
}

/** Returns the first losses. Leaves a whole step for `time`: gradients, optimizer and reset. */
export async function startTraining(entry, folder, threads) {
  const ort = await import(entry);
  ort.env.wasm.numThreads = threads;
  const session = await ort.TrainingSession.create(
    {
      checkpointState: `${folder}/checkpoint`,
      trainModel: `${folder}/training_model.onnx`,
      optimizerModel: `${folder}/optimizer_model.onnx`,
    },
    { executionProviders: ['wasm'], graphOptimizationLevel: 'all', logSeverityLevel: 3 },
  );
  const batch = await (await fetch(`${folder}/batch.json`)).json();
  for (const [name, [type, data, dims]] of Object.entries(batch))
    batch[name] = new ort.Tensor(type, type === 'int64' ? data.map(BigInt) : data, dims);
  step = async () => {
    const outputs = await session.runTrainStep(batch);
    await session.runOptimizerStep();
    await session.lazyResetGrad();
    return outputs[session.trainingOutputNames[0]].data[0];
  };
  return [await step(), await step(), await step()];
}

/** The time of each run, for this many seconds. */
export async function time(seconds) {
  const times = [];
  for (const end = performance.now() + 1000 * seconds; performance.now() < end;) {
    const before = performance.now();
    await step();
    times.push(performance.now() - before);
  }
  return times;
}
