import {
  closeSync,
  constants,
  fstatSync,
  openSync,
  readSync,
  realpathSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { realpath, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { attempt, fail } from '../errors.js';
import type { Source } from '../sources.js';

function checkInsideFolder(path: string, model: string): void {
  const file = realpathSync(path);
  // In Hugging Face's cache, a model and its data are both links into one folder elsewhere.
  if (dirname(file) === dirname(realpathSync(model))) return;
  if (file.startsWith(realpathSync(dirname(model)) + sep)) return;
  fail('invalid_model', `the external data '${path}' is a link that leaves the model's folder`);
}

function sourceOf(file: number, path: string): Source {
  const opened = fstatSync(file);
  if (!opened.isFile()) {
    closeSync(file);
    throw new Error('it is not a regular file');
  }
  return {
    size: opened.size,
    read(offset, count) {
      const now = fstatSync(file);
      if (now.size !== opened.size || now.mtimeMs !== opened.mtimeMs) {
        fail(
          'invalid_model',
          `'${path}' has changed since the session was created, and its weights are needed again`,
        );
      }
      const bytes = new Uint8Array(count);
      readSync(file, bytes, 0, count, offset);
      return bytes;
    },
    close: () => closeSync(file),
  };
}

export function openFile(url: URL, model?: URL): Source {
  const path = fileURLToPath(url);
  return attempt('no_such_file', `cannot read '${path}'`, () => {
    if (model) checkInsideFolder(path, fileURLToPath(model));
    return sourceOf(openSync(path, constants.O_RDONLY | constants.O_NONBLOCK), path);
  });
}

/** Into a temporary file with no name, which is gone once it is closed. */
export async function spool(stream: ReadableStream<Uint8Array>): Promise<Source> {
  const path = join(tmpdir(), `sanderling-${crypto.randomUUID()}`);
  const file = openSync(path, 'wx+', 0o600);
  try {
    unlinkSync(path);
    for await (const chunk of stream) writeFileSync(file, chunk);
  } catch (error) {
    closeSync(file);
    throw error;
  }
  return sourceOf(file, path);
}

export async function replaceFile(place: string | URL, bytes: Uint8Array): Promise<void> {
  const given = typeof place === 'string' ? place : fileURLToPath(place);
  const path = await realpath(given).catch(() => given); // a link stays one
  const draft = `${path}.${crypto.randomUUID()}.part`;
  try {
    await writeFile(draft, bytes, { flag: 'wx', flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}
