// Prints the licences of the libraries that are linked into our packages or carried by them:
// node notices.mjs ENVIRONMENT PROTOZERO_LICENCE
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const [environment, protozero] = process.argv.slice(2);
const CARRIED =
  /^(cli11|flatbuffers|fmt|libgcc|libhwy|libstdcxx|libvulkan-loader|miniz|nanobind|nlohmann_json|webgpu-headers|wgpu-native)-\d.*json$/;

function textsIn(folder) {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
}

const print = (title, texts) => console.log([`==== ${title}`, ...texts].join('\n\n'), '\n');

const records = join(environment, 'conda-meta');
for (const file of readdirSync(records).filter((name) => CARRIED.test(name))) {
  const record = JSON.parse(readFileSync(join(records, file), 'utf8'));
  const { name, version, license } = record;
  print(`${name} ${version} (${license}), as conda-forge builds it`, [
    ...textsIn(join(record.extracted_package_dir, 'info/licenses')),
    ...textsIn(join(environment, 'share/licenses', name.replace('xx', '++'))),
  ]);
}
print('protozero (BSD-2-Clause)', [readFileSync(protozero, 'utf8')]);
print("ONNX Runtime's C headers (MIT)", ['Copyright (c) Microsoft Corporation.']);
