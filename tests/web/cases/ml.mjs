import { equal, fails } from './expect.mjs';

function modelsOf({ origin, backend, create }) {
  const file = (name) => `${origin}/fixtures/ml/${name}`;
  const options = { executionProviders: [backend], intraOpNumThreads: 2 };
  return { file, open: (name) => create(file(name), options) };
}

async function checkForest(context, name) {
  const { file, open } = modelsOf(context);
  const { x, labels, maps } = await (await fetch(file('forest.json'))).json();
  const session = await open(name);
  equal(session.outputMetadata[1], { name: 'output_probability', isTensor: false });
  for (const rows of [labels.length, 1]) {
    const outputs = await session.run({ X: context.floats(x.slice(0, rows * 4), [rows, 4]) });
    const { dims, keys, data } = outputs.output_probability;
    equal(outputs.output_label.data, labels.slice(0, rows));
    equal([dims, keys.data], [[rows, 3], Object.keys(maps[0])]);
    equal(data, maps.slice(0, rows).flatMap(Object.values));
  }
}

export default {
  'a forest agrees with ONNX Runtime': (context) => checkForest(context, 'forest.onnx'),
  'so does its .ort file': (context) => checkForest(context, 'forest.ort'),

  async 'a map is a tensor with keys'(context) {
    const session = await modelsOf(context).open('maps.onnx');
    const x = context.floats([2, 0.5]);
    await fails('invalid_argument', /'x' should be a map/, () => session.run({ x }));
    x.keys = new context.ort.Tensor('string', ['b', 'a']);
    const { y } = await session.run({ x });
    equal({ keys: y.keys.data, values: y.data }, { keys: [3n, 7n], values: [2, 0.5] });
  },

  async 'text is cut into words'(context) {
    const session = await modelsOf(context).open('words.onnx');
    const { y } = await session.run({ x: new context.ort.Tensor('string', ['un café!', 'oui']) });
    equal(y.data, ['un', 'café', 'oui', '#']);
  },
};
