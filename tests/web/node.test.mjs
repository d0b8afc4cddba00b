// What is particular to Node: paths, module formats, and the optional `webgpu` package.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { openAsBlob } from 'node:fs';
import {
  copyFile,
  cp,
  mkdir,
  mkdtemp,
  rm,
  stat,
  symlink,
  truncate,
  utimes,
  writeFile,
} from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { gainOf } from './cases/files.mjs';
import { FIXTURES, importPackage, PACKAGE, PROJECT } from './support.mjs';

const ort = await importPackage();
const { create } = ort.InferenceSession;
const scratch = await mkdtemp(join(tmpdir(), 'sanderling-'));
after(() => rm(scratch, { recursive: true }));

const SPLIT = join(FIXTURES, 'small/dossier été/split.onnx');
const WEIGHTS = 'poids #1 100%.bin';
const FIXED = JSON.stringify(join(FIXTURES, 'small/fixed.onnx'));

/** The process must end by itself, though it releases nothing. */
async function outputOf(cwd, type, program) {
  const flags = [`--input-type=${type}`, '--eval', program];
  return (await promisify(execFile)(process.execPath, flags, { cwd, timeout: 60e3 })).stdout.trim();
}

test('strings are cast to numbers as C reads them', async () => {
  const session = await create(join(FIXTURES, 'small/parse.onnx'));
  const parse = async (texts) => [
    ...(await session.run({ x: new ort.Tensor('string', texts, [texts.length]) })).y.data,
  ];
  const cases = [
    ['3.14', 3.14],
    [' \t-1E-5', -1e-5],
    ['+.5e1é', 5],
    ['7.e', 7],
    ['-0', -0],
    ['1e999', Infinity],
    ['-INF', -Infinity],
    ['+Infinity', Infinity],
    ['NaN', NaN],
    ['0x1.8p3', 12],
    ['-0X.4', -0.25],
    ['0x1.0000000000000p-1074', 5e-324],
    ['0x0p9999', 0],
    ['0xg', 0],
  ];
  assert.deepEqual(
    await parse(cases.map(([text]) => text)),
    cases.map(([, number]) => number),
  );
  for (const text of ['', '.', '-', 'e5']) await assert.rejects(parse([text]), /is not a number/);
});

test('a model and its data load from a path or a file URL', async () => {
  for (const model of [SPLIT, relative('.', SPLIT), pathToFileURL(SPLIT)]) {
    assert.equal(await gainOf(await create(model), ort), 4);
  }
  await assert.rejects(create('nowhere.onnx'), { code: 'no_such_file', message: /nowhere\.onnx/ });
  await assert.rejects(create(scratch), { code: 'no_such_file', message: /not a regular file/ });
});

test("a link may leave the model's folder only beside the model's own", async () => {
  const folder = join(scratch, 'links');
  await mkdir(folder);
  await symlink(join(SPLIT, '..', WEIGHTS), join(folder, WEIGHTS));
  await symlink(SPLIT, join(folder, 'linked.onnx'));
  await copyFile(SPLIT, join(folder, 'copied.onnx'));
  assert.equal(await gainOf(await create(join(folder, 'linked.onnx')), ort), 4);
  await assert.rejects(create(join(folder, 'copied.onnx')), {
    code: 'invalid_model',
    message: /link that leaves/,
  });
});

const CHANGES = {
  touched: (path) => utimes(path, 1, 1),
  overwritten: async (path) =>
    writeFile(path, Buffer.alloc((await stat(path)).size), { flag: 'r+' }),
  'cut short': (path) => truncate(path, 100),
  deleted: (path) => rm(path),
};

/** A model with an open dimension, whose weights its first run reads. It gives its input back. */
async function wideModel(name) {
  const path = join(scratch, `${name}.onnx`);
  await copyFile(join(FIXTURES, 'small/wide.onnx'), path);
  return path;
}

for (const [name, change] of Object.entries(CHANGES)) {
  test(`a session keeps its answers when its file is ${name}`, async () => {
    const path = await wideModel(name);
    const sessions = [await create(path), await create(await openAsBlob(path))];
    await change(path);
    for (const session of sessions) {
      const x = new ort.Tensor(new Float32Array(512).fill(3), [1, 512]);
      assert.deepEqual((await session.run({ x })).y.data, x.data);
      await session.release();
    }
  });
}

test('2,000 external files need few descriptors, and may go once the session is made', async () => {
  const folder = join(scratch, 'scattered');
  await cp(join(FIXTURES, 'small/scattered'), folder, { recursive: true });
  const program = `
    import { rmSync } from 'node:fs';
    import { InferenceSession, Tensor } from 'sanderling';
    const session = await InferenceSession.create(process.argv[1] + '/model.onnx');
    rmSync(process.argv[1], { recursive: true });
    const { x2000 } = await session.run({ x0: new Tensor(new Float32Array(300), [1, 300]) });
    console.log(x2000.data[299]);`;
  const line = 'ulimit -n 128 && exec "$0" --input-type=module --eval "$1" "$2"';
  const flags = ['-c', line, process.execPath, program, folder];
  const { stdout } = await promisify(execFile)('sh', flags, { cwd: PROJECT });
  assert.equal(stdout.trim(), String((2000 * 1999) / 2));
});

test('every entry point works by import and by require, and all copies are one', async () => {
  const names = [
    'sanderling',
    'sanderling/wasm',
    'sanderling/webgpu',
    'sanderling/all',
    'sanderling/jspi',
    'onnxruntime-web',
    'onnxruntime-node',
    'onnxruntime-common',
  ];
  const program = `(async () => {
    const names = ${JSON.stringify(names)};
    const modules = await Promise.all(names.map((name) => import(name)));
    const copies = [...modules, ...modules.map((module) => module.default), ...names.map(require)];
    globalThis.kept = []; // or they would be freed
    for (const { InferenceSession, Tensor, env } of copies) {
      env.wasm.numThreads = 2;
      const session = await InferenceSession.create(${FIXED});
      kept.push(session);
      const { y } = await session.run({ x: new Tensor('float32', [1, 2, 3]) });
      if (y.data[2] !== -3 || !copies.every((copy) => y instanceof copy.Tensor && copy.env === env)) throw y;
    }
    console.log(copies[0].memoryUsage().sessions);
  })()`;
  assert.equal(await outputOf(PROJECT, 'commonjs', program), String(3 * names.length));
});

const placementProgram = (entry, setUp, providers) => `
  import { InferenceSession, env } from '${entry}';
  ${setUp};
  const creating = InferenceSession.create(${FIXED}, { executionProviders: ${JSON.stringify(providers)} });
  console.log(await creating.then((session) => session.placement.backend, (error) => error.message));`;

test('WebGPU needs the optional package, and the full entry point', async () => {
  const bare = join(scratch, 'bare');
  await cp(PACKAGE, join(bare, 'node_modules/sanderling'), { recursive: true });
  const tell = (cwd, ...parts) => outputOf(cwd, 'module', placementProgram(...parts));
  assert.equal(await tell(PROJECT, 'sanderling', '', ['webgpu']), 'webgpu');
  assert.equal(await tell(PROJECT, 'sanderling', 'env.wasm.proxy = true', ['webgpu']), 'webgpu');
  assert.match(await tell(PROJECT, 'sanderling/wasm', '', ['webgpu']), /has only the CPU/);
  assert.match(await tell(bare, 'sanderling', '', ['webgpu']), /npm install webgpu/);
  assert.equal(await tell(bare, 'sanderling', '', ['webgpu', 'cpu']), 'cpu');
});

// Dawn aborts the process if a worker ends in the middle of a compile.
test('a script may end with its result: only the main thread compiles behind it', async () => {
  for (const proxy of [false, true]) {
    const program = `import * as ort from 'sanderling';
      ort.env.wasm.proxy = ${proxy};
      const model = ${JSON.stringify(join(FIXTURES, 'small/lengths.onnx'))};
      const session = await ort.InferenceSession.create(model, { executionProviders: ['webgpu'] });
      await session.run({ x: new ort.Tensor(new Float32Array(32 * 70), [1, 70, 32]) });
      console.log(session.placement.steps.some(({ kernel }) => kernel.endsWith('draft')));
      setTimeout(() => undefined, 300);`;
    assert.equal(await outputOf(PROJECT, 'module', program), String(!proxy));
  }
});
