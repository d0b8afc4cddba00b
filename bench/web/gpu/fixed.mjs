// A model with one input shape: from the import to its first result, and then a steady run.
import { difference, loadCases } from '../cases.mjs';
import {
  check,
  hostToHost,
  longestBlock,
  median,
  open,
  repeat,
  steadyMilliseconds,
  warmUp,
} from './meters.mjs';
import { split } from './split.mjs';

export async function measure(job, figures) {
  const { model, feeds, expected, tolerance } = (await loadCases(job.folder))[job.case];
  // The arrays are made before the clock starts.
  const arrays = feeds({ Tensor: Array });
  let opened, inputs, run, first;
  const checkOutputs = (outputs) => {
    const inOrder = opened.session.outputNames.map((name) => outputs[name]);
    check(difference(inOrder, Object.values(expected(opened.ort))), tolerance, figures);
  };

  const start = performance.now();
  const blockMs = await longestBlock(async () => {
    opened = await open(job, model);
    inputs = Object.fromEntries(
      Object.entries(arrays).map(([name, parts]) => [name, new opened.ort.Tensor(...parts)]),
    );
    run = hostToHost(opened, job, inputs);
    first = await run();
  });
  const startMs = performance.now() - start;
  checkOutputs(first);
  Object.assign(figures, { start_ms: startMs, block_ms: blockMs });

  const compiling = performance.now();
  figures.early_ms = median(await repeat(run, 0));
  await warmUp(run);
  figures.warm_up_ms = performance.now() - compiling;
  const steadyMs = await steadyMilliseconds(run, job.seconds);
  checkOutputs(await run());
  figures.run_ms = steadyMs;
  if (job.splits) Object.assign(figures, await split(job, model, opened, inputs, steadyMs));
}
