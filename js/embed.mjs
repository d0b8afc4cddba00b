// Writes an entry point's files as the text of a module, for src/embedded.ts to read.
import { gzipSync } from 'node:zlib';

/** How many bytes have to be alike for a match. */
const WINDOW = 16;

/**
 * `target` as its bytewise differences from stretches of `source`. Two builds differ mostly in the
 * numbers of their functions, so nearly all are zero. A stretch is its start and its shift.
 */
function patchFor(source, target) {
  const windowAt = (bytes, i) => bytes.toString('latin1', i, i + WINDOW);
  const places = new Map();
  for (let i = 0; i < source.length; ++i) places.set(windowAt(source, i), i);
  const [stretches, differences] = [[], new Uint8Array(target.length)];
  let shift = 0;
  const missesFrom = (i) =>
    target.subarray(i, i + WINDOW).filter((byte, j) => byte !== source[i + j + shift]).length;
  for (let i = 0; i < target.length; ++i) {
    const isLost = target[i] !== source[i + shift] && missesFrom(i) > WINDOW / 2;
    const place = isLost ? places.get(windowAt(target, i)) : undefined;
    if (place !== undefined) stretches.push(i, (shift = place - i));
    differences[i] = target[i] - (source[i + shift] ?? 0);
  }
  return { stretches: Int32Array.from(stretches), differences };
}

export function embed({ fixed, relaxed, webnn }) {
  const { stretches, differences } = patchFor(fixed, relaxed);
  const packed = (bytes) => gzipSync(bytes, { level: 9 }).toString('base64');
  const files = {
    fixed: packed(fixed),
    stretches: packed(stretches),
    differences: packed(differences),
    webnn,
  };
  return `export default ${JSON.stringify(files)};\n`;
}
