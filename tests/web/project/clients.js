// A user's program. The tests run it unchanged on ONNX Runtime and on the packed package.
import { env, pipeline } from '@huggingface/transformers';
import { NonRealTimeVAD } from '@ricky0123/vad-web';

const SENTENCES = ['Sanderlings run along the edge of the sea.', 'They feed in the wet sand.'];

export async function embed(folder, options) {
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: folder });
  const extractor = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', options);
  const embeddings = await extractor(SENTENCES, { pooling: 'mean', normalize: true });
  const { placement } = extractor.model.sessions.model;
  await extractor.dispose();
  return { dims: embeddings.dims, data: [...embeddings.data], placement };
}

export async function chat(folder, options) {
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: folder });
  const generator = await pipeline('text-generation', 'HuggingFaceTB/SmolLM2-135M-Instruct', {
    use_external_data_format: true,
    ...options,
  });
  const messages = [{ role: 'user', content: 'What is the capital of France?' }];
  const [{ generated_text }] = await generator(messages, { max_new_tokens: 8, do_sample: false });
  const { placement, statistics } = generator.model.sessions.model;
  await generator.dispose();
  return { text: generated_text.at(-1).content, placement, statistics };
}

export async function findSpeech(modelURL, audioURL) {
  const audio = new Float32Array(await (await fetch(audioURL)).arrayBuffer());
  const segments = [];
  for await (const { start, end } of (await NonRealTimeVAD.new({ modelURL })).run(audio, 22050)) {
    segments.push([start, end]);
  }
  return segments;
}
