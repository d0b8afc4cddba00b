// Runs a language model step by step, with its cache left where it is computed.
import { type InferenceSession, Tensor } from 'sanderling';

const PAST = 'past_key_values';

function row(values: number[]): Tensor {
  return new Tensor('int64', BigInt64Array.from(values, BigInt), [1, values.length]);
}

/** A present that comes back as the next past grows in place. */
export class Decoder {
  /** The tokens in the cache. */
  readonly seen: number[] = [];
  readonly #session: InferenceSession;
  readonly #cache: Record<string, Tensor> = {};

  constructor(session: InferenceSession, heads: number, headSize: number) {
    this.#session = session;
    for (const input of session.inputMetadata) {
      if (!input.isTensor || !input.name.startsWith(PAST)) continue;
      const dims = [1, heads, 0, headSize];
      this.#cache[input.name] =
        input.type === 'float16'
          ? new Tensor('float16', new Uint16Array(), dims)
          : new Tensor('float32', [], dims);
    }
  }

  /** The likeliest token to follow these. */
  async step(tokens: number[]): Promise<number> {
    const start = this.seen.length;
    const feeds: Record<string, Tensor> = {
      ...this.#cache,
      input_ids: row(tokens),
      attention_mask: row(new Array<number>(start + tokens.length).fill(1)),
    };
    if (this.#session.inputNames.includes('position_ids')) {
      feeds.position_ids = row(tokens.map((_, i) => start + i));
    }
    const outputs = await this.#session.run(feeds);
    this.seen.push(...tokens);
    for (const [name, past] of Object.entries(this.#cache)) {
      past.dispose();
      this.#cache[name] = outputs[name.replace(PAST, 'present')];
    }
    const all = (await outputs.logits.getData(true)) as Float32Array;
    const logits = all.subarray(-all.length / tokens.length);
    return logits.reduce((best, logit, token) => (logit > logits[best] ? token : best), 0);
  }

  dispose(): void {
    for (const past of Object.values(this.#cache)) past.dispose();
  }
}
