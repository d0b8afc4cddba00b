import type { InferenceSession } from '../types/index.js';

/** Says that so many bytes of one file have come. A size of zero is not known. */
export type FileProgress = (loaded: number, size: number) => void;

/** Adds up the downloads of a model's files. */
export class DownloadProgress {
  private readonly files: { loaded: number; size: number }[] = [];
  private readonly onProgress?: (progress: InferenceSession.Progress) => void;

  constructor(onProgress?: (progress: InferenceSession.Progress) => void) {
    this.onProgress = onProgress;
  }

  addFile(): FileProgress {
    const file = { loaded: 0, size: 0 };
    this.files.push(file);
    return (loaded, size) => {
      Object.assign(file, { loaded, size });
      this.report();
    };
  }

  private report(): void {
    const { files } = this;
    const sum = (part: 'loaded' | 'size'): number =>
      files.reduce((bytes, file) => bytes + file[part], 0);
    const isKnown = files.every(({ loaded, size }) => loaded <= size);
    this.onProgress?.({
      phase: 'download',
      loaded: sum('loaded'),
      total: isKnown ? sum('size') : 0,
    });
  }
}
