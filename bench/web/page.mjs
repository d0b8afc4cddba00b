// The part of the benchmark that runs in the page.
import { difference, loadCases } from './cases.mjs';

const cases = await loadCases('/cases');
let ready;

/** From the import to the first result, which is checked. Leaves the session for `time`. */
export async function start(entry, name, threads, options) {
  const { model, feeds, expected, tolerance } = cases[name];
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
  ready = { session, inputs };
  return ms;
}

/** The time of each run, for this many seconds. */
export async function time(seconds) {
  const times = [];
  for (const end = performance.now() + 1000 * seconds; performance.now() < end;) {
    const before = performance.now();
    await ready.session.run(ready.inputs);
    times.push(performance.now() - before);
  }
  return times;
}
