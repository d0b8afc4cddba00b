// Frees what a caller has dropped without releasing it.

// Nobody is left to hear of a failure.
const registry = new FinalizationRegistry<() => unknown>((free) => {
  Promise.resolve()
    .then(free)
    .catch(() => undefined);
});

/** Returns a function that calls it off. `free` must not lead to the owner. */
export function whenUnreachable(owner: object, free: () => unknown): () => void {
  const token = {};
  registry.register(owner, free, token);
  return () => registry.unregister(token);
}
