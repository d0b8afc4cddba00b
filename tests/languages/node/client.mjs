// Prints what a model makes of a diagonal line: node client.mjs MODEL
import { readFileSync } from 'node:fs';
import { InferenceSession, Tensor } from 'onnxruntime-node';

const session = await InferenceSession.create(process.argv[2]);
const pixels = Float32Array.from({ length: 32 * 32 }, (_, i) => i % 33 === 0);
const outputs = await session.run({ [session.inputNames[0]]: new Tensor(pixels, [1, 1, 32, 32]) });
const isOurs = readFileSync('/proc/self/maps', 'utf8').includes('libsanderling');
console.log(isOurs ? 'Sanderling' : 'ORT');
console.log(outputs[session.outputNames[0]].data.join(' '));
