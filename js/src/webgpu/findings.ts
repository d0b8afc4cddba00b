// What the core has found out about a device, remembered by adapter, browser and our version.
import type { Entries } from '../protocol.js';
import type { Runtime } from '../runtime.js';
import { Bridge, capabilitiesOf } from './bridge.js';
import { nameOf } from './devices.js';

type Findings = Entries<string>;

const CACHE = 'sanderling self-check';
/** A page is not told of a new driver, so what is remembered lasts no longer than this. */
const WEEK_MS = 7 * 24 * 3600e3;

const known = new Map<string, Promise<Findings>>();

/** A cache's keys have to be URLs. This is never fetched. */
function keyOf(device: GPUDevice): string {
  const traits = JSON.stringify([nameOf(device.adapterInfo), capabilitiesOf(device)]);
  return `https://stored.invalid/${encodeURIComponent(traits)}`;
}

const stamp = (): string => `${VERSION} ${navigator.userAgent} ${Math.floor(Date.now() / WEEK_MS)}`;

async function recall(key: string): Promise<Findings | undefined> {
  const found = await caches.match(key, { cacheName: CACHE });
  const [then, findings] = (await found?.json()) as [string, Findings];
  return then === stamp() ? findings : undefined;
}

/** Storage that is missing or full only costs finding them again. */
function remember(key: string, findings: Findings): void {
  known.set(key, Promise.resolve(findings));
  const store = async (): Promise<void> =>
    (await caches.open(CACHE)).put(key, Response.json([stamp(), findings]));
  store().catch(() => undefined);
}

/** They are one more entry. */
export function rememberTunings(device: GPUDevice, findings: Findings, value: string): void {
  const others = findings.filter(({ key }) => key !== 'tunings');
  remember(keyOf(device), [...others, { key: 'tunings', value }]);
}

/** Whatever is remembered. */
export async function checkAfresh(runtime: Runtime, device: GPUDevice): Promise<Findings> {
  const [bridge, key] = [new Bridge(device), keyOf(device)];
  runtime.retain();
  try {
    const findings = await runtime.call('checkGpu', bridge);
    remember(key, findings);
    return findings;
  } finally {
    await bridge.drain();
    bridge.close();
    runtime.release();
  }
}

export function findingsFor(runtime: Runtime, device: GPUDevice): Promise<Findings> {
  const key = keyOf(device);
  let findings = known.get(key);
  if (!findings) {
    findings = recall(key)
      .catch(() => undefined)
      .then((recalled) => recalled ?? checkAfresh(runtime, device));
    known.set(key, findings);
    findings.catch(() => known.delete(key));
  }
  return findings;
}
