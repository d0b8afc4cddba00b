import { Template } from '@huggingface/jinja';
import { Tokenizer } from '@huggingface/tokenizers';
import { InferenceSession } from 'sanderling';
import { Decoder } from './decoder.js';

interface Config {
  hidden_size: number;
  head_dim?: number;
  num_attention_heads: number;
  num_key_value_heads?: number;
}

/** Answers a question, given all that was said before. It yields the whole answer so far. */
export interface Chat {
  session: InferenceSession;
  answer(question: string, mostTokens: number): AsyncGenerator<string>;
}

/** `repository` is a URL that ends in a slash. */
export async function openChat(
  repository: string,
  file: string,
  onProgress: (fraction?: number) => void,
): Promise<Chat> {
  async function json<T>(name: string): Promise<T> {
    const response = await fetch(repository + name);
    if (!response.ok) throw new Error(`${repository}${name} gave the status ${response.status}`);
    return (await response.json()) as T;
  }
  const [config, generation, vocabulary, settings] = await Promise.all([
    json<Config>('config.json'),
    json<{ eos_token_id: number | number[] }>('generation_config.json'),
    json<object>('tokenizer.json'),
    json<{ chat_template: string }>('tokenizer_config.json'),
  ]);
  const session = await InferenceSession.create(repository + file, {
    preferredOutputLocation: 'gpu-buffer',
    onProgress: ({ loaded, total }) => onProgress(total > 0 ? loaded / total : undefined),
  });
  const tokenizer = new Tokenizer(vocabulary, settings);
  const template = new Template(settings.chat_template);
  const ends = [generation.eos_token_id].flat();
  const heads = config.num_attention_heads;
  const headSize = config.head_dim ?? config.hidden_size / heads;
  const newDecoder = (): Decoder =>
    new Decoder(session, config.num_key_value_heads ?? heads, headSize);

  const messages: { role: string; content: string }[] = [];
  let decoder = newDecoder();
  return {
    session,
    async *answer(question, mostTokens) {
      messages.push({ role: 'user', content: question });
      const prompt = template.render({ ...settings, messages, add_generation_prompt: true });
      const { ids } = tokenizer.encode(prompt, { add_special_tokens: false });
      if (decoder.seen.some((token, i) => token !== ids[i])) {
        decoder.dispose();
        decoder = newDecoder();
      }
      const reply = { role: 'assistant', content: '' };
      messages.push(reply);

      let token = await decoder.step(ids.slice(decoder.seen.length));
      while (!ends.includes(token) && decoder.seen.length < ids.length + mostTokens) {
        reply.content = tokenizer.decode([...decoder.seen.slice(ids.length), token]);
        yield reply.content;
        token = await decoder.step([token]);
      }
    },
  };
}
