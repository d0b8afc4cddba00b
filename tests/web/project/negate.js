import * as ort from 'sanderling';

export async function negate({ model, backend, proxy }) {
  Object.assign(ort.env.wasm, { numThreads: 2, proxy });
  const session = await ort.InferenceSession.create(model, { executionProviders: [backend] });
  const { y } = await session.run({ x: new ort.Tensor('float32', [1, 2, 3]) });
  return [...y.data];
}
