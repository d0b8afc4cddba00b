// Opens the GPUDevice that sessions share, and watches devices for their loss.
import { platform } from '#platform';
import { explained, fail } from '../errors.js';
import { Queue } from '../queue.js';
import { MAP_READ, READ_MODE } from './flags.js';
import { findMatrices, MATRIX_FEATURE } from './matrices.js';

export interface DevicePreferences {
  powerPreference?: GPUPowerPreference;
  forceFallbackAdapter?: boolean;
  adapter?: GPUAdapter;
}

const FEATURES: GPUFeatureName[] = ['subgroups', 'timestamp-query', 'shader-f16', MATRIX_FEATURE];
const LIMITS = [
  'maxBufferSize',
  'maxStorageBufferBindingSize',
  'maxStorageBuffersPerShaderStage',
  'maxComputeWorkgroupStorageSize',
  'maxComputeInvocationsPerWorkgroup',
  'maxComputeWorkgroupSizeX',
] as const;
/** The news of a loss may come a little after the failure that it caused. */
const LOSS_DELAY_MS = 200;

export function isSoftware(info: GPUAdapterInfo): boolean {
  return info.isFallbackAdapter || /swiftshader|llvmpipe|software/i.test(nameOf(info));
}

export function nameOf({ vendor, architecture, device, description }: GPUAdapterInfo): string {
  return [vendor, architecture, device || description].filter(Boolean).join(' ') || 'WebGPU';
}

interface Loss {
  reason?: string;
}

const losses = new WeakMap<GPUDevice, Loss>();

/** Why the device was lost, as far as is known yet. */
export function lossOf(device: GPUDevice): string | undefined {
  let loss = losses.get(device);
  if (!loss) {
    const watched: Loss = (loss = {});
    losses.set(device, watched);
    void device.lost.then((info) => (watched.reason = info.message || info.reason));
  }
  return loss.reason;
}

/** For after a failure. */
export async function awaitLoss(device: GPUDevice): Promise<string | undefined> {
  lossOf(device);
  await Promise.race([device.lost, new Promise((resolve) => setTimeout(resolve, LOSS_DELAY_MS))]);
  return lossOf(device);
}

/** Mapping is the one call that is sure to fail on a lost device. */
export async function isAlive(device: GPUDevice): Promise<boolean> {
  const probe = device.createBuffer({ size: 4, usage: MAP_READ });
  try {
    await probe.mapAsync(READ_MODE);
    return true;
  } catch {
    return false;
  } finally {
    probe.destroy();
  }
}

/** The one device that the package opens, and opens again once it is lost. */
class SharedDevice {
  device?: GPUDevice;
  adapter?: GPUAdapter;
  private readonly spent = new WeakSet<GPUAdapter>();
  private readonly openings = new Queue();

  /** The adapter that `open` would take. No device is opened on it. */
  find(preferences: DevicePreferences): Promise<GPUAdapter> {
    return this.openings.add(() => this.findNow(preferences));
  }

  open(preferences: DevicePreferences): Promise<GPUDevice> {
    return this.openings.add(() => this.openNow(preferences));
  }

  private async findNow(preferences: DevicePreferences): Promise<GPUAdapter> {
    if (this.device && !(await isAlive(this.device))) this.device = undefined;
    return (this.device && this.adapter) ?? this.newAdapter(preferences);
  }

  private async openNow(preferences: DevicePreferences): Promise<GPUDevice> {
    const adapter = await this.findNow(preferences);
    if (this.device) return this.device;
    this.spent.add(adapter);
    try {
      this.device = await adapter.requestDevice({
        requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
        requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
      });
    } catch (error) {
      throw explained(error, 'provider_unavailable', 'the adapter gave no device');
    }
    this.adapter = adapter;
    lossOf(this.device);
    findMatrices(this.device, adapter.info);
    return this.device;
  }

  private async newAdapter(preferences: DevicePreferences): Promise<GPUAdapter> {
    const {
      adapter,
      powerPreference = 'high-performance',
      forceFallbackAdapter = false,
    } = preferences;
    // An adapter gives one device only.
    if (adapter && !this.spent.has(adapter)) return adapter;
    const gpu = await platform.gpu();
    return (
      (await gpu.requestAdapter({ powerPreference, forceFallbackAdapter })) ??
      fail('provider_unavailable', 'there is no WebGPU adapter')
    );
  }
}

export const sharedDevice = new SharedDevice();
