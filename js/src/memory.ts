// The module's memory, as large as this engine will let it be.
import { platform } from '#platform';

const PAGE_BYTES = 64 << 10;
/** As js/CMakeLists.txt links the module. */
const INITIAL_PAGES = (4 << 20) / PAGE_BYTES;
const LEAST_PAGES = (64 << 20) / PAGE_BYTES;
/** A memory that is not shared takes all of its addresses at once. */
const MOST_UNSHARED_BYTES = 1 << 30;
/** The module's import of it: two names, the kind, and flags that say it is shared and bounded. */
const IMPORT = '\x03env\x06memory\x02\x03';
const BOUNDED = 1;

function canShare(): boolean {
  try {
    return Boolean(new WebAssembly.Memory({ initial: 0, maximum: 1, shared: true }));
  } catch {
    return false;
  }
}

/** One that is not shared never grows, since that would cut off the views that calls are using. */
export function newMemory(): WebAssembly.Memory {
  const shared = canShare();
  const bytes = Math.min(platform.mostHeapBytes, shared ? Infinity : MOST_UNSHARED_BYTES);
  for (let maximum = bytes / PAGE_BYTES; ; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial: shared ? INITIAL_PAGES : maximum, maximum, shared });
    } catch (error) {
      if (maximum <= LEAST_PAGES) throw error;
    }
  }
}

/** Compiles the module for such a memory. Its atomic instructions work on either kind. */
export async function compile(source: Response | BufferSource): Promise<WebAssembly.Module> {
  const isResponse = 'headers' in source;
  if (canShare()) {
    if (!isResponse) return WebAssembly.compile(source);
    // Streaming, which also caches the machine code, takes the right content type.
    if (source.headers.get('content-type') === 'application/wasm') {
      return WebAssembly.compileStreaming(source);
    }
  }
  const bytes = new Uint8Array(await (isResponse ? source : new Response(source)).arrayBuffer());
  if (!canShare()) {
    const start = new TextDecoder('latin1').decode(bytes).indexOf(IMPORT);
    bytes[start + IMPORT.length - 1] = BOUNDED;
  }
  return WebAssembly.compile(bytes);
}
