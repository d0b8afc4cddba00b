// C's strtod for the core. The C library's own would add 5 KB to a download.

const NUMBER =
  /^[\t-\r ]*([+-]?)(?:(inf(?:inity)?)|(nan(?:\(\w*\))?)|0x(?=\.?[\da-f])([\da-f]*)\.?([\da-f]*)(?:p([+-]?\d+))?|((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?))/i;

function fromHexadecimal(whole: string, fraction: string, exponent: number): number {
  const digits = Number(`0x${whole}${fraction}`);
  const power = exponent - 4 * fraction.length;
  // In two factors, as the power itself may be out of range.
  const half = Math.trunc(power / 2);
  return digits && digits * 2 ** half * 2 ** (power - half);
}

/** The number that a text starts with, and its length, which is 0 if there is none. */
export function readNumber(text: string): [value: number, length: number] {
  const [all = '', sign, infinity, nan, whole = '0', fraction = '', exponent = 0, decimal] =
    NUMBER.exec(text) ?? [];
  const size = infinity
    ? Infinity
    : Number(nan ?? decimal ?? fromHexadecimal(whole, fraction, Number(exponent)));
  return [sign === '-' ? -size : size, all.length];
}
