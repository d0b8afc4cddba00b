// The bundled model, which names the shape in a drawing.
import { Tensor } from 'sanderling';
import { byId } from '../../common/elements.js';
import { fetchFile } from '../../common/files.js';
import { make } from './dom.js';

const SIZE = 32;
/** In the order of the model's output. */
const LABELS = ['circle', 'square', 'triangle', 'star', 'heart'];

export async function fetchShapes(): Promise<{ file: File; drawing: Tensor }> {
  const [model, text] = await Promise.all([
    fetchFile('shapes/shapes.onnx'),
    fetchFile('shapes/drawing.txt').then((file) => file.text()),
  ]);
  const ink = Float32Array.from(text.replace(/\s/g, ''), (character) => Number(character === '#'));
  return { file: new File([model], 'shapes.onnx'), drawing: new Tensor(ink, [SIZE, SIZE]) };
}

export async function showAnswer(image: Tensor, chances: Tensor): Promise<void> {
  const first = new Tensor('float32', (image.data as Float32Array).slice(0, SIZE * SIZE), [
    SIZE,
    SIZE,
  ]);
  await first.draw(byId<HTMLCanvasElement>('drawing'));
  const ranking = LABELS.map((label, i) => ({ label, chance: Number(chances.data[i]) }));
  byId('chances').replaceChildren(
    ...ranking
      .sort((a, b) => b.chance - a.chance)
      .map(({ label, chance }) => make('li', {}, `${label} ${(100 * chance).toFixed(1)}%`)),
  );
}
