import { check, equal, fails } from './expect.mjs';

export default {
  'a tensor shares a typed array, and infers its type and dims'({ ort: { Tensor } }) {
    const data = new Int32Array([1, 2, 3]);
    const tensor = new Tensor(data);
    equal([tensor.type, tensor.dims, tensor.size, tensor.location], ['int32', [3], 3, 'cpu']);
    check(tensor.data === data, 'the same array');
    equal(new Tensor(new Uint8ClampedArray(2)).type, 'uint8');
    equal([new Tensor(['a']).type, new Tensor([true]).type], ['string', 'bool']);
    equal(new Tensor('float32', [5], []).size, 1);
  },

  'plain arrays are converted'({ ort: { Tensor } }) {
    equal(new Tensor('int64', [1, 2n ** 60n]).data, [1n, 2n ** 60n]);
    equal(new Tensor('bool', [true, false]).data, [1, 0]);
    equal(new Tensor('float16', [1.5]).data, [1.5]);
  },

  'float16 takes its bits as a Uint16Array too'({ ort: { Tensor } }) {
    const { data } = new Tensor('float16', new Uint16Array([0, 0x3c00, 0xc000]).subarray(1));
    check(data instanceof Float16Array, 'a Float16Array');
    equal(data, [1, -2]);
  },

  async 'a bad tensor is refused by name'({ ort: { Tensor } }) {
    const refused = (pattern, ...parts) =>
      fails('invalid_argument', pattern, () => new Tensor(...parts));
    await refused(/\[2, 2\] take 4 elements, but there are 3/, 'float32', [1, 2, 3], [2, 2]);
    await refused(/array of lengths/, 'float32', [1], [-1]);
    await refused(/array of lengths/, 'float32', [1], 1);
    await refused(/'float' is not a tensor's type/, 'float', [1]);
    await refused(/takes a Float32Array, and got Float64Array/, 'float32', new Float64Array(1));
    await refused(/whole numbers/, 'int64', [1.5]);
    await refused(/name it first/, [1, 2]);
    await refused(/take 2 elements/, 'uint4', new Uint8Array(3), [3]);
  },

  async 'reshape shares, and dispose ends a tensor'({ floats }) {
    const tensor = floats([1, 2, 3, 4]);
    check(tensor.reshape([2, 2]).data === tensor.data, 'the same array');
    await fails('invalid_argument', /cannot reshape \[4\] to \[3\]/, () => tensor.reshape([3]));
    await fails('invalid_argument', /not 'gpu-buffer'/, () => tensor.gpuBuffer);
    tensor.dispose();
    tensor.dispose();
    equal(tensor.location, 'none');
    await fails('invalid_argument', /disposed/, () => tensor.data);
  },

  async "a caller's device tensor is downloaded and freed once"({ ort: { Tensor } }) {
    const calls = [];
    const resource = {};
    const tensor = Tensor.fromMLTensor(resource, {
      dims: [2],
      download: async () => calls.push('download') && new Float32Array([1, 2]),
      dispose: () => calls.push('dispose'),
    });
    check(tensor.location === 'ml-tensor' && tensor.mlTensor === resource, 'the MLTensor');
    await fails('invalid_argument', /getData/, () => tensor.data);
    equal(await Promise.all([tensor.getData(), tensor.getData(true)]), [
      [1, 2],
      [1, 2],
    ]);
    equal(tensor.location, 'cpu');
    tensor.dispose();
    equal(calls, ['download', 'dispose']);
  },

  async 'pixels become elements'({ ort: { Tensor } }) {
    const image = {
      width: 2,
      height: 1,
      data: new Uint8ClampedArray([255, 0, 51, 7, 0, 255, 102, 9]),
    };
    const planes = await Tensor.fromImage(image);
    equal([planes.dims, planes.data], [[1, 3, 1, 2], new Float32Array([1, 0, 0, 1, 0.2, 0.4])]);
    const options = { tensorFormat: 'BGR', tensorLayout: 'NHWC', dataType: 'uint8' };
    const pixels = await Tensor.fromImage(image, options);
    equal(
      [pixels.type, pixels.dims, pixels.data],
      ['uint8', [1, 1, 2, 3], [51, 0, 255, 102, 255, 0]],
    );
    const norm = { bias: [-255, 0, 1, 1], mean: [1, 5, 1, 2] };
    equal(
      (await Tensor.fromImage(image, { tensorFormat: 'RGBA', norm })).data,
      [0, -255, 0, 51, 52, 103, 4, 5],
    );
  },
};
