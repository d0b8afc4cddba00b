// WebGPU's constants, which Node does not have as globals.
export const MAP_READ = 0x1;
export const MAP_WRITE = 0x2;
export const COPY_SRC = 0x4;
export const COPY_DST = 0x8;
export const UNIFORM = 0x40;
export const STORAGE = 0x80;
export const QUERY_RESOLVE = 0x200;

export const TEXTURE_COPY_DST = 0x2;
export const TEXTURE_BINDING = 0x4;
export const RENDER_ATTACHMENT = 0x10;

export const READ_MODE = 0x1;
export const WRITE_MODE = 0x2;
export const COMPUTE_STAGE = 0x4;

/** Copies and writes move whole 32-bit words. */
export const wholeWords = (bytes: number): number => 4 * Math.ceil(bytes / 4);
