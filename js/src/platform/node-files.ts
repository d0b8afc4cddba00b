import { constants, realpathSync, statSync, type Stats } from 'node:fs';
import { open, realpath, rename, rm, writeFile, type FileHandle } from 'node:fs/promises';
import { dirname, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { explained, fail } from '../errors.js';

const CHUNK_BYTES = 1 << 20;

function checkInsideFolder(path: string, model: string): void {
  const file = realpathSync(path);
  // In Hugging Face's cache, a model and its data are both links into one folder elsewhere.
  if (dirname(file) === dirname(realpathSync(model))) return;
  if (file.startsWith(realpathSync(dirname(model)) + sep)) return;
  fail('invalid_model', `the external data '${path}' is a link that leaves the model's folder`);
}

async function* chunksOf(file: FileHandle, size: number): AsyncIterable<Uint8Array> {
  const buffer = new Uint8Array(Math.min(size, CHUNK_BYTES));
  for (let done = 0; done < size;) {
    const { bytesRead } = await file.read(buffer, 0, Math.min(buffer.length, size - done), done);
    if (bytesRead === 0) return;
    done += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

const versionOf = ({ ino, size, mtimeMs }: Stats): string => `${ino} ${size} ${mtimeMs}`;

function failAsChanged(path: string): never {
  fail('invalid_model', `'${path}' has changed while the session was being created`);
}

/** Reads a session's files, and sees to it that they are whole and belong together. */
export class ModelReader {
  private readonly versions = new Map<string, string>();

  /** A chunk is valid until the next. `model` confines the file to that one's folder. */
  async read<Result>(
    url: URL,
    model: URL | undefined,
    take: (chunks: AsyncIterable<Uint8Array>, size: number) => Promise<Result>,
  ): Promise<Result> {
    const path = fileURLToPath(url);
    const modelPath = model && fileURLToPath(model);
    let file;
    try {
      if (modelPath) checkInsideFolder(path, modelPath);
      file = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
      const before = await file.stat();
      if (!before.isFile()) throw new Error('it is not a regular file');
      this.versions.set(path, versionOf(before));
      const result = await take(chunksOf(file, before.size), before.size);
      if (versionOf(await file.stat()) !== versionOf(before)) failAsChanged(path);
      if (modelPath && versionOf(statSync(modelPath)) !== this.versions.get(modelPath)) {
        failAsChanged(modelPath);
      }
      return result;
    } catch (error) {
      throw explained(error, 'no_such_file', `cannot read '${path}'`);
    } finally {
      await file?.close();
    }
  }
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
