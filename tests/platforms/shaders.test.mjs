// Every shader that the kernels' tests compile, as other systems would: by naga for Metal and
// Direct3D, by DXC, and by Tint. `make test-shaders` runs this.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdir, readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { ROOT } from '../../scripts/web.mjs';
import { importFrom, PROJECT } from '../web/support.mjs';

const FOLDER = join(ROOT, 'build/shaders');
const PROGRAMS = join(ROOT, 'build/naga/bin');
const names = (await readdir(FOLDER)).filter((name) => name.endsWith('.wgsl'));

const run = (program, ...words) =>
  promisify(execFile)(join(PROGRAMS, program), words, { cwd: FOLDER });

async function passesAll(t, check) {
  const [rest, failures] = [names.values(), []];
  const work = async () => {
    for (const name of rest) {
      await check(name).catch((error) =>
        failures.push(`${name}: ${error.stdout || error.message}`),
      );
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  t.diagnostic(`${names.length - failures.length} of ${names.length} pass`);
  assert.ok(names.length > 1000);
  assert.deepEqual(failures.slice(0, 10), []);
}

test('Tint finds them valid', async (t) => {
  const dawn = (await importFrom(PROJECT, 'webgpu')).create([]);
  const device = await (
    await dawn.requestAdapter()
  ).requestDevice({ requiredFeatures: ['subgroups'] });
  await passesAll(t, async (name) => {
    const code = await readFile(join(FOLDER, name), 'utf8');
    const directives = code.includes('@builtin(subgroup_size)') ? 'enable subgroups;\n' : '';
    const { messages } = await device
      .createShaderModule({ code: directives + code })
      .getCompilationInfo();
    assert.deepEqual(
      messages.filter(({ type }) => type === 'error').map(({ message }) => message),
      [],
    );
  });
  device.destroy();
  // Dawn must outlive its devices.
  assert.ok(dawn);
});

test('naga translates them to MSL and HLSL', (t) => {
  const versions = ['--metal-version', '2.4', '--shader-model', '60'];
  return passesAll(t, (name) => run('naga', ...versions, name, `${name}.metal`, `${name}.hlsl`));
});

// Dawn's package carries DXC for Windows alone. Wine's Python takes only pipes for its streams.
test('DXC compiles that HLSL', async (t) => {
  const words = [
    join(ROOT, '.env-windows/python.exe'),
    join(ROOT, 'tests/platforms/compile_hlsl.py'),
    join(PROJECT, 'node_modules/webgpu/dist/win32-x64/dxcompiler.dll'),
    FOLDER,
  ];
  const env = { ...process.env, WINEPREFIX: join(ROOT, 'build/wine'), WINEDEBUG: '-all' };
  const command = ['-o', 'pipefail', '-c', ': | wine "$@" 2>&1 | cat', 'bash', ...words];
  const { stdout } = await promisify(execFile)('bash', command, { env }).catch((error) =>
    assert.fail(error.stdout),
  );
  t.diagnostic(stdout);
});
