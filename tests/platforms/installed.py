"""Runs in a bare virtual environment that has the package: python installed.py MODEL"""

import ctypes
import sys
from pathlib import Path

import numpy as np

import sanderling

sanderling.replace_onnxruntime()
import onnxruntime  # noqa: E402

package = Path(sanderling.__file__).parent
options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
on_gpu = onnxruntime.InferenceSession(sys.argv[1], options, ["WebGpuExecutionProvider"])
on_cpu = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
feed = {on_gpu.get_inputs()[0].name: np.eye(32, dtype=np.float32)[None, None]}
np.testing.assert_allclose(on_gpu.run(None, feed)[0], on_cpu.run(None, feed)[0], atol=1e-4)

loaded = {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
for name in "libsanderling.so", "libvulkan.so", "libfmt.so":
    [library] = [path for path in loaded if path.name.startswith(name)]
    assert library.is_relative_to(package), library
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()

base = ctypes.CDLL(sanderling.ort_library_path()).OrtGetApiBase
base.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p))
assert base()[1]().decode() == onnxruntime.__version__
print(f"ran on {on_gpu.get_device_name()} with the package's own libraries")
