// Only compiled, against the installed package's types.
import * as ort from 'onnxruntime-web/webgpu';
import { InferenceSession, SanderlingError, Tensor, type TypedTensor } from 'sanderling';
import { TrainingSession } from 'sanderling/training';

const options: InferenceSession.SessionOptions = {
  executionProviders: ['wasm', { name: 'webgpu', preferredLayout: 'NHWC' }],
  preferredOutputLocation: { y: 'gpu-buffer' },
  externalData: [{ path: 'weights', data: new Blob() }],
};

export async function use(buffer: GPUBuffer, image: HTMLImageElement): Promise<unknown[]> {
  ort.env.wasm.numThreads = 1;
  const device: GPUDevice = await ort.env.webgpu.device;
  const session: ort.InferenceSession = await InferenceSession.create('model.onnx', options);
  const ids: TypedTensor<'int64'> = new Tensor('int64', [1n, 2n]);
  const floats: Float32Array = new Tensor(new Float32Array(4), [2, 2]).data;
  const feeds: Record<string, Tensor> = {
    ids,
    mask: new Tensor('bool', [true]),
    state: Tensor.fromGpuBuffer(buffer, { dataType: 'float16', dims: [4] }),
    image: await Tensor.fromImage(image, { resizedWidth: 224, resizedHeight: 224 }),
  };
  // @ts-expect-error The array is not of that type.
  new Tensor('float32', new Int32Array(1));
  try {
    const { y } = await session.run(feeds, ['y'], { signal: AbortSignal.timeout(1) });
    const type: Tensor.Type = y.type;
    return [device, floats, type, y.gpuBuffer.size, (await y.getData()) as Float32Array];
  } catch (error) {
    return error instanceof SanderlingError ? [error.code] : [];
  }
}

export async function train(feeds: Record<string, Tensor>): Promise<Float32Array> {
  const session = await TrainingSession.create(
    { model: 'model.onnx', loss: 'mse', optimizer: { name: 'sgd', momentum: 0.9 } },
    options,
  );
  await session.runTrainStep(feeds, ['loss']);
  return (await session.getContiguousParameters(true)).data;
}
