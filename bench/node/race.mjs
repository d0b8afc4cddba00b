// Times transformers.js on our addon and on onnxruntime-node, each in a process of its own:
// node race.mjs MODEL_FOLDER
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { join } from 'node:path';

const [model, project, dtype] = process.argv.slice(2);
const SENTENCE = 'The small birds run along the edge of the sea, and then they fly. ';
const CASES = { 'one sentence': [SENTENCE], '8 paragraphs': Array(8).fill(SENTENCE.repeat(7)) };
// One activation that rounds the other way moves a quantised model's output.
const ALLOWED = { fp32: 1e-4, q8: 0.2 };

async function measure() {
  const require = createRequire(join(import.meta.dirname, '../../build/web', project, 'x'));
  const embed = await require('@huggingface/transformers').pipeline('feature-extraction', model, {
    dtype,
  });
  const results = {};
  for (const [name, texts] of Object.entries(CASES)) {
    const times = [];
    let output;
    for (const end = performance.now() + 3000; performance.now() < end;) {
      const start = performance.now();
      output = await embed(texts, { pooling: 'mean' });
      times.push(performance.now() - start);
    }
    results[name] = {
      ms: times.sort((a, b) => a - b)[times.length >> 1],
      output: [...output.data],
    };
  }
  console.log(JSON.stringify(results));
}

function race() {
  console.log(
    '\n| transformers.js, MiniLM | Ours, ms | onnxruntime-node | Gain |\n|---|---|---|---|',
  );
  for (const [dtype, allowed] of Object.entries(ALLOWED)) {
    const [ours, theirs] = ['addon', 'peer'].map((project) =>
      JSON.parse(execFileSync(process.execPath, [import.meta.filename, model, project, dtype])),
    );
    for (const name of Object.keys(CASES)) {
      const [a, b] = [ours[name], theirs[name]];
      const error =
        Math.hypot(...a.output.map((x, i) => x - b.output[i])) / Math.hypot(...b.output);
      if (!(error < allowed)) throw new Error(`${dtype}, ${name}: the outputs differ by ${error}`);
      const gain = (b.ms / a.ms).toFixed(2);
      console.log(`| ${dtype}, ${name} | ${a.ms.toFixed(1)} | ${b.ms.toFixed(1)} | ${gain}× |`);
    }
  }
}

await (project ? measure() : race());
