// What is particular to a page: how the package gets there, and what it downloads.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { test } from 'node:test';
import { compressedSize, ISOLATION } from '../../scripts/web.mjs';
import { PACKAGE, startBrowser, startServer, withPage } from './support.mjs';

const DOWNLOAD_BUDGET = 600_000;

const isolated = await startServer();
const browser = await startBrowser();

/** Runs in the page or in a worker. */
async function runWide(ort, options, origin = '') {
  const session = await ort.InferenceSession.create(`${origin}/fixtures/small/wide.onnx`, options);
  const x = new ort.Tensor(new Float32Array(64 * 512).fill(3), [64, 512]);
  const { y } = await session.run({ x });
  return { sum: y.data.reduce((sum, element) => sum + element), ...session.placement };
}
const SUM = 3 * 64 * 512;
const program = (options, setUp = '') => `(async () => {
  const ort = await import('/package/sanderling.mjs');
  ${setUp};
  return (${runWide})(ort, ${JSON.stringify(options)});
})()`;

for (const simd of ['relaxed', 'fixed']) {
  test(`WebGPU with the CPU behind it is at most 600 KB under brotli (${simd} SIMD)`, async (t) => {
    const server = await startServer();
    const options = { executionProviders: ['webgpu', 'wasm'], intraOpNumThreads: 2 };
    const result = await withPage(browser, server.url, (page) =>
      page.evaluate(program(options, `ort.env.wasm.simd = '${simd}'`)),
    );
    assert.deepEqual([result.backend, result.sum], ['webgpu', SUM]);
    const files = server.served.filter((file) => !file.endsWith('.onnx'));
    const module = simd === 'relaxed' ? 'sanderling-relaxed.wasm' : 'sanderling.wasm';
    assert.deepEqual(
      files.map((file) => basename(file)),
      ['sanderling.mjs', module],
    );
    const bytes = await compressedSize(files);
    t.diagnostic(`${bytes} bytes`);
    assert.ok(bytes <= DOWNLOAD_BUDGET);
  });
}

test('threads start only where the page is isolated, and nothing is said where it is not', async () => {
  const plain = await startServer({}, { headers: {} });
  for (const [server, threads] of [
    [isolated, 3],
    [plain, 1],
  ]) {
    await withPage(browser, server.url, async (page) => {
      const said = [];
      page.on('console', (message) => said.push(message.text()));
      const result = await page.evaluate(program({}, 'ort.env.wasm.numThreads = 3'));
      assert.deepEqual([result.sum, said], [SUM, []]);
      assert.match(result.device, new RegExp(`${threads} thread`));
      while (page.workers().length < threads - 1) await page.waitForEvent('worker');
      assert.equal(page.workers().length, threads - 1);
    });
  }
});

test('a policy that forbids workers costs the threads, and the proxy says why', async () => {
  for (const [policy, reason] of [
    ["worker-src 'none'", /worker failed.*worker-src blob:/],
    ["require-trusted-types-for 'script'", /worker failed.*TrustedScriptURL/],
  ]) {
    const headers = { ...ISOLATION, 'content-security-policy': policy };
    await withPage(browser, (await startServer({}, { headers })).url, async (page) => {
      const { sum, device } = await page.evaluate(program({ intraOpNumThreads: 2 }));
      assert.deepEqual([sum, device], [SUM, 'WebAssembly, 1 thread']);
      await assert.rejects(page.evaluate(program({}, 'ort.env.wasm.proxy = true')), reason);
    });
  }
});

test('under a strict policy, threads and the proxy come from a file', async () => {
  const policy = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'";
  const server = await startServer(
    {},
    { headers: { ...ISOLATION, 'content-security-policy': policy } },
  );
  for (const proxy of [false, true]) {
    await withPage(browser, server.url, async (page) => {
      const setUp = `ort.env.wasm.proxy = ${proxy}`;
      assert.equal((await page.evaluate(program({ intraOpNumThreads: 3 }, setUp))).sum, SUM);
      const started = () => page.workers().filter((each) => each.url().endsWith('-worker.js'));
      while (started().length < 2 + proxy) await page.waitForEvent('worker');
    });
  }
});

test('a memory that cannot be large, or cannot be shared, will do', async () => {
  for (const isRefused of ['({ maximum }) => maximum > 4096', '({ shared }) => shared']) {
    const setUp = `WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
      construct(Memory, [wish]) {
        if ((${isRefused})(wish)) throw new RangeError('refused');
        return new Memory(wish);
      },
    })`;
    const plain = await startServer({}, { headers: {} });
    for (const backend of ['wasm', 'webgpu']) {
      await withPage(browser, plain.url, async (page) => {
        const { sum } = await page.evaluate(program({ executionProviders: [backend] }, setUp));
        assert.equal(sum, SUM);
      });
    }
  }
});

test("the GPU's self-check is remembered from one visit to the next", () =>
  withPage(browser, isolated.url, async (page) => {
    const setUp = `globalThis.checks = 0;
      const { createShaderModule } = GPUDevice.prototype;
      GPUDevice.prototype.createShaderModule = function (shader) {
        checks += shader.code.includes('crowd_registers');
        return createShaderModule.call(this, shader);
      }`;
    const checksOfAVisit = async () => {
      await page.reload();
      await page.evaluate(program({ executionProviders: ['webgpu'] }, setUp));
      return page.evaluate('checks');
    };
    assert.deepEqual([(await checksOfAVisit()) > 0, await checksOfAVisit()], [true, 0]);
  }));

test('without an adapter the next backend runs, or the error says why', async () => {
  await withPage(await startBrowser({ webgpu: false }), isolated.url, async (page) => {
    const result = await page.evaluate(program({ executionProviders: ['webgpu', 'wasm'] }));
    assert.deepEqual([result.backend, result.sum], ['cpu', SUM]);
    await assert.rejects(
      page.evaluate(program({ executionProviders: ['webgpu'] })),
      /no WebGPU adapter/,
    );
  });
});

test('a script tag works, from another origin too', async () => {
  const headers = {
    'access-control-allow-origin': '*',
    'cross-origin-resource-policy': 'cross-origin',
  };
  const cdn = await startServer({}, { headers });
  for (const [script, proxy] of [
    ['sanderling', false],
    ['sanderling', true],
    ['sanderling-cpu', false],
  ]) {
    await withPage(browser, isolated.url, async (page) => {
      await page.addScriptTag({ url: `${cdn.url}/package/${script}.min.js` });
      await page.evaluate(`ort.env.wasm.proxy = ${proxy}`);
      assert.equal(
        (await page.evaluate(`(${runWide})(sanderling, { intraOpNumThreads: 2 })`)).sum,
        SUM,
      );
    });
  }
});

test('a folder in wasmPaths is tried if the module is not beside the script', async () => {
  const moved = (request, response) =>
    request.url.endsWith('.mjs')
      ? response
          .writeHead(200, { 'content-type': 'text/javascript' })
          .end(readFileSync(`${PACKAGE}/dist/sanderling.mjs`))
      : response.writeHead(404).end();
  const server = await startServer({ '/package': moved, '/assets': `${PACKAGE}/dist` });
  await withPage(browser, server.url, async (page) => {
    await assert.rejects(page.evaluate(program({})), /cannot load.*wasmPaths.*404/);
    assert.equal(
      (await page.evaluate(program({}, "ort.env.wasm.wasmPaths = '/assets/'"))).sum,
      SUM,
    );
  });
});

test("the package runs in the caller's own worker", async () => {
  for (const backend of ['wasm', 'webgpu']) {
    const code = `import * as ort from '${isolated.url}/package/sanderling.mjs';
      const options = { executionProviders: ['${backend}'], intraOpNumThreads: 2 };
      postMessage(await (${runWide})(ort, options, '${isolated.url}').catch(String));`;
    const result = await withPage(browser, isolated.url, (page) =>
      page.evaluate((code) => {
        const url = URL.createObjectURL(new Blob([code], { type: 'text/javascript' }));
        return new Promise(
          (resolve) =>
            (new Worker(url, { type: 'module' }).onmessage = ({ data }) => resolve(data)),
        );
      }, code),
    );
    assert.equal(result.sum, SUM, result);
  }
});
