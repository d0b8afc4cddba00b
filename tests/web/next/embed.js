import { env, pipeline } from '@huggingface/transformers';

export async function embed(folder, sentences) {
  Object.assign(env, { allowRemoteModels: false, allowLocalModels: true, localModelPath: folder });
  const options = { dtype: 'fp32', session_options: { intraOpNumThreads: 2 } };
  const extractor = await pipeline('feature-extraction', 'Xenova/all-MiniLM-L6-v2', options);
  const { dims, data } = await extractor(sentences, { pooling: 'mean', normalize: true });
  const { placement } = extractor.model.sessions.model;
  await extractor.dispose();
  return { dims, data: [...data], placement };
}
