// Reads what cases.py writes, in a page or in Node, and compares outputs.

const CLASSES = {
  float16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  bool: Uint8Array,
  int4: Int8Array,
  uint4: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};

/** Gives the cases by name. Each has the URL of its `model`, and makes its tensors on demand. */
export async function loadCases(folder, get = fetch) {
  const cases = await (await get(`${folder}/cases.json`)).json();
  const elements = await (await get(`${folder}/cases.bin`)).arrayBuffer();
  const plain = ({ type, dims, strings, range }) => ({
    type,
    dims,
    data: strings ?? new CLASSES[type](elements.slice(...range)),
  });
  const tensors = (described, { Tensor }) =>
    Object.fromEntries(
      Object.entries(described).map(([name, description]) => {
        const { type, data, dims } = plain(description);
        return [name, new Tensor(type, data, dims)];
      }),
    );
  for (const [name, entry] of Object.entries(cases)) {
    entry.model = `${folder}/${name}.onnx`;
    entry.feeds = (ort) => tensors(entry.inputs, ort);
    entry.expected = (ort) => tensors(entry.outputs, ort);
  }
  return cases;
}

/** The largest relative L2 difference of any output. Not a number if a shape differs. */
export function difference(outputs, expected) {
  const each = Object.entries(expected).map(([name, { data, dims }]) => {
    if (String(outputs[name].dims) !== String(dims)) return NaN;
    const actual = outputs[name].data;
    let error = 0;
    let size = 0;
    for (let i = 0; i < data.length; ++i) {
      error += (actual[i] - data[i]) ** 2;
      size += data[i] ** 2;
    }
    return Math.sqrt(error / size);
  });
  return Math.max(...each);
}
