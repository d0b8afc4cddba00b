/** A file's bytes, which the core reads a range at a time. */
export interface Source {
  readonly size: number;
  read(offset: number, count: number): Uint8Array | Promise<Uint8Array>;
}
