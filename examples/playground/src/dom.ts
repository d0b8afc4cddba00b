// Text goes into the page as text, whatever a model calls its parts.

export function make<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const digits = (value: number): string => String(Number(value.toPrecision(3)));

export function duration(ms: number): string {
  if (ms >= 1000) return `${digits(ms / 1000)} s`;
  return ms >= 0.1 ? `${digits(ms)} ms` : `${Math.round(1000 * ms)} µs`;
}

export function bytes(count: number): string {
  if (count >= 1e9) return `${digits(count / 1e9)} GB`;
  return count >= 1e6 ? `${digits(count / 1e6)} MB` : `${digits(count / 1e3)} KB`;
}

export const counted = (count: number, noun: string): string =>
  `${count} ${noun}${count === 1 ? '' : 's'}`;

export function signature(type: string, shape: readonly (number | string)[]): string {
  return `${type}[${shape.map((axis) => (axis === '' ? '?' : axis)).join(', ')}]`;
}
