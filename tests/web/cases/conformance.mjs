// Runs ONNX's own test cases, or random graphs, in a page or in Node.
import { loadCases } from '../../../bench/web/cases.mjs';

function isClose(actual, expected, { rtol, atol }) {
  if (typeof expected !== 'number' || actual === expected) return actual === expected;
  if (!Number.isFinite(expected)) return Object.is(actual, expected);
  return Math.abs(actual - expected) <= atol + rtol * Math.abs(expected);
}

async function run(ort, entry, options) {
  const session = await ort.InferenceSession.create(entry.model, options);
  try {
    const outputs = await session.run(entry.feeds(ort));
    for (const [name, { type, dims, data }] of Object.entries(entry.expected(ort))) {
      const actual = outputs[name];
      if (`${actual.type}[${actual.dims}]` !== `${type}[${dims}]`) {
        throw new Error(`${name} is ${actual.type}[${actual.dims}], not ${type}[${dims}]`);
      }
      const tolerance = type.startsWith('float') ? entry : { rtol: 0, atol: 0 };
      const wrong = data.findIndex((element, i) => !isClose(actual.data[i], element, tolerance));
      if (wrong >= 0)
        throw new Error(`${name}[${wrong}] is ${actual.data[wrong]}, not ${data[wrong]}`);
    }
  } finally {
    await session.release();
  }
}

/**
 * Runs one case in `every`. On WebGPU the CPU helps only with those that are known to need it, and
 * on WebNN with those that are refused without it.
 * Returns how many passed, and the surprises: failures, and expected failures that passed.
 */
export async function runConformance(ort, { origin, provider, every, first = 0, set = 'onnx' }) {
  const cases = Object.entries(await loadCases(`${origin}/fixtures/${set}`));
  const report = { run: 0, passed: 0, helped: 0, skipped: 0, surprises: [] };
  for (const [name, entry] of cases.filter((_, index) => index % every === first)) {
    if (provider.name === 'webnn' && entry.notOnWebNN) {
      report.skipped += 1;
      continue;
    }
    const attempt = (alone) => {
      const extra = { 'session.disable_cpu_ep_fallback': alone };
      return run(ort, entry, { executionProviders: [provider], extra }).catch((error) => error);
    };
    let helped = provider.name === 'webgpu' && Boolean(entry.needsCpu);
    let error = await attempt(provider.name !== 'wasm' && !helped);
    if (provider.name === 'webnn' && /disable_cpu_ep_fallback/.test(error?.message)) {
      helped = true;
      error = await attempt(false);
    }
    const isExpected = entry.fails && error && [undefined, 'unsupported'].includes(error.code);
    if (entry.fails ? !isExpected : error)
      report.surprises.push(`${name}: ${error?.message ?? 'it passed'}`);
    report.run += 1;
    report.passed += error ? 0 : 1;
    report.helped += !error && helped ? 1 : 0;
  }
  return report;
}
