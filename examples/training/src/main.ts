import type { TrainingSession } from 'sanderling/training';
import { byId } from '../../common/elements.js';
import { fetchFile } from '../../common/files.js';
import { type Digit, guess, learn, open, stepsIn } from './learn.js';

const SHOWN = 26;
const LARGEST_LOSS = 2.5;

const status = byId('status');
const download = byId<HTMLAnchorElement>('download');
const backend = byId<HTMLSelectElement>('backend');

function drawCurve(losses: number[], steps: number): void {
  const canvas = byId<HTMLCanvasElement>('curve');
  const pen = canvas.getContext('2d') as CanvasRenderingContext2D;
  const heightOf = (loss: number): number => (canvas.height - 40) * (1 - loss / LARGEST_LOSS) + 20;
  pen.reset();
  pen.font = '24px system-ui';
  pen.fillStyle = '#888';
  for (const mark of [0, 1, 2]) {
    pen.fillText(String(mark), 16, heightOf(mark) + 8);
    pen.fillRect(50, heightOf(mark), canvas.width - 70, 0.5);
  }
  pen.strokeStyle = getComputedStyle(canvas).color;
  pen.lineWidth = 3;
  pen.lineJoin = 'round';
  losses.forEach((loss, step) =>
    pen.lineTo(50 + ((canvas.width - 70) * step) / steps, heightOf(loss)),
  );
  pen.stroke();
}

function cardOf({ pixels, label }: Digit, read: number): HTMLElement {
  const canvas = Object.assign(document.createElement('canvas'), { width: 8, height: 8 });
  const colours = pixels.flatMap((ink) => [255 * ink, 255 * ink, 255 * ink, 255]);
  canvas.getContext('2d')?.putImageData(new ImageData(Uint8ClampedArray.from(colours), 8), 0, 0);
  const card = Object.assign(document.createElement('li'), {
    className: read === label ? '' : 'wrong',
  });
  card.append(canvas, String(read));
  return card;
}

type Digits = Record<'learning' | 'heldOut', Digit[]>;

/** What the network has learnt so far. It lasts until the user starts again. */
let course: { session: TrainingSession; backend: string; losses: number[] } | undefined;
let files: { model: Blob; digits: Digits } | undefined;
let stopping = false;

async function fetchFiles(): Promise<NonNullable<typeof files>> {
  status.textContent = 'Downloading the digits…';
  const [model, digits] = await Promise.all(
    ['digits/untrained.onnx', 'digits/digits.json'].map(fetchFile),
  );
  return { model, digits: JSON.parse(await digits.text()) as Digits };
}

/** On the backend that is chosen now. */
async function resume(model: Blob): Promise<NonNullable<typeof course>> {
  if (course?.backend === backend.value) return course;
  status.textContent = 'Preparing the network…';
  const session = await open(model, backend.value, await course?.session.saveCheckpoint());
  await course?.session.release();
  return (course = { session, backend: backend.value, losses: course?.losses ?? [] });
}

/** Shows some of the guesses, and says how many are right. */
async function examine(session: TrainingSession, heldOut: Digit[]): Promise<string> {
  const guesses = await guess(session, heldOut);
  const right = heldOut.filter(({ label }, i) => guesses[i] === label).length;
  byId('guesses').replaceChildren(
    ...heldOut.slice(0, SHOWN).map((digit, i) => cardOf(digit, guesses[i])),
  );
  return `${((100 * right) / heldOut.length).toFixed(1)}% of ${heldOut.length} held-out digits are right.`;
}

async function train(): Promise<void> {
  files ??= await fetchFiles();
  const { learning, heldOut } = files.digits;
  const { session, losses } = await resume(files.model);
  const lastStep =
    losses.length + byId<HTMLInputElement>('epochs').valueAsNumber * stepsIn(learning);
  const where = `on ${session.placement.device}`;
  let result = '';
  while (losses.length < lastStep && !stopping) {
    for await (const loss of learn(session, learning, losses.length / lastStep)) {
      // The CPU would otherwise never let the page draw.
      if (losses.push(loss) % 4 === 0) await new Promise((resume) => setTimeout(resume));
      drawCurve(losses, lastStep);
      status.textContent = `Step ${losses.length} of ${lastStep} ${where}. ${result}`;
      if (stopping) break;
    }
    result = await examine(session, heldOut);
  }
  URL.revokeObjectURL(download.href);
  download.href = URL.createObjectURL(new Blob([await session.exportModel()]));
  status.textContent = `${stopping ? 'Stopped' : 'Done'} after ${losses.length} steps ${where}. ${result}`;
}

function showError({ message, code }: Error & { code?: string }): void {
  const isGpus = code === 'provider_unavailable' && backend.value === 'webgpu';
  status.textContent = isGpus ? `This browser cannot use WebGPU (${message}).` : message;
  status.className = 'wrong';
  byId('use-cpu').hidden = !isGpus;
}

function setBusy(busy: boolean): void {
  const hasLearnt = Boolean(course?.losses.length);
  Object.assign(byId('train'), { disabled: busy, textContent: hasLearnt ? 'Train more' : 'Train' });
  backend.disabled = busy;
  byId('stop').hidden = !busy;
  byId('reset').hidden = download.hidden = busy || !hasLearnt;
  status.ariaBusy = String(busy);
}

document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  stopping = false;
  status.className = '';
  byId('use-cpu').hidden = true;
  setBusy(true);
  void train()
    .catch(showError)
    .finally(() => setBusy(false));
};
byId('stop').onclick = () => (stopping = true);
byId('reset').onclick = () => {
  void course?.session.release();
  course = undefined;
  drawCurve([], 1);
  byId('guesses').replaceChildren();
  status.textContent = 'Press Train.';
  setBusy(false);
};
byId('use-cpu').onclick = () => {
  backend.value = 'wasm';
  document.forms[0].requestSubmit();
};
