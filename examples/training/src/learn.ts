// All that the page asks of Sanderling.
import { Tensor, TrainingSession } from 'sanderling/training';

export interface Digit {
  pixels: number[];
  label: number;
}

const BATCH = 32;
const RATE = 0.01;

function feedsOf(digits: Digit[]): Record<string, Tensor> {
  const pixels = Float32Array.from(digits.flatMap((digit) => digit.pixels));
  return {
    images: new Tensor(pixels, [digits.length, 1, 8, 8]),
    labels: new Tensor(BigInt64Array.from(digits, (digit) => BigInt(digit.label))),
  };
}

function shuffled<T>(items: T[]): T[] {
  const keyed = items.map((item) => ({ item, key: Math.random() }));
  return keyed.sort((a, b) => a.key - b.key).map(({ item }) => item);
}

/** A checkpoint carries on what another session has learnt. */
export function open(
  model: Blob,
  backend: string,
  checkpointState?: Uint8Array,
): Promise<TrainingSession> {
  return TrainingSession.create(
    {
      model,
      checkpointState,
      loss: 'cross_entropy',
      optimizer: { name: 'adamw', weightDecay: 0.01 },
    },
    { executionProviders: [backend] },
  );
}

export const stepsIn = (digits: Digit[]): number => Math.floor(digits.length / BATCH);

/** One pass over the digits, at a rate that falls as `progress` goes from 0 to 1. Gives each loss. */
export async function* learn(
  session: TrainingSession,
  digits: Digit[],
  progress: number,
): AsyncGenerator<number> {
  await session.setLearningRate(RATE * (1 - progress));
  const order = shuffled(digits);
  for (let step = 0; step < stepsIn(digits); ++step) {
    const { loss } = await session.runTrainStep(
      feedsOf(order.slice(step * BATCH, (step + 1) * BATCH)),
    );
    await session.runOptimizerStep();
    await session.lazyResetGrad();
    yield Number(loss.data[0]);
  }
}

export async function guess(session: TrainingSession, digits: Digit[]): Promise<number[]> {
  const { scores } = await session.runEvalStep(feedsOf(digits));
  return digits.map((_, i) => {
    const row = (scores.data as Float32Array).subarray(10 * i, 10 * (i + 1));
    return row.indexOf(Math.max(...row));
  });
}
