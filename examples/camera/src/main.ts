// The page's address may name ?model=, the URL of a model that takes pixels from 0 to 1.
import { byId } from '../../common/elements.js';
import { openSegmenter, type Segmenter } from './segmenter.js';

const PEOPLE =
  'https://huggingface.co/onnx-community/mediapipe_selfie_segmentation/resolve/main/onnx/model.onnx';
const REPORT_EVERY_MS = 500;

const video = document.querySelector('video') as HTMLVideoElement;

let model: string | Blob = new URLSearchParams(location.search).get('model') ?? PEOPLE;
let segmenter: Promise<Segmenter> | undefined;
/** Aborted when the user asks for something else. */
let showing = new AbortController();

function report(text: string, failed = false): void {
  Object.assign(byId('status'), { textContent: text, className: failed ? 'failed' : '' });
}

/** A canvas keeps its kind of context for life, and an old mask does not belong on a new video. */
function newCanvas(): HTMLCanvasElement {
  const old = document.querySelector('canvas') as HTMLCanvasElement;
  const canvas = old.cloneNode() as HTMLCanvasElement;
  old.replaceWith(canvas);
  return canvas;
}

function closeSource(): void {
  (video.srcObject as MediaStream | null)?.getTracks().forEach((track) => track.stop());
  URL.revokeObjectURL(video.src);
  video.removeAttribute('src');
  video.srcObject = null;
  byId('stop').hidden = true;
}

function forgetModel(): void {
  void segmenter?.then(({ session }) => session.release()).catch(() => undefined);
  segmenter = undefined;
}

async function paintFrames(signal: AbortSignal): Promise<void> {
  const canvas = newCanvas();
  report('Loading the model…');
  const { session, paint } = await (segmenter ??= openSegmenter(model));
  let [frames, since] = [0, performance.now()];
  while (true) {
    await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
    if (signal.aborted) return;
    await paint(video, canvas);
    const elapsed = performance.now() - since;
    ++frames;
    if (elapsed < REPORT_EVERY_MS || signal.aborted) continue;
    report(
      `${((1000 * frames) / elapsed).toFixed(1)} frames a second on ${session.placement.device}`,
    );
    [frames, since] = [0, since + elapsed];
  }
}

/** In place of whatever the page was doing. */
function start(work: (signal: AbortSignal) => Promise<void> | void): void {
  showing.abort();
  const { signal } = (showing = new AbortController());
  (async () => work(signal))().catch((error: Error) => {
    if (signal.aborted) return;
    forgetModel();
    report(error.message, true);
  });
}

async function play(source: MediaStream | File, signal: AbortSignal): Promise<void> {
  closeSource();
  if (source instanceof File) video.src = URL.createObjectURL(source);
  else video.srcObject = source;
  await video.play().catch(() => {
    throw new Error('This browser cannot play that video.');
  });
  byId('stop').hidden = false;
  await paintFrames(signal);
}

function onFile(id: string, use: (file: File, signal: AbortSignal) => Promise<void> | void): void {
  const input = byId<HTMLInputElement>(id);
  input.onchange = () => {
    const file = input.files?.[0];
    if (file) start((signal) => use(file, signal));
  };
}

byId('camera').onclick = () =>
  start(async (signal) => {
    if (!isSecureContext) throw new Error('The camera needs https or localhost.');
    const stream = await navigator.mediaDevices.getUserMedia({ video: true }).catch(() => {
      throw new Error('There is no camera, or this page may not use it. Try a video file.');
    });
    if (signal.aborted) stream.getTracks().forEach((track) => track.stop());
    else await play(stream, signal);
  });
onFile('film', play);
onFile('model', async (file, signal) => {
  forgetModel();
  model = file;
  if (video.paused) report('Use the camera, or choose a video file.');
  else await paintFrames(signal);
});
byId('stop').onclick = () =>
  start(() => {
    closeSource();
    newCanvas();
    byId<HTMLInputElement>('film').value = '';
    report('Stopped.');
  });
