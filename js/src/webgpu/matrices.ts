// Subgroup matrices, which Dawn offers as an experiment, and whose syntax has changed before. The
// self-check finds out whether ours still compiles.

export const MATRIX_FEATURE = 'chromium-experimental-subgroup-matrix' as GPUFeatureName;
export const MATRIX_DIRECTIVES =
  'enable f16;\nenable subgroups;\nenable chromium_experimental_subgroup_matrix;\n';

/** As Capabilities::Matrices. */
export interface Matrices {
  rows: number;
  columns: number;
  depth: number;
  lanes: number;
}

interface MatrixInfo {
  subgroupMinSize?: number;
  subgroupMaxSize?: number;
  subgroupMatrixConfigs?: Iterable<{
    componentType: string;
    resultComponentType: string;
    M: number;
    N: number;
    K: number;
  }>;
}

const found = new WeakMap<GPUDevice, Matrices>();

export function matricesOf(device: GPUDevice): Matrices | undefined {
  return found.get(device);
}

/** Finds the largest that the kernels can use, which must know the size of a subgroup. */
export function findMatrices(device: GPUDevice, info: MatrixInfo): void {
  const { subgroupMinSize: lanes, subgroupMaxSize, subgroupMatrixConfigs = [] } = info;
  if (!device.features.has(MATRIX_FEATURE) || !lanes || lanes !== subgroupMaxSize) return;
  const best = [...subgroupMatrixConfigs]
    .filter((config) => config.componentType === 'f16' && config.resultComponentType === 'f32')
    .filter(({ M, N, K }) => [M, N, K].every((size) => size === 8 || size === 16))
    .sort((a, b) => a.M * a.N * a.K - b.M * b.N * b.K)
    .at(-1);
  if (best) found.set(device, { rows: best.M, columns: best.N, depth: best.K, lanes });
}
