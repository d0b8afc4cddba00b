/**
 * Whether a stored file is used only once the server has named the same version or is out of reach,
 * or without asking.
 */
export type StoragePolicy = 'revalidate' | 'trust';

export interface StoredFile {
  url: string;
  bytes: number;
  /** If not, the next session that wants it downloads the rest. */
  complete: boolean;
}

export interface StoredFiles {
  list(): Promise<StoredFile[]>;
  /** With no URL, all of them. Sessions that are open keep working. */
  evict(url?: string | URL): Promise<void>;
}

/** The files that sessions have kept in the browser's storage. */
export declare const storedFiles: StoredFiles;
