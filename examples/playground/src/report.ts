// Shows a measurement.
import type { InferenceSession, Tensor } from 'sanderling';
import { byId } from '../../common/elements.js';
import { bytes, counted, digits, duration, make, signature } from './dom.js';
import type { Measurement } from './measure.js';

const NAMES = { webgpu: 'WebGPU', webnn: 'WebNN', cuda: 'CUDA', cpu: 'CPU' };
const SHOWN_KERNELS = 10;
const FIRST_ELEMENTS = 10;
const MORE_ELEMENTS = 1000;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const small = (difference: number): string =>
  difference === 0 ? '0' : difference.toExponential(1);

function quantile(numbers: number[], share: number): number {
  return numbers.toSorted((a, b) => a - b)[Math.floor(share * numbers.length)];
}

function fillTable(
  id: string,
  headings: string[],
  rows: { cells: string[]; className?: string }[],
): void {
  const body = make('tbody', {});
  for (const { cells, className = '' } of rows) {
    body.append(
      make('tr', { className }, ...cells.map((text) => make('td', { title: text }, text))),
    );
  }
  const head = make('tr', {}, ...headings.map((heading) => make('th', {}, heading)));
  byId(id).replaceChildren(make('thead', {}, head), body);
}

function showFigures({ runsMs, createMs, firstMs, statistics, outputs }: Measurement): void {
  const differences = outputs.flatMap(({ difference }) => difference ?? []);
  const figures = [
    ['Latency', duration(quantile(runsMs, 0.5)), `median of ${counted(runsMs.length, 'run')}`],
    ['To the first result', duration(createMs + firstMs), `${duration(createMs)} of it to create`],
    [
      'Memory',
      bytes(statistics.weightBytes + statistics.planBytes),
      `${bytes(statistics.weightBytes)} of it weights`,
    ],
    differences.length > 0
      ? ['Difference from the CPU', small(Math.max(...differences)), 'relative, in the L2 norm']
      : ['Difference from the CPU', '–', 'this is the CPU'],
  ];
  byId('figures').replaceChildren(
    ...figures.map(([name, value, note]) =>
      make(
        'div',
        {},
        make('dt', {}, name),
        make('dd', {}, make('b', {}, value), make('small', {}, note)),
      ),
    ),
  );
}

function showLatency({ runsMs, placement }: Measurement): void {
  // One slow run should not flatten the rest.
  const top = Math.min(Math.max(...runsMs), 3 * quantile(runsMs, 0.5));
  const bars = runsMs.map((ms) => {
    const bar = make('i', { title: duration(ms), className: placement.backend });
    bar.style.height = `${Math.min(100, (100 * ms) / top)}%`;
    return bar;
  });
  byId('latency').replaceChildren(...bars);
  byId('latency-note').textContent =
    `each run in order, from ${duration(Math.min(...runsMs))} to ${duration(Math.max(...runsMs))}`;
}

/** The first few, and more each time that the user asks. */
function elementsOf({ data }: Tensor): HTMLElement[] {
  const list = make('p', {});
  const more = make('button', { className: 'link' }, 'Show more');
  let shown = 0;
  const show = (count: number): void => {
    const texts = Array.from(data.slice(shown, shown + count) as ArrayLike<unknown>, (element) =>
      typeof element === 'number' && !Number.isInteger(element) ? digits(element) : String(element),
    );
    shown += texts.length;
    // A word joiner after each minus keeps a number on one line.
    list.append(texts.join(', ').replaceAll('-', '-\u2060') + (shown < data.length ? ', ' : ''));
    more.hidden = shown === data.length;
  };
  more.onclick = () => show(MORE_ELEMENTS);
  show(FIRST_ELEMENTS);
  return [list, more];
}

function showOutputs({ outputs }: Measurement): void {
  const cards = outputs.map(({ name, tensor, difference }) => {
    const apart = difference === undefined ? '' : `, ${small(difference)} from the CPU's`;
    const about = make('small', {}, signature(tensor.type, tensor.dims) + apart);
    return make('div', {}, make('strong', {}, name), about, ...elementsOf(tensor));
  });
  byId('outputs').replaceChildren(...cards);
}

function showKernels({ kernels }: Measurement): void {
  const timeOf = (some: InferenceSession.KernelTime[]): number =>
    sum(some.map(({ durationMs }) => durationMs));
  // A network repeats its layers, and one bar serves for all the kernels that are alike.
  const alike = Map.groupBy(kernels, ({ op, kernel, inputs }) =>
    JSON.stringify([op, kernel, inputs]),
  );
  const slowest = [...alike.values()].sort((a, b) => timeOf(b) - timeOf(a));
  const rest = slowest.splice(SHOWN_KERNELS).flat();
  const bars = slowest.map((group) => {
    const [{ op, kernel, node, provider }] = group;
    const name = group.length > 1 ? `${group.length}× ${op}` : op;
    const className: string = provider;
    return { name, note: [kernel, node].filter(Boolean).join(' · '), className, ms: timeOf(group) };
  });
  if (rest.length > 0)
    bars.push({ name: `${rest.length} more`, note: '', className: '', ms: timeOf(rest) });
  const [total, longest] = [timeOf(kernels), Math.max(...bars.map(({ ms }) => ms))];
  const items = bars.map(({ name, note, className, ms }) => {
    const bar = make('i', { className });
    bar.style.width = `${(100 * ms) / longest}%`;
    const label = make(
      'div',
      { title: `${name} ${note}` },
      make('code', {}, name),
      make('small', {}, note),
    );
    const share = `${total > 0 ? Math.round((100 * ms) / total) : 0}%`;
    return make('li', {}, label, bar, make('span', {}, duration(ms)), make('span', {}, share));
  });
  byId('kernels').replaceChildren(...items);
  byId('kernels-note').textContent = `${kernels.length} in ${duration(total)}, the slowest first`;
}

function showPlacement({ placement: { backend, steps } }: Measurement): void {
  const elsewhere = steps.filter(({ provider }) => provider !== backend).length;
  const nodes = new Set(steps.flatMap((step) => step.nodes)).size;
  byId('placement-note').textContent =
    `${counted(nodes, 'node')} in ${counted(steps.length, 'step')}, ` +
    (elsewhere > 0
      ? `${elsewhere} of them on the CPU`
      : `all on ${backend === 'cpu' ? 'the ' : ''}${NAMES[backend]}`);
  const rows = steps.map((step) => ({
    className: step.provider,
    cells: [NAMES[step.provider], step.op, step.type, step.reason || step.nodes.join(', ')],
  }));
  fillTable(
    'steps',
    ['On', 'Step', 'Result', elsewhere > 0 ? 'Nodes, or why on the CPU' : 'Nodes'],
    rows,
  );
}

export function showReport(measurement: Measurement): void {
  for (const show of [showFigures, showLatency, showOutputs, showKernels, showPlacement])
    show(measurement);
  const { backend, device, passedOver } = measurement.placement;
  const why = 'webgpu' in passedOver ? ` Not on WebGPU: ${passedOver.webgpu}.` : '';
  byId('status').textContent =
    `Ran on ${backend === 'cpu' ? device : `${NAMES[backend]} (${device})`}.${why}`;
}
