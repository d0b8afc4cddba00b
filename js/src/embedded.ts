// The package's other files, inside the script, for bundlers that would leave them behind.
// ../embed.mjs packs them.
import files from '#embedded';

export interface Embedded {
  bytesOf(relaxed: boolean): Promise<Uint8Array<ArrayBuffer>>;
  webnnUrl(): string;
}

function unpack(text: string): Promise<ArrayBuffer> {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'));
  return new Response(stream).arrayBuffer();
}

async function bytesOf(relaxed: boolean): Promise<Uint8Array<ArrayBuffer>> {
  const fixed = new Uint8Array(await unpack(files.fixed));
  if (!relaxed) return fixed;
  const stretches = new Int32Array(await unpack(files.stretches));
  const bytes = new Uint8Array(await unpack(files.differences));
  for (let i = 0, next = 0, shift = 0; i < bytes.length; ++i) {
    if (i === stretches[next]) [shift, next] = [stretches[next + 1], next + 2];
    bytes[i] += fixed[i + shift] ?? 0;
  }
  return bytes;
}

let script: string | undefined;

function webnnUrl(): string {
  return (script ??= URL.createObjectURL(new Blob([files.webnn], { type: 'text/javascript' })));
}

/**
 * Vite and Turbopack carry the files themselves, but no export condition tells them from Rollup.
 * They do put `false` for this flag, and then drop all of the above.
 */
export function embedded(): Embedded | undefined {
  // Vite 7 sees through only the first spelling, and Turbopack through only the second.
  if (import.meta.env?.SSR === false) return undefined;
  if (import.meta.env && import.meta.env.SSR === false) return undefined;
  return EMBEDS ? { bytesOf, webnnUrl } : undefined;
}
