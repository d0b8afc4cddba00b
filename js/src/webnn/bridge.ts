// What src/providers/webnn calls. This file and all that it imports are a script of their own, which
// is loaded only for a session on WebNN.
import { messageOf } from '../errors.js';
import {
  dataTypeOf,
  isAlive,
  type Descriptor,
  type Limits,
  type MLContext,
  type MLTensor,
} from './api.js';
import { allows, Builder, DryBuilder } from './builder.js';
import { Draft, named, type Graph } from './graph.js';
import { faultIn, type Report } from './indices.js';
import type { Operation } from './nodes.js';
import { bytesIn, describe, type Shape } from './shapes.js';
import { Tensors, type Slot } from './tensors.js';

/** The news of a loss may come a little after the failure that it caused. */
const LOSS_DELAY_MS = 50;
const MOST_VERDICTS = 20_000;

/** One node with its views, and the places of its results. */
interface Question {
  operations: Operation[];
  results: number[];
}

interface Read {
  from: Slot;
  to: Uint8Array;
}

type Fail = (code: 'device_failure' | 'invalid_argument', message: string) => never;

export class Bridge {
  readonly limits: Limits;
  readonly tensors: Tensors;
  private readonly context: MLContext;
  private readonly fail: Fail;
  /** For each question, the reason to decline it or nothing. */
  private readonly verdicts = new Map<string, string>();
  /** For each graph that has checked indices since the last `read`, what it found wrong. */
  private readonly faults: Promise<string | undefined>[] = [];
  private dry?: DryBuilder;
  private loss?: string;

  /** Errors are made by `fail`, as their class is the main script's. */
  constructor(context: MLContext, fail: Fail) {
    this.context = context;
    this.fail = fail;
    this.limits = context.opSupportLimits();
    this.tensors = new Tensors(context);
    void context.lost.then(({ message }) => (this.loss = message));
  }

  // ---- Placement

  objection(question: Question): string | undefined {
    const key = JSON.stringify(question);
    if (!this.verdicts.has(key)) {
      const builder = (this.dry ??= this.now(() => new DryBuilder(this.context, this.limits)));
      let reason = '';
      try {
        draftOf(question, builder).outputs(question.results);
      } catch (error) {
        reason = messageOf(error);
      }
      this.checkAlive();
      this.verdicts.set(key, reason);
    }
    return this.verdicts.get(key) || undefined;
  }

  transferObjection(type: string, shape: Shape, role: 'input' | 'output'): string | undefined {
    const descriptor = { dataType: dataTypeOf(type), shape };
    return allows(this.limits[role], descriptor)
      ? undefined
      : `WebNN takes no ${describe(descriptor)} as a graph's ${role}`;
  }

  /**
   * Limits say nothing of options, such as a dilation, so a back end can refuse a graph within them.
   * From now on this declines the nodes that it also refuses alone, or all of them if there is none.
   * Returns whether that is news.
   */
  async blame(questions: Question[], reason: string): Promise<boolean> {
    const suspects = new Map(questions.map((question) => [JSON.stringify(question), question]));
    for (const key of suspects.keys()) if (this.verdicts.get(key)) suspects.delete(key);
    let guilty: [key: string, reason: string][] = [];
    for (const [key, question] of suspects) {
      try {
        const draft = draftOf(question, new Builder(this.context, this.limits));
        (await draft.build(question.results)).native.destroy();
      } catch (error) {
        guilty.push([key, messageOf(error)]);
      }
    }
    await this.checkForLoss();
    if (guilty.length === 0) guilty = [...suspects.keys()].map((key) => [key, reason]);
    for (const [key, why] of guilty) this.verdicts.set(key, `WebNN could not build it: ${why}`);
    return guilty.length > 0;
  }

  // ---- Graphs

  draft(): Draft {
    this.dry = undefined;
    if (this.verdicts.size > MOST_VERDICTS) {
      for (const [key, reason] of this.verdicts) if (!reason) this.verdicts.delete(key);
    }
    return this.now(() => new Draft(new Builder(this.context, this.limits)));
  }

  /** Returns how many tensors it had to make. */
  dispatch(graph: Graph, inputs: Slot[], outputs: Slot[]): Promise<number> {
    const { tensors } = this;
    const copies: Slot[] = [];
    const reports = graph.reports.map(() => this.slot());
    const bound = new Set<MLTensor>();
    let made = 0;
    const bind = async (
      slots: Slot[],
      descriptors: (Descriptor | undefined)[],
    ): Promise<(MLTensor | undefined)[]> => {
      const list = [];
      for (const [i, descriptor] of descriptors.entries()) {
        if (!descriptor) continue;
        made += Number(await tensors.fill(slots[i], descriptor));
        list[i] = slots[i].tensor as MLTensor;
        // A caller may have reshaped an input, or given one tensor for two.
        if (bound.has(list[i]) || describe(list[i]) !== describe(descriptor)) {
          copies.push(await tensors.copyOf(list[i], descriptor));
          list[i] = copies[copies.length - 1].tensor as MLTensor;
        }
        bound.add(list[i]);
      }
      return list;
    };
    return this.later(async () => {
      try {
        const given = named('input', await bind(inputs, graph.inputs));
        const results = await bind(
          [...outputs, ...reports],
          [...graph.outputs, ...graph.reports.map(({ output }) => output)],
        );
        this.context.dispatch(graph.native, given, named('output', results));
        if (reports.length > 0) this.watch(graph.reports, reports);
        return made;
      } finally {
        for (const slot of [...copies, ...reports]) tensors.release(slot);
      }
    });
  }

  /** Starts to read them now, so that they arrive no later than the run's outputs. */
  private watch(reports: Report[], slots: Slot[]): void {
    const contents = reports.map(({ output }) => new Uint8Array(bytesIn(output)));
    const reading = this.download(slots.map((from, i) => ({ from, to: contents[i] })));
    const fault = reading.then(() => faultIn(reports, contents));
    fault.catch(() => {}); // `read` throws it
    this.faults.push(fault);
  }

  // ---- Memory

  slot(): Slot {
    return { users: 1 };
  }

  release(slot: Slot): void {
    this.tensors.release(slot);
  }

  write(slot: Slot, bytes: Uint8Array): void {
    this.now(() => this.tensors.write(slot, bytes));
  }

  /** The wait of a run, which fails if one of its graphs has met an index out of range. */
  async read(reads: Read[]): Promise<void> {
    const [, ...faults] = await allOver([this.download(reads), ...this.faults.splice(0)]);
    const first = faults.find(Boolean);
    if (first) this.fail('invalid_argument', first);
  }

  /** The slots may be released as soon as this returns. */
  async download(reads: Read[]): Promise<undefined> {
    await allOver(
      reads.map(({ from, to }) => {
        ++from.users;
        return this.later(() => this.tensors.read(from, to)).finally(() => this.release(from));
      }),
    );
    this.checkAlive();
  }

  // ---- Failures

  /** Explains the failure of work on the context. */
  async later<T>(work: () => Promise<T>): Promise<T> {
    this.checkAlive();
    try {
      return await work();
    } catch (error) {
      await this.checkForLoss();
      return this.explain(error);
    }
  }

  private now<T>(work: () => T): T {
    this.checkAlive();
    try {
      return work();
    } catch (error) {
      return this.explain(error);
    }
  }

  private explain(error: unknown): never {
    if (!isAlive(this.context)) this.loss ??= messageOf(error);
    this.checkAlive();
    const code = error instanceof TypeError ? 'invalid_argument' : 'device_failure';
    return this.fail(code, `WebNN refused a call: ${messageOf(error)}`);
  }

  private async checkForLoss(): Promise<void> {
    await Promise.race([
      this.context.lost,
      new Promise((resolve) => setTimeout(resolve, LOSS_DELAY_MS)),
    ]);
    this.checkAlive();
  }

  private checkAlive(): void {
    if (this.loss === undefined) return;
    this.fail('device_failure', `the WebNN context was lost (${this.loss}); make a new session`);
  }
}

function draftOf({ operations }: Question, builder: Builder): Draft {
  const draft = new Draft(builder);
  for (const operation of operations) draft.add(operation);
  return draft;
}

/** Rejects only when all are over, as the core then frees the memory that they write to. */
async function allOver<T>(promises: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
