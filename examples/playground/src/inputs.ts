// A model's inputs as a form: a field for each open axis, and one for the elements.
import { Tensor, type InferenceSession } from 'sanderling';
import { byId } from '../../common/elements.js';
import { make, signature } from './dom.js';

type Input = InferenceSession.TensorValueMetadata;

const MOST_ELEMENTS = 1 << 26;
const MOST_STRINGS = 1 << 16;
/** A prime, so that no row of a tensor repeats another. */
const NOISE_PERIOD = 65521;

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
  return [make('label', {}, make('small', {}, label), input), input];
}

/** The same numbers every time, so that two backends can be compared. */
function noise(count: number): number[] {
  const modulus = 2147483647;
  let state = 1;
  return Array.from({ length: count }, () => (state = (state * 48271) % modulus) / modulus - 0.5);
}

/** The pattern again and again. */
function tensorOf(pattern: Tensor, dims: number[]): Tensor {
  const { type, data: start } = pattern;
  const count = dims.reduce((product, length) => product * length, 1);
  if (count > (type === 'string' ? MOST_STRINGS : MOST_ELEMENTS)) {
    throw new Error(
      `${signature(type, dims)} is more than this page will make up. Choose smaller dimensions.`,
    );
  }
  if (Array.isArray(start)) return new Tensor(type, Array<string>(count).fill(start[0]), dims);
  const Elements = start.constructor as Uint8ArrayConstructor;
  const data = new Elements(type.endsWith('int4') ? Math.ceil(count / 2) : count);
  data.set(start.subarray(0, data.length) as Uint8Array);
  for (let done = start.length; done < data.length; done *= 2) data.copyWithin(done, 0, done);
  return new Tensor(type, data, dims);
}

function patternOf(type: Tensor.Type, fill: string, drawing?: Tensor): Tensor {
  if (type === 'string') return new Tensor(type, [fill]);
  // Two, as 4-bit elements come in pairs.
  if (fill !== '') return new Tensor(type, [Number(fill), Number(fill)]);
  return drawing ?? new Tensor(type, noise(NOISE_PERIOD));
}

/** Shows the form, and returns the function that reads it. */
export function showInputs(
  metadata: readonly InferenceSession.ValueMetadata[],
  drawing?: Tensor,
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
        ? { placeholder: drawing ? 'drawing' : 'noise', step: 'any' }
        : { value: '1', required: true, type: input.type === 'string' ? 'text' : 'number' },
    );
    card.append(label);
    const dims = (): number[] => lengths.map((length) => length.valueAsNumber);
    readers.set(input.name, () => tensorOf(patternOf(input.type, fill.value, drawing), dims()));
    return card;
  });
  byId('inputs').replaceChildren(...cards);
  return () => Object.fromEntries([...readers].map(([name, read]) => [name, read()]));
}
