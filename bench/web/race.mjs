// Races the wasm and WebNN backends against onnxruntime-web's in Chromium, and prints Markdown tables.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { compressedSize, launchChromium, launchWebNN, ROOT, serve } from '../../scripts/web.mjs';

const WEB = join(ROOT, 'build/web');
const OURS = join(WEB, 'project/node_modules/sanderling/dist');
const THEIRS = join(WEB, 'peer/node_modules/onnxruntime-web/dist');
/** Each side's entry point with the CPU alone, which starts the soonest. */
const ENTRIES = ['/ours/sanderling-cpu.mjs', '/theirs/ort.wasm.bundle.min.mjs'];
const WEBNN_ENTRIES = ['/ours/sanderling.mjs', '/theirs/ort.all.bundle.min.mjs'];
const TRAINING_ENTRIES = ['/ours/sanderling-training.mjs', '/old/ort.training.wasm.min.mjs'];
const MODELS = [
  'mobilenetv2',
  'resnet50',
  'minilm',
  'minilm-q8',
  'mobilenetv2-qdq',
  'resnet50-qdq',
  'llama-token-q4',
  'llama-prompt-q4',
  'ocr-det',
  'ocr-rec',
];
/** The two take turns, so that a busy spell on the machine slows both. */
const ROUNDS = 4;
const COLD_STARTS = 7;

const { values: args } = parseArgs({
  options: {
    parts: { type: 'string', default: 'speed,webnn,training,start,size' },
    models: { type: 'string', default: MODELS.join() },
    threads: { type: 'string', default: '1,2' },
    seconds: { type: 'string', default: '4' },
  },
});

const readJson = async (file) => JSON.parse(await readFile(join(WEB, file), 'utf8'));
const runsModels = args.parts.split(',').some((part) => !['training', 'size'].includes(part));
const cases = runsModels ? await readJson('bench/cases.json') : {};
const server = await serve({
  '/ours': OURS,
  '/theirs': THEIRS,
  '/old': join(WEB, 'peer/node_modules/onnxruntime-web-1.19/dist'),
  '/trainees': join(WEB, 'trainees'),
  '/cases': join(WEB, 'bench'),
  '/bench': import.meta.dirname,
});
const browser = await launchChromium();

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const row = (...cells) => console.log(`| ${cells.join(' | ')} |`);
const gain = ([ours, theirs]) => `${(theirs / ours).toFixed(2)}×`;
const meanGain = (logs) =>
  `**${gain([1, Math.exp(logs.reduce((sum, log) => sum + log) / logs.length)])}**`;

function heading(...cells) {
  console.log();
  row(...cells);
  row(...cells.map(() => '---'));
}

/** In a new profile, with no cache of files or of machine code. */
async function start(entry, model, threads, { where = browser, options, call = 'start' } = {}) {
  const page = await where.newPage();
  await page.goto(server.url);
  await page.evaluate(async () => (globalThis.bench = await import('/bench/page.mjs')));
  await page.waitForTimeout(300); // for the new process to settle
  const first = await page.evaluate(
    ([call, ...parts]) => globalThis.bench[call](...parts),
    [call, entry, model, threads, options],
  );
  return { page, first };
}

async function steadyTimes(model, threads, entries = ENTRIES, how = {}) {
  const time = (page, seconds) => page.evaluate((s) => globalThis.bench.time(s), seconds);
  const sides = [];
  for (const entry of entries) {
    const { page, first } = await start(entry, model, threads, how);
    how.check?.(first);
    await time(page, 1.5); // until the engine has optimised the hot code
    sides.push({ page, times: [] });
  }
  for (let round = 0; round < ROUNDS; ++round) {
    for (const { page, times } of sides) {
      await page.waitForTimeout(100); // for the other side's threads to stop spinning
      times.push(...(await time(page, args.seconds / ROUNDS)));
    }
  }
  for (const { page } of sides) await page.close();
  return sides.map(({ times }) => median(times));
}

async function speed() {
  heading('Steady run, ms', 'Threads', 'Sanderling', 'ONNX Runtime', 'Gain');
  const logs = [];
  for (const threads of args.threads.split(',').map(Number)) {
    for (const model of args.models.split(',')) {
      const times = await steadyTimes(model, threads);
      logs.push(Math.log(times[1] / times[0]));
      row(cases[model].title, threads, ...times.map((ms) => ms.toFixed(1)), gain(times));
    }
  }
  row('Geometric mean', '', '', '', meanGain(logs));
}

async function webnn() {
  const where = await launchWebNN();
  const race = async (model, title, freeDimensionOverrides) => {
    const options = { executionProviders: ['webnn'], freeDimensionOverrides };
    const times = await steadyTimes(model, 2, WEBNN_ENTRIES, { where, options });
    row(title, ...times.map((ms) => ms.toFixed(1)), gain(times));
    return Math.log(times[1] / times[0]);
  };
  try {
    heading(`WebNN in Chromium ${where.version()}, ms`, 'Sanderling', 'ONNX Runtime', 'Gain');
    const logs = [];
    for (const model of args.models.split(',').filter((name) => !/-q[48]$/.test(name))) {
      logs.push(await race(model, cases[model].title, cases[model].dimensions));
    }
    row('Geometric mean', '', '', meanGain(logs));
    await race('ocr-rec', `${cases['ocr-rec'].title}, with no overrides`);
  } finally {
    await where.close();
  }
}

async function training() {
  heading('Training step with AdamW, ms', 'Threads', 'Sanderling', 'ONNX Runtime 1.19', 'Gain');
  const logs = [];
  for (const threads of args.threads.split(',').map(Number)) {
    for (const [number, title] of (await readJson('trainees/titles.json')).entries()) {
      let ours;
      const check = (losses) => {
        ours ??= losses;
        if (!losses.every((loss, i) => Math.abs(loss - ours[i]) < 1e-3 * Math.max(loss, 1)))
          throw new Error(`${title}: the losses ${ours} and ${losses} differ`);
      };
      const how = { call: 'startTraining', check };
      const times = await steadyTimes(`/trainees/${number}`, threads, TRAINING_ENTRIES, how);
      logs.push(Math.log(times[1] / times[0]));
      row(title, threads, ...times.map((ms) => ms.toFixed(1)), gain(times));
    }
  }
  row('Geometric mean', '', '', '', meanGain(logs));
}

async function coldStart() {
  heading('Import to first result, ms', 'Threads', 'Sanderling', 'ONNX Runtime', 'Gain');
  for (const threads of args.threads.split(',').map(Number)) {
    for (const model of ['one-node', 'ocr-rec']) {
      const times = [[], []];
      for (let trial = 0; trial < 2 * COLD_STARTS; ++trial) {
        const { page, first: ms } = await start(ENTRIES[trial % 2], model, threads);
        times[trial % 2].push(ms);
        await page.close();
      }
      const medians = times.map(median);
      row(cases[model].title, threads, ...medians.map((ms) => ms.toFixed(0)), gain(medians));
    }
  }
}

async function size() {
  heading('Download under brotli, KB', 'Sanderling', 'ONNX Runtime', 'Gain');
  const downloads = {
    'WebGPU and the CPU': [
      ['sanderling.mjs', 'sanderling-relaxed.wasm'],
      ['ort.webgpu.bundle.min.mjs', 'ort-wasm-simd-threaded.asyncify.wasm'],
    ],
    'The CPU alone': [
      ['sanderling-cpu.mjs', 'sanderling-cpu-relaxed.wasm'],
      ['ort.wasm.bundle.min.mjs', 'ort-wasm-simd-threaded.wasm'],
    ],
  };
  for (const [title, sides] of Object.entries(downloads)) {
    const sizes = await Promise.all(
      [OURS, THEIRS].map((folder, i) => compressedSize(sides[i].map((file) => join(folder, file)))),
    );
    row(title, ...sizes.map((bytes) => Math.round(bytes / 1000)), gain(sizes));
  }
}

try {
  console.log(`Chromium ${browser.version()}`);
  for (const part of args.parts.split(','))
    await { speed, webnn, training, start: coldStart, size }[part]();
} finally {
  await browser.close();
  server.close();
}
