import { env, SanderlingError, type Tensor } from 'sanderling';
import { byId, bytes, counted, make } from './dom.js';
import { showInputs } from './inputs.js';
import { measure, type Model } from './measure.js';
import { showReport } from './report.js';

// The page stays responsive however slow a model is.
env.wasm.proxy = true;

const form = byId<HTMLFormElement>('controls');
const picker = byId<HTMLInputElement>('files');
let model: Model;
let readInputs: (() => Record<string, Tensor>) | undefined;
let current = new AbortController();

function showError(error: unknown): void {
  const title = error instanceof SanderlingError ? error.code.replaceAll('_', ' ') : 'error';
  const message = error instanceof Error ? error.message : String(error);
  byId('error').replaceChildren(
    make('strong', {}, title[0].toUpperCase() + title.slice(1)),
    message,
  );
  byId('error').hidden = false;
  byId('report').hidden = true;
  byId('status').textContent = '';
}

async function run(): Promise<void> {
  current.abort();
  const { signal } = (current = new AbortController());
  document.body.ariaBusy = 'true';
  byId('error').hidden = true;
  try {
    const measurement = await measure({
      model,
      backend: new FormData(form).get('backend') as string,
      feedsFor: (session) => (readInputs ??= showInputs(session.inputMetadata))(),
      say: (status) => (byId('status').textContent = status),
      signal,
    });
    if (signal.aborted) return;
    showReport(measurement);
    byId('report').hidden = false;
  } catch (error) {
    if (signal.aborted) return;
    showError(error);
  }
  document.body.ariaBusy = 'false';
}

function open(files: File[], isBundled = false): void {
  const file = files.find(({ name }) => name.toLowerCase().endsWith('.onnx')) ?? files.at(0);
  if (!file) return;
  const others = files.filter((other) => other !== file);
  model = { file, externalData: others.map((data) => ({ path: data.name, data })) };
  readInputs = undefined;
  byId('inputs').replaceChildren();
  byId('model-name').textContent = file.name;
  const size = bytes(files.reduce((total, part) => total + part.size, 0));
  byId('model-size').textContent = isBundled
    ? `${size}, bundled: it names the shape in a drawing`
    : `${size} in ${counted(files.length, 'file')}`;
  byId('bundled').hidden = isBundled;
  void run();
}

async function openBundled(): Promise<void> {
  const response = await fetch('shapes/shapes.onnx');
  open([new File([await response.blob()], 'shapes.onnx')], true);
}

form.onsubmit = (event) => {
  event.preventDefault();
  void run();
};
byId('backends').onchange = () => form.requestSubmit();
byId('bundled').onclick = () => openBundled().catch(showError);
picker.onchange = () => {
  open([...(picker.files ?? [])]);
  picker.value = '';
};
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  open([...(event.dataTransfer?.files ?? [])]);
};

openBundled().catch(showError);
