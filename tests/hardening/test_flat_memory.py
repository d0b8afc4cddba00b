"""Memory does not grow with the number of runs or of sessions."""

import ctypes
import gc
import os

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import parse

MODEL = parse(
    """g (float[batch, length, 8] x) => (float[batch, length, 8] y) {
        q = MatMul(x, w)  k = Transpose<perm = [0, 2, 1]>(x)
        scores = MatMul(q, k)  weights = Softmax(scores)  y = MatMul(weights, x)
    }""",
    w=np.eye(8, dtype=np.float32),
).SerializeToString()


class HeapInfo(ctypes.Structure):
    _fields_ = [(f"field{i}", ctypes.c_size_t) for i in range(10)]


def bytes_in_use():
    """On the C heap, which has the library's objects too, and as the Vulkan driver counts them."""
    gc.collect()
    libc, driver = ctypes.CDLL(None), ctypes.CDLL(os.environ["FAULTY_DRIVER"])
    libc.mallinfo2.restype, driver.device_bytes.restype = HeapInfo, ctypes.c_uint64
    info = libc.mallinfo2()
    return np.array([info.field4 + info.field7, driver.device_bytes()])


def measure(provider, kind, count):
    random, count = np.random.default_rng(0), int(count)
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(provider != "cpu")))
    session = sanderling.InferenceSession(MODEL, options, [provider])

    def run():
        session.run(None, {"x": np.ones((random.integers(1, 5), random.integers(1, 50), 8), "f")})

    def cycle():
        other = sanderling.InferenceSession(MODEL, options, [provider])
        for _ in range(4):  # a steady session prepares its next run, which then never comes
            other.run(None, {"x": np.ones((2, 9, 8), "f")})

    work, warm_up = (run, 1500) if kind == "runs" else (cycle, 50)
    for _ in range(warm_up):
        work()
    before = bytes_in_use()
    for _ in range(count):
        work()
    host, gpu = bytes_in_use() - before
    print(f"{count} {kind} on {provider}: the heap grew by {host} bytes, the GPU's memory by {gpu}")
    assert host < 200_000
    assert gpu <= 0


@pytest.mark.parametrize(("kind", "count"), [("runs", 10_000), ("sessions", 1000)])
def test_it_stays_flat(faulty_driver, provider, kind, count):
    apart(measure, provider, kind, count, **faulty_driver)
