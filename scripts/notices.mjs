// Prints the licences of the libraries that are linked into our packages or carried by them:
// node notices.mjs RUST_TARGET ENVIRONMENT [CROSS_ENVIRONMENT]
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const [target, ...environments] = process.argv.slice(2);
const CARRIED =
  /^(cli11|flatbuffers|fmt|libgcc|libhwy|libstdcxx|libvulkan-loader|mingw-w64-.*-git|miniz|nanobind|nlohmann_json|rust|webgpu-headers)-\d.*json$/;

function textsIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
}

const print = (title, texts) => console.log([`==== ${title}`, ...texts].join('\n\n'), '\n');

const seen = new Set();
for (const environment of environments) {
  const records = join(environment, 'conda-meta');
  for (const file of readdirSync(records).filter((name) => CARRIED.test(name))) {
    const record = JSON.parse(readFileSync(join(records, file), 'utf8'));
    const { name, version, license } = record;
    if (seen.has(name)) continue;
    seen.add(name);
    print(`${name} ${version} (${license}), as conda-forge builds it`, [
      ...textsIn(join(record.extracted_package_dir, 'info/licenses')),
      ...textsIn(join(environment, 'share/licenses', name.replace('xx', '++'))),
    ]);
  }
}

const manifest = join(import.meta.dirname, '../wgpu/Cargo.toml');
const request = ['metadata', '--quiet', '--format-version=1', `--filter-platform=${target}`];
const { packages } = JSON.parse(
  execFileSync('cargo', [...request, '--manifest-path', manifest], { maxBuffer: Infinity }),
);
const printed = new Set();
for (const { name, version, license, manifest_path: path } of packages.filter((it) => it.source)) {
  const texts = readdirSync(dirname(path))
    .filter((file) => /^licen[cs]e/i.test(file))
    .map((file) => readFileSync(join(dirname(path), file), 'utf8'));
  const fresh = texts.filter((text) => !printed.has(text) && printed.add(text));
  print(`${name} ${version} (${license})`, fresh.length ? fresh : ['Its terms are given above.']);
}
print('protozero (BSD-2-Clause)', textsIn(join(environments[0], 'share/licenses/protozero')));
print("ONNX Runtime's C headers (MIT)", ['Copyright (c) Microsoft Corporation.']);
