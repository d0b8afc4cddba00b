// The files that a user has given: a model, and external data from then on.
import { SanderlingError } from 'sanderling';

/** `path` has the folders that it came with. */
export interface Given {
  path: string;
  data: File;
}

export interface Model {
  file: File;
  externalData: Given[];
}

const isModel = ({ path }: Given): boolean => path.toLowerCase().endsWith('.onnx');

export const picked = (files: FileList | null): Given[] =>
  Array.from(files ?? [], (data) => ({ path: data.webkitRelativePath || data.name, data }));

async function within(entry: FileSystemEntry): Promise<Given[]> {
  if (entry.isFile) {
    const data = await new Promise<File>((resolve, reject) =>
      (entry as FileSystemFileEntry).file(resolve, reject),
    );
    return [{ path: entry.fullPath.slice(1), data }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: Given[] = [];
  // A folder is listed a part at a time.
  for (;;) {
    const entries = await new Promise<FileSystemEntry[]>((resolve, reject) =>
      reader.readEntries(resolve, reject),
    );
    if (entries.length === 0) return files;
    files.push(...(await Promise.all(entries.map(within))).flat());
  }
}

export async function dropped({ items, files }: DataTransfer): Promise<Given[]> {
  const entries = Array.from(items, (item) => item.webkitGetAsEntry() ?? []).flat();
  return entries.length > 0 ? (await Promise.all(entries.map(within))).flat() : picked(files);
}

/** With no .onnx among them, the files are more data for the user's model, if there is one. */
export function modelWith(files: Given[], own?: Model): Model {
  const main = files.find(isModel);
  if (own && !main) return { file: own.file, externalData: [...files, ...own.externalData] };
  const { data: file } = main ?? files[0];
  return { file, externalData: files.filter(({ data }) => data !== file) };
}

/** The name that the model has for a file that it lacks, if that is what the error says. */
export function missingFile(error: unknown): string | undefined {
  if (!(error instanceof SanderlingError)) return undefined;
  return /in the file '(.*)', which externalData must list/.exec(error.message)?.[1];
}

/** A file that was picked by itself has lost its folder. Returns whether there is one of that name. */
export function findLoose(model: Model, path: string): boolean {
  const loose = model.externalData.find(({ data }) => path.endsWith(`/${data.name}`));
  if (!loose || model.externalData.some((given) => given.path === path)) return false;
  model.externalData.push({ path, data: loose.data });
  return true;
}
