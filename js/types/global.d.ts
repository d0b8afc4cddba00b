/** A platform type if the program has its declarations, so that nobody needs them all. */
export type Global<Name extends string, Otherwise = unknown> =
  typeof globalThis extends Record<Name, { prototype: infer Instance }> ? Instance : Otherwise;
