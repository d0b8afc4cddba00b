// The best time of a page with no runtime to send some bytes, run an empty kernel and read bytes back.
import { prodding, steadyMilliseconds, STORAGE_AND_COPIES } from './meters.mjs';

const words = (bytes) => 4 * Math.max(Math.ceil(bytes / 4), 1);

async function bestTime(device, pipeline, [up, down], seconds) {
  const { MAP_READ, MAP_WRITE, COPY_DST, COPY_SRC } = GPUBufferUsage;
  const [input, output] = [up, down].map((size) => new Uint8Array(size).fill(1));
  const buffer = device.createBuffer({ size: Math.max(up, down), usage: STORAGE_AND_COPIES });
  const outward = device.createBuffer({ size: up, usage: MAP_WRITE | COPY_SRC });
  const inward = device.createBuffer({ size: down, usage: MAP_READ | COPY_DST });
  await outward.mapAsync(GPUMapMode.WRITE);

  const trip = async (maps, prods) => {
    const encoder = device.createCommandEncoder();
    if (maps) {
      new Uint8Array(outward.getMappedRange()).set(input);
      outward.unmap();
      encoder.copyBufferToBuffer(outward, 0, buffer, 0, up);
    } else {
      device.queue.writeBuffer(buffer, 0, input);
    }
    const pass = encoder.beginComputePass();
    pass.setPipeline(pipeline);
    pass.dispatchWorkgroups(1);
    pass.end();
    encoder.copyBufferToBuffer(buffer, 0, inward, 0, down);
    device.queue.submit([encoder.finish()]);
    const mapped = Promise.all([
      inward.mapAsync(GPUMapMode.READ),
      maps && outward.mapAsync(GPUMapMode.WRITE),
    ]);
    await (prods ? prodding(device, mapped) : mapped);
    output.set(new Uint8Array(inward.getMappedRange()));
    inward.unmap();
  };
  const times = [];
  for (const maps of [false, true]) {
    for (const prods of [false, true]) {
      times.push(await steadyMilliseconds(() => trip(maps, prods), seconds / 8));
    }
  }
  return Math.min(...times);
}

export async function measure({ transfers, seconds }, figures) {
  const adapter = await navigator.gpu.requestAdapter({ powerPreference: 'high-performance' });
  const device = await adapter.requestDevice();
  const module = device.createShaderModule({ code: '@compute @workgroup_size(1) fn main() {}' });
  const pipeline = device.createComputePipeline({ layout: 'auto', compute: { module } });
  for (const [name, bytes] of Object.entries(transfers)) {
    figures[name] = await bestTime(device, pipeline, bytes.map(words), seconds);
  }
}
