// Reports GPU kernels' times as env.webgpu.profiling asks.
import type { Env, InferenceSession } from '../types/index.js';
import { env } from './env.js';
import { INFO, log } from './log.js';

const NS_PER_MS = 1e6;

export function wantsGpuProfile(): boolean {
  return (env.webgpu.profiling.mode ?? env.webgpu.profilingMode) === 'default';
}

function print(data: Env.WebGpuProfilingData): void {
  const types = (tensors: Env.WebGpuProfilingData['inputsMetadata']): string =>
    tensors.map(({ dataType, dims }) => `${dataType}[${dims.join(', ')}]`).join(', ');
  log(
    INFO,
    `[profiling] kernel "${data.kernelId}|${data.kernelType}|${data.kernelName}|${data.programName}" ` +
      `${types(data.inputsMetadata)} -> ${types(data.outputsMetadata)}: ${data.endTime - data.startTime} ns`,
  );
}

/** Returns the time at which the next run's kernels start. */
export function reportKernels(kernels: InferenceSession.KernelTime[], startNs: number): number {
  const { ondata = print } = env.webgpu.profiling;
  let endTime = startNs;
  kernels.forEach((kernel, kernelId) => {
    if (kernel.provider !== 'webgpu') return;
    const startTime = startNs + Math.round(kernel.startMs * NS_PER_MS);
    endTime = startTime + Math.round(kernel.durationMs * NS_PER_MS);
    ondata({
      version: 1,
      kernelId,
      kernelType: kernel.op,
      kernelName: kernel.node,
      programName: kernel.kernel,
      inputsMetadata: kernel.inputs,
      outputsMetadata: kernel.outputs,
      startTime,
      endTime,
    });
  });
  return endTime;
}
