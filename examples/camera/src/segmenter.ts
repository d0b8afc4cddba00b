// From a frame to a drawn mask. On WebGPU, neither comes back to the CPU.
import * as ort from 'sanderling';

/** For a model that takes images of any size. */
const OPEN_LENGTH = 256;
/** The background is clear. */
const PALETTE: ort.Color[] = [
  [0, 0, 0, 0],
  [76, 195, 217, 150],
  [250, 176, 5, 150],
  [240, 101, 149, 150],
  [130, 201, 30, 150],
  [151, 117, 250, 150],
];

export interface Segmenter {
  session: ort.InferenceSession;
  /** Resolves when there is room for another frame. */
  paint: (video: HTMLVideoElement, canvas: HTMLCanvasElement) => Promise<void>;
}

function imageOptionsFor({ inputMetadata }: ort.InferenceSession): ort.TensorFromImageOptions {
  const [input] = inputMetadata;
  const shape = inputMetadata.length === 1 && input.isTensor ? input.shape : [];
  if (!input?.isTensor || shape.length !== 4 || ![shape[1], shape[3]].includes(3)) {
    throw new Error('The model must have one input, which is an RGB image.');
  }
  const tensorLayout = shape[1] === 3 ? 'NCHW' : 'NHWC';
  const [height, width] = (tensorLayout === 'NCHW' ? shape.slice(2) : shape.slice(1, 3)).map(
    (length) => (typeof length === 'number' ? length : OPEN_LENGTH),
  );
  return { tensorLayout, height, width, dataType: input.type as 'float32' };
}

/** On the CPU where there is no WebGPU. */
async function openSession(model: string | Blob): Promise<ort.InferenceSession> {
  try {
    return await ort.InferenceSession.create(model, {
      executionProviders: ['webgpu'],
      preferredOutputLocation: 'gpu-buffer',
    });
  } catch (error) {
    if ((error as ort.SanderlingError).code !== 'provider_unavailable') throw error;
    return ort.InferenceSession.create(model, { executionProviders: ['wasm'] });
  }
}

export async function openSegmenter(model: string | Blob): Promise<Segmenter> {
  const session = await openSession(model);
  const options = imageOptionsFor(session);
  const queue = session.placement.backend === 'webgpu' && (await ort.env.webgpu.device).queue;
  const [[input], [output]] = [session.inputNames, session.outputNames];
  let previousFrame: Promise<unknown> | undefined;

  async function paint(video: HTMLVideoElement, canvas: HTMLCanvasElement): Promise<void> {
    const location = queue ? 'gpu-buffer' : 'cpu';
    const image = await ort.Tensor.fromImage(video, { ...options, location });
    const { [output]: mask } = await session
      .run({ [input]: image }, [output], { wait: false })
      .finally(() => image.dispose());
    await mask
      .draw(canvas, { tensorLayout: options.tensorLayout, palette: PALETTE })
      .finally(() => mask.dispose());
    // One frame is queued while another is computed. More would only make the mask lag.
    await previousFrame;
    if (queue) previousFrame = queue.onSubmittedWorkDone();
  }
  return { session, paint };
}
