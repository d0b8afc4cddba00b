// A model's inputs as a form: a field for each open axis, and one for the elements.
import { Tensor, type InferenceSession } from 'sanderling';
import { byId, make, signature } from './dom.js';

type Input = InferenceSession.TensorValueMetadata;

/** A batch of one, an image of the usual size, an empty cache, or a short sequence. */
function likelyLength({ name, shape }: Input, axis: number): number {
  if (axis === 0) return 1;
  if (name.includes('past')) return 0;
  return shape.length === 4 && axis >= 2 ? 224 : 32;
}

function field(
  label: string,
  properties: Partial<HTMLInputElement>,
): [HTMLElement, HTMLInputElement] {
  const input = make('input', { type: 'number', ...properties });
  return [make('label', { title: label }, make('small', {}, label), input), input];
}

/** The same numbers every time, so that two backends can be compared. */
function noise(count: number): number[] {
  const modulus = 2147483647;
  let state = 1;
  return Array.from({ length: count }, () => (state = (state * 48271) % modulus) / modulus - 0.5);
}

function tensorOf(type: Tensor.Type, dims: number[], fill: string): Tensor {
  const count = dims.reduce((product, length) => product * length, 1);
  if (type === 'string') return new Tensor(type, Array<string>(count).fill(fill), dims);
  return new Tensor(
    type,
    fill === '' ? noise(count) : Array<number>(count).fill(Number(fill)),
    dims,
  );
}

/** Shows the form, and returns the function that reads it. */
export function showInputs(
  metadata: readonly InferenceSession.ValueMetadata[],
): () => Record<string, Tensor> {
  // Axes of one name share a field.
  const named = new Map<string, HTMLInputElement>();
  const readers = new Map<string, () => Tensor>();
  const cards = metadata.map((input) => {
    const described = input.isTensor ? signature(input.type, input.shape) : 'a sequence';
    const card = make(
      'div',
      { className: 'input' },
      make('div', {}, input.name, make('code', {}, described)),
    );
    if (!input.isTensor) return card;
    const lengths = input.shape.map((axis, index) => {
      if (typeof axis === 'number') return { valueAsNumber: axis };
      const known = named.get(axis);
      if (known) return known;
      const value = String(likelyLength(input, index));
      const [label, length] = field(axis || `axis ${index}`, { value, min: '0', required: true });
      card.append(label);
      if (/\w/.test(axis)) named.set(axis, length);
      return length;
    });
    const [label, fill] = field(
      'fill with',
      input.type.startsWith('float')
        ? { placeholder: 'noise', step: 'any' }
        : { value: '1', required: true, type: input.type === 'string' ? 'text' : 'number' },
    );
    card.append(label);
    const dims = (): number[] => lengths.map((length) => length.valueAsNumber);
    readers.set(input.name, () => tensorOf(input.type, dims(), fill.value));
    return card;
  });
  byId('inputs').replaceChildren(...cards);
  return () => Object.fromEntries([...readers].map(([name, read]) => [name, read()]));
}
