// Next.js leaves transformers.js out of its bundles, but not this.
import * as ort from 'onnxruntime-web';

export async function POST(request) {
  const session = await ort.InferenceSession.create(await request.json());
  const { y } = await session.run({ x: new ort.Tensor('float32', [1, 2, 3]) });
  return Response.json([...y.data]);
}
