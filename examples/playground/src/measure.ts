// Times a session, profiles it, and holds its outputs against the CPU's.
import { InferenceSession, type Tensor } from 'sanderling';
import type { Model } from './files.js';

export interface Measurement {
  feeds: Record<string, Tensor>;
  createMs: number;
  firstMs: number;
  runsMs: number[];
  /** Each with its mean time. */
  kernels: InferenceSession.KernelTime[];
  placement: InferenceSession.Placement;
  statistics: InferenceSession.Statistics;
  /** There is no difference to tell if the session itself is on the CPU. */
  outputs: { name: string; tensor: Tensor; difference?: number }[];
}

export interface Job {
  model: Model;
  backend: string;
  feedsFor(session: InferenceSession): Record<string, Tensor>;
  say(status: string): void;
  signal: AbortSignal;
}

const TIMING_MS = 1500;
const MOST_RUNS = 120;
const PROFILING_MS = 500;
const MOST_PROFILES = 20;

async function timed<T>(work: () => Promise<T>): Promise<[result: T, ms: number]> {
  const start = performance.now();
  return [await work(), performance.now() - start];
}

/** At least once. */
async function repeat<T>(ms: number, most: number, work: () => Promise<T>): Promise<T[]> {
  const end = performance.now() + ms;
  const results = [await work()];
  while (results.length < most && performance.now() < end) results.push(await work());
  return results;
}

async function withSession<T>(
  { model, signal }: Job,
  backend: string,
  work: (session: InferenceSession, createMs: number) => Promise<T>,
): Promise<T> {
  const options = {
    executionProviders: backend ? [backend] : [],
    externalData: model.externalData,
    signal,
  };
  const [session, createMs] = await timed(() => InferenceSession.create(model.file, options));
  try {
    return await work(session, createMs);
  } finally {
    await session.release();
  }
}

/** Relative, in the L2 norm. */
function differenceOf(actual: Tensor, expected: Tensor): number {
  if (String(actual.dims) !== String(expected.dims)) return Infinity;
  const [ours, theirs] = [actual.data, expected.data];
  let error = 0;
  let size = 0;
  for (let i = 0; i < theirs.length; ++i) {
    if (!Object.is(ours[i], theirs[i])) error += (Number(ours[i]) - Number(theirs[i])) ** 2;
    if (Number.isFinite(Number(theirs[i]))) size += Number(theirs[i]) ** 2;
  }
  return error === 0 ? 0 : Math.sqrt(error / size);
}

// A browser rounds the GPU's clock, so one run's times say little.
async function profile(
  session: InferenceSession,
  run: () => Promise<unknown>,
): Promise<InferenceSession.KernelTime[]> {
  const profiles = await repeat(PROFILING_MS, MOST_PROFILES, async () => {
    session.startProfiling();
    await run();
    return session.endProfiling();
  });
  return profiles[0].map((kernel, i) => {
    const total = profiles.reduce((sum, kernels) => sum + (kernels.at(i)?.durationMs ?? 0), 0);
    return { ...kernel, durationMs: total / profiles.length };
  });
}

export function measure(job: Job): Promise<Measurement> {
  const { signal } = job;
  job.say('Reading the model…');
  return withSession(job, job.backend, async (session, createMs) => {
    const feeds = job.feedsFor(session);
    const run = (): Promise<InferenceSession.ReturnType> => session.run(feeds, { signal });
    job.say('Compiling, and running once…');
    const [results, firstMs] = await timed(run);
    job.say('Timing…');
    // The profile comes first, as it waits for the kernels that take the drafts' places.
    const kernels = await profile(session, run);
    const runsMs = await repeat(TIMING_MS, MOST_RUNS, async () => (await timed(run))[1]);
    const { placement, statistics } = session;

    let expected: InferenceSession.ReturnType | undefined;
    if (placement.backend !== 'cpu') {
      job.say('Checking against the CPU…');
      expected = await withSession(job, 'wasm', (cpu) => cpu.run(feeds, { signal }));
    }
    const outputs = Object.entries(results).map(([name, tensor]) => ({
      name,
      tensor,
      difference: expected && differenceOf(tensor, expected[name]),
    }));
    return { feeds, createMs, firstMs, runsMs, kernels, placement, statistics, outputs };
  });
}
