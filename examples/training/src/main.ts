import { type Digit, guess, learn, open, stepsIn } from './learn.js';

const SHOWN = 26;
const LARGEST_LOSS = 2.5;

const byId = <T extends HTMLElement>(id: string): T => document.getElementById(id) as T;
const status = byId('status');
const download = byId<HTMLAnchorElement>('download');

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

async function train(): Promise<void> {
  const { learning, heldOut } = (await (await fetch('digits/digits.json')).json()) as Record<
    string,
    Digit[]
  >;
  const epochs = byId<HTMLInputElement>('epochs').valueAsNumber;
  const session = await open('digits/untrained.onnx', byId<HTMLSelectElement>('backend').value);
  try {
    const losses: number[] = [];
    for (let epoch = 0; epoch < epochs; ++epoch) {
      for await (const loss of learn(session, learning, epoch / epochs)) {
        // The CPU would otherwise never let the page draw.
        if (losses.push(loss) % 4 === 0) await new Promise((resume) => setTimeout(resume));
        drawCurve(losses, epochs * stepsIn(learning));
      }
      const guesses = await guess(session, heldOut);
      const right = heldOut.filter(({ label }, i) => guesses[i] === label).length;
      const share = ((100 * right) / heldOut.length).toFixed(1);
      status.textContent = `Pass ${epoch + 1} on ${session.placement.device}: ${share}% of ${heldOut.length} held-out digits are right.`;
      byId('guesses').replaceChildren(
        ...heldOut.slice(0, SHOWN).map((digit, i) => cardOf(digit, guesses[i])),
      );
    }
    URL.revokeObjectURL(download.href);
    download.href = URL.createObjectURL(new Blob([await session.exportModel()]));
    download.hidden = false;
  } finally {
    await session.release();
  }
}

function setBusy(busy: boolean): void {
  byId<HTMLButtonElement>('train').disabled = busy;
  status.ariaBusy = String(busy);
}

document.forms[0].onsubmit = (event) => {
  event.preventDefault();
  setBusy(true);
  status.className = '';
  train()
    .catch((error: Error) =>
      Object.assign(status, { textContent: error.message, className: 'wrong' }),
    )
    .finally(() => setBusy(false));
};
