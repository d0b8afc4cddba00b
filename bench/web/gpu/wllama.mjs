// The same language model in llama.cpp, which picks its own tokens and keeps its logits.
import { loadLanguageCase } from './language.mjs';
import { median } from './meters.mjs';

const LIKELIEST = 8;

export async function measure(job, figures) {
  const { tokens, logitsAfter } = await loadLanguageCase(job);
  const start = performance.now();
  const { Wllama } = await import('/wllama/index.js');
  const llama = new Wllama({ default: '/wllama/wasm/wllama.wasm' }, { suppressNativeLog: true });
  await llama.loadModel([await (await fetch(`/models/${job.case}.gguf`)).blob()], { n_ctx: 2048 });
  const complete = (count, options) =>
    llama.createCompletion({
      prompt: Array.from(tokens.subarray(0, count), (token) => `<${token}>`).join(''),
      ...{ max_tokens: 1, temperature: 0, cache_prompt: false, ignore_eos: true },
      ...options,
    });

  const { choices } = await complete(job.short_prompt, { logprobs: LIKELIEST });
  const startMs = performance.now() - start;
  const right = logitsAfter(job.short_prompt);
  const least = right.toSorted().at(-2 * LIKELIEST);
  const likeliest = choices[0].logprobs.content[0].top_logprobs;
  if (likeliest.length < LIKELIEST || likeliest.some(({ id }) => right[id] < least)) {
    throw new Error("its likeliest tokens are not ORT's");
  }
  figures.start_ms = startMs;

  const { timings } = await complete(job.short_prompt, { max_tokens: job.tokens });
  figures.run_ms = timings.predicted_per_token_ms;
  const prompts = [];
  for (let i = 0; i < 6; ++i) prompts.push((await complete(job.long_prompt)).timings.prompt_ms);
  Object.assign(figures, { first_prompt_ms: prompts[0], prompt_ms: median(prompts.slice(1)) });
}
