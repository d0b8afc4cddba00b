// A run's dispatches, and how they are cut up to leave a page's own GPU work its turns.

export interface BindGroup {
  pipeline: GPUComputePipeline;
  group: GPUBindGroup;
}

export interface Command {
  group: BindGroup;
  x: number;
  y: number;
}

export function addPass(
  encoder: GPUCommandEncoder,
  commands: Command[],
  options?: GPUComputePassDescriptor,
): void {
  const pass = encoder.beginComputePass(options);
  for (const { group, x, y } of commands) {
    pass.setPipeline(group.pipeline);
    pass.setBindGroup(0, group.group);
    pass.dispatchWorkgroups(x, y);
  }
  pass.end();
}

/** The GPU starts on the first few while the browser translates the rest for the driver. */
export function withHeadStart(commands: Command[]): Command[][] {
  const FEW = 16;
  return commands.length < 2 * FEW ? [commands] : [commands.slice(0, FEW), commands.slice(FEW)];
}

/** Learns what commands cost from the slices that it has cut. */
export class Slicer {
  private readonly msPerWorkgroup = new WeakMap<GPUComputePipeline, number>();

  /** As many from `first` on as fit, and at least one. One of unknown cost goes by itself. */
  cut(commands: Command[], first: number, budgetMs: number): Command[] {
    let [end, ms] = [first + 1, this.costOf(commands[first])];
    while (end < commands.length && (ms += this.costOf(commands[end])) <= budgetMs) ++end;
    return commands.slice(first, end);
  }

  /** The time includes the trip to the GPU, so that the first guesses are too high. */
  learn(slice: Command[], ms: number): void {
    const expected = slice.reduce((sum, command) => sum + this.costOf(command), 0);
    const { msPerWorkgroup: costs } = this;
    for (const pipeline of new Set(slice.map(({ group }) => group.pipeline))) {
      const cost = costs.get(pipeline);
      // Halfway there, as one slice may have met a busy moment.
      costs.set(pipeline, cost ? cost * Math.sqrt(ms / expected) : ms / (slice[0].x * slice[0].y));
    }
  }

  private costOf({ group, x, y }: Command): number {
    return x * y * (this.msPerWorkgroup.get(group.pipeline) ?? Infinity);
  }
}
