// The kernels with subgroup matrices, in Dawn's words. An emulated GPU would not get them, so in this
// process it poses as hardware.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { difference, loadCases } from '../../bench/web/cases.mjs';
import { importPackage, startServer } from './support.mjs';

const { url: origin } = await startServer();
const ort = await importPackage();
const cases = await loadCases(`${origin}/fixtures/halves`);
Object.defineProperty(await ort.env.webgpu.device, 'adapterInfo', { value: { vendor: 'some' } });

for (const [name, { model, feeds, expected, tolerance }] of Object.entries(cases)) {
  test(`subgroup matrices multiply halves: ${name}`, async () => {
    const session = await ort.InferenceSession.create(model, {
      executionProviders: ['webgpu'],
      useDeterministicCompute: true,
      extra: { 'session.disable_cpu_ep_fallback': true },
    });
    assert.ok(difference(await session.run(feeds(ort)), expected(ort)) <= tolerance);
    assert.match(String(session.placement.steps.map(({ kernel }) => kernel)), /by matrices/);
    await session.release();
  });
}
