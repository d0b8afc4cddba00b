// Assertions that work in a page too.

function show(value) {
  return JSON.stringify(value, (_, part) => {
    if (typeof part === 'bigint') return `${part}n`;
    return ArrayBuffer.isView(part) ? Array.from(part) : part;
  });
}

/** A typed array equals a plain one with the same elements. */
export function equal(actual, expected) {
  if (show(actual) !== show(expected)) throw new Error(`${show(actual)} is not ${show(expected)}`);
}

export function check(condition, what) {
  if (!condition) throw new Error(`expected ${what}`);
}

export async function fails(code, pattern, work) {
  try {
    await work();
  } catch (error) {
    check(error instanceof Error, `an Error, not ${error}`);
    check(
      error.code === code && pattern.test(error.message),
      `${code} ${pattern}, not ${error.code} "${error.stack}"`,
    );
    return error;
  }
  throw new Error(`expected the error ${code} ${pattern}`);
}

/** What the work prints through one of the console's methods. */
export async function printed(method, work) {
  const original = console[method];
  const lines = [];
  console[method] = (...parts) => lines.push(parts.join(' '));
  try {
    await work();
  } finally {
    console[method] = original;
  }
  return lines;
}
