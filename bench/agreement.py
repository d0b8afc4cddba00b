"""When two runtimes count as giving the same answer."""

from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]

# The largest relative L2 difference that an output may have.
FLOAT32 = 1e-4
FLOAT16 = 1e-2
# ORT's WebGPU misses that on some deep models. Its times count all the same.
PEER_FLOAT16 = 1e-1
FOUR_BIT = 1e-2
DYNAMIC_INT8 = 3e-2
# In the quantised MiniLM, one activation that rounds the other way moves the output by a tenth.
CHAOTIC_INT8 = 0.2


def difference(actual: Array, expected: Array) -> float:
    """Relative L2 difference. Infinite if a shape or type differs, or a value is not finite."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return np.inf
    wide = expected.astype(np.float64)
    error = float(np.linalg.norm(actual.astype(np.float64) - wide))
    relative = error / max(float(np.linalg.norm(wide)), np.finfo(np.float32).tiny.item())
    return relative if np.isfinite(relative) else np.inf
