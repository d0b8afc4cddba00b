// A language model, driven as transformers.js does: the cache stays on the GPU, and logits come back.
import { difference, loadCases } from '../cases.mjs';
import { check, longestBlock, median, milliseconds, open } from './meters.mjs';

const halves = ({ buffer, byteOffset, length }) => new Float16Array(buffer, byteOffset, length);

export class Decoder {
  constructor({ ort, session }, { slots, cache }) {
    Object.assign(this, { ort, session, slots });
    this.empty = new ort.Tensor('float16', new Uint16Array(), cache);
    this.restart();
  }

  restart() {
    this.keep(this.slots.map(() => this.empty));
    this.length = 0;
  }

  keep(cache) {
    for (const past of this.cache ?? []) if (past !== this.empty) past.dispose();
    this.cache = cache;
  }

  /** Gives the last token's logits. */
  async feed(tokens) {
    const row = (data) => new this.ort.Tensor('int64', data, [1, data.length]);
    this.length += tokens.length;
    const feeds = {
      input_ids: row(tokens),
      attention_mask: row(new BigInt64Array(this.length).fill(1n)),
    };
    this.slots.forEach((slot, i) => (feeds[`past_key_values.${slot}`] = this.cache[i]));
    const outputs = await this.session.run(feeds);
    this.keep(this.slots.map((slot) => outputs[`present.${slot}`]));
    return halves(outputs.logits.data).subarray(-outputs.logits.dims[2]);
  }
}

/** The tokens, and the right logits after those of them that are checked. */
export async function loadLanguageCase({ folder, case: name, places }) {
  const { model, feeds, expected, tolerance } = (await loadCases(folder))[name];
  const [, tokens] = feeds({ Tensor: Array }).input_ids;
  const [, all, [, vocabulary]] = expected({ Tensor: Array }).logits;
  const logitsAfter = (length) => {
    const row = places.indexOf(length - 1);
    return row < 0 ? undefined : halves(all).subarray(row * vocabulary, (row + 1) * vocabulary);
  };
  return { model, tokens, logitsAfter, tolerance };
}

export async function measure(job, figures) {
  const { model, tokens, logitsAfter, tolerance } = await loadLanguageCase(job);
  let decoder, logits;
  const checkLogits = () => {
    const right = logitsAfter(decoder.length);
    if (right) check(difference([{ data: logits }], [{ data: right }]), tolerance, figures);
  };
  const timed = async (some) => {
    const ms = await milliseconds(async () => (logits = await decoder.feed(some)));
    checkLogits();
    return ms;
  };
  const prompt = (count) => {
    decoder.restart();
    return timed(tokens.slice(0, count));
  };

  const start = performance.now();
  figures.block_ms = await longestBlock(async () => {
    const data = `${job.case}.data`;
    const opened = await open(job, model, {
      externalData: [{ path: data, data: `/models/${data}` }],
      preferredOutputLocation: Object.fromEntries(
        job.slots.map((slot) => [`present.${slot}`, 'gpu-buffer']),
      ),
    });
    decoder = new Decoder(opened, job);
    await prompt(job.short_prompt);
  });
  figures.start_ms = performance.now() - start;

  const times = [];
  for (let i = 0; i < job.tokens; ++i) {
    times.push(await timed(BigInt64Array.of(tokens[decoder.length % tokens.length])));
  }
  Object.assign(figures, { run_ms: median(times), slowest_ms: Math.max(...times), times });

  figures.first_prompt_ms = await prompt(job.long_prompt);
  const later = [];
  for (let i = 0; i < 5; ++i) later.push(await prompt(job.long_prompt));
  figures.prompt_ms = median(later);
}
