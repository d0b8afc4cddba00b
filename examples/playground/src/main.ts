import { env, InferenceSession, SanderlingError, type Tensor } from 'sanderling';
import { byId } from '../../common/elements.js';
import { bytes, counted, make } from './dom.js';
import {
  dropped,
  findLoose,
  missingFile,
  modelWith,
  picked,
  type Given,
  type Model,
} from './files.js';
import { showInputs } from './inputs.js';
import { measure } from './measure.js';
import { showReport } from './report.js';
import { fetchShapes, showAnswer } from './shapes.js';

// The page stays responsive however slow a model is.
env.wasm.proxy = true;

const form = byId<HTMLFormElement>('controls');
let model: Model | undefined;
/** Set while the model is the bundled one. */
let drawing: Tensor | undefined;
let readInputs: (() => Record<string, Tensor>) | undefined;
let current = new AbortController();

const say = (status: string): void => void (byId('status').textContent = status);

function setBusy(busy: boolean): void {
  document.body.ariaBusy = String(busy);
  byId('cancel').hidden = !busy;
}

function useCpu(): void {
  (form.elements.namedItem('backend') as RadioNodeList).value = 'wasm';
  form.requestSubmit();
}

function showError(error: unknown): void {
  const code = error instanceof SanderlingError ? error.code : 'error';
  const missing = missingFile(error);
  const [title, message] = missing
    ? ['a file is missing', `The model keeps its weights in '${missing}'. Add that file too.`]
    : [code.replaceAll('_', ' '), error instanceof Error ? error.message : String(error)];
  const box = byId('error');
  box.replaceChildren(make('strong', {}, title[0].toUpperCase() + title.slice(1)), message);
  if (['provider_unavailable', 'device_failure'].includes(code) && backend() !== 'wasm') {
    box.append('\n', make('button', { className: 'link', onclick: useCpu }, 'Run it on the CPU'));
  }
  box.hidden = false;
  byId('report').hidden = true;
  say('');
}

const backend = (): string => new FormData(form).get('backend') as string;

/** Ends what the page was doing. Whatever that had yet to show is dropped. */
function start(work: (signal: AbortSignal) => Promise<void>): void {
  current.abort();
  const { signal } = (current = new AbortController());
  setBusy(true);
  byId('error').hidden = byId('checked').hidden = true;
  void work(signal)
    .catch((error: unknown) => signal.aborted || showError(error))
    .finally(() => signal.aborted || setBusy(false));
}

async function run(chosen: Model, signal: AbortSignal): Promise<void> {
  try {
    const measurement = await measure({
      model: chosen,
      backend: backend(),
      feedsFor: (session) => (readInputs ??= showInputs(session.inputMetadata, drawing))(),
      say: (status) => signal.aborted || say(status),
      signal,
    });
    if (signal.aborted) return;
    showReport(measurement);
    const { feeds, outputs } = measurement;
    const hasAnswer = Boolean(drawing) && outputs[0].tensor.size > 0;
    if (hasAnswer) await showAnswer(feeds.image, outputs[0].tensor);
    byId('answer').hidden = !hasAnswer;
    byId('report').hidden = false;
  } catch (error) {
    const missing = missingFile(error);
    if (!missing || !findLoose(chosen, missing)) throw error;
    await run(chosen, signal);
  }
}

function open(chosen: Model, signal: AbortSignal, itsDrawing?: Tensor): Promise<void> {
  [model, drawing, readInputs] = [chosen, itsDrawing, undefined];
  byId('report').hidden = true;
  byId('inputs').replaceChildren();
  byId('model-name').textContent = chosen.file.name;
  const files = new Set([chosen.file, ...chosen.externalData.map(({ data }) => data)]);
  const size = bytes([...files].reduce((total, part) => total + part.size, 0));
  byId('model-size').textContent = drawing
    ? `${size}, bundled: it names the shape in a drawing`
    : `${size} in ${counted(files.size, 'file')}`;
  byId('bundled').hidden = Boolean(drawing);
  return run(chosen, signal);
}

async function openBundled(signal: AbortSignal): Promise<void> {
  say('Downloading the bundled model…');
  const shapes = await fetchShapes();
  if (!signal.aborted) await open({ file: shapes.file, externalData: [] }, signal, shapes.drawing);
}

async function checkGpu(signal: AbortSignal): Promise<void> {
  say('Checking the GPU…');
  const report = { browser: navigator.userAgent, ...(await InferenceSession.checkDevice()) };
  if (signal.aborted) return;
  const failures = Object.values(report.checks).filter((finding) => finding !== 'passed');
  say(failures.length > 0 ? `${counted(failures.length, 'check')} failed.` : 'Every check passed.');
  byId('findings').textContent = JSON.stringify(report, undefined, 2);
  byId('checked').hidden = false;
}

function take(files: Given[]): void {
  if (files.length > 0)
    start((signal) => open(modelWith(files, drawing ? undefined : model), signal));
}

form.onsubmit = (event) => {
  event.preventDefault();
  start((signal) => (model ? run(model, signal) : openBundled(signal)));
};
byId('backends').onchange = () => form.requestSubmit();
byId('bundled').onclick = () => start(openBundled);
byId('check').onclick = () => start(checkGpu);
byId('cancel').onclick = () => {
  current.abort();
  setBusy(false);
  byId('report').hidden = true;
  say('Cancelled.');
};
for (const picker of [byId<HTMLInputElement>('files'), byId<HTMLInputElement>('folder')]) {
  picker.onchange = () => {
    take(picked(picker.files));
    picker.value = '';
  };
}
document.ondragover = (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
};
document.ondragleave = () => document.body.classList.remove('dragging');
document.ondrop = (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  if (event.dataTransfer) dropped(event.dataTransfer).then(take, showError);
};

start(openBundled);
