// The package's declarations, beside ONNX Runtime's.
import assert from 'node:assert/strict';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import ts from 'typescript';
import { PACKAGE, PEER, PROJECT } from './support.mjs';

async function errorsOf(file, project, module) {
  const path = join(project, file);
  await copyFile(join(import.meta.dirname, 'project', file), path);
  const settings = { strict: true, noEmit: true, target: 'es2022', module, types: [] };
  const { options } = ts.convertCompilerOptionsFromJson(settings, project);
  // ONNX Runtime's own declarations are not ours to judge.
  const program = ts.createProgram([path], { ...options, skipLibCheck: project === PEER });
  return ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), ts.createCompilerHost(options));
}

/** With those inside namespaces, such as 'Tensor.Type'. */
function exportsOf(path) {
  const program = ts.createProgram([path], { types: [] });
  const checker = program.getTypeChecker();
  const within = (parent, prefix) =>
    checker
      .getExportsOfModule(parent)
      .flatMap((symbol) => [
        prefix + symbol.name,
        ...(symbol.flags & ts.SymbolFlags.Module ? within(symbol, `${symbol.name}.`) : []),
      ]);
  return within(checker.getSymbolAtLocation(program.getSourceFile(path)), '');
}

test('a typed program compiles, however it finds its modules', async () => {
  for (const module of ['nodenext', 'preserve']) {
    assert.equal(await errorsOf('typed.ts', PROJECT, module), '');
  }
});

test("a program that compiles against ONNX Runtime's types does against ours", async () => {
  assert.equal(await errorsOf('ported.ts', PEER, 'preserve'), '');
  assert.equal(await errorsOf('ported.ts', PROJECT, 'preserve'), '');
});

test('we have each name that it exports, but those for writing a backend', () => {
  const theirs = exportsOf(join(PEER, 'node_modules/onnxruntime-common/dist/esm/index.d.ts'));
  const ours = exportsOf(join(PACKAGE, 'types/index.d.ts'));
  const FOR_BACKENDS = /Backend$|SessionHandler|^TRACE|ConstructorParameters$/;
  assert.ok(theirs.includes('Tensor.Type'));
  assert.deepEqual(
    theirs.filter((name) => !ours.includes(name) && !FOR_BACKENDS.test(name)),
    [],
  );
});
