// Only compiled: against ONNX Runtime's declarations, and against ours under its name.
import * as ort from 'onnxruntime-web';

const gpu: ort.InferenceSession.WebGpuExecutionProviderOption = {
  name: 'webgpu',
  validationMode: 'basic',
};
const cpu: ort.InferenceSession.ExecutionProviderOptionMap['cpu'] = { name: 'cpu', useArena: true };
const npu: ort.InferenceSession.WebNNOptionsWithoutMLContext = { name: 'webnn', numThreads: 2 };
const other: ort.InferenceSession.ExecutionProviderName = 'xnnpack';
const weights: ort.ExternalDataFileDescription = { path: 'weights', data: new Uint8Array() };

interface OwnProvider {
  name: string;
}
interface Labelled extends ort.Tensor {
  label?: string;
}

export async function use(own: OwnProvider, type: ort.Tensor.Type, data: ort.Tensor.DataType) {
  const paths: ort.Env.WasmPrefixOrFilePaths = { wasm: 'ort.wasm' };
  ort.env.wasm.wasmPaths = paths;
  ort.env.webgl.pack = true;
  ort.env.webgpu.profiling.ondata = (time: ort.Env.WebGpuProfilingDataV1) => time.kernelName;
  const session = await ort.InferenceSession.create(new Uint8Array(), {
    executionProviders: [gpu, cpu, npu, other, own, { name: 'coreml', useCPUOnly: true }],
    externalData: [weights],
  });
  const reading: ort.TensorFromUrlOptions = { norm: { mean: [1, 2, 3] }, tensorFormat: 'BGR' };
  const image: Labelled = await ort.Tensor.fromImage('image.png', reading);
  const { y } = await session.run({ image, any: new ort.Tensor(type, data) });
  const writing: ort.TensorToImageDataOptions = { format: 'RGB' };
  y.mlTensor.destroy();
  return [
    y.toImageData(writing).width,
    ort.env.versions.node,
    ort.env.webgpu.adapter.limits,
    ort.env.webgpu.device.then((device) => device.queue),
  ];
}
