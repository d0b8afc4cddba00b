export const X = ((globalThis as unknown as { X: Record<string, number> }).X ??= {});
Object.assign(X, {
  upLeast: 256 << 10,
  upPiece: 1 << 20,
  upFlush: 0,
  downPiece: 2 << 20,
  ring: 3,
  prod: 1,
  touch: 1,
  head: 12,
 grow: 2, share: 4, external: 1,
  again: 1,
  ...X,
});
