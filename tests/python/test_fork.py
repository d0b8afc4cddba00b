"""A forked child never hangs. Each case has a process of its own, whose drivers it controls."""

import ctypes
import faulthandler
import gc
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import sanderling
from sanderling.training import TrainingSession
from tests.hardening.apart import apart
from tests.python.test_changing_files import factor_of, scaling
from tests.python.tiny_models import RECTIFIED, X, dense, endless


def in_child(work):
    """The child ends as a program does, with its destructors and exit handlers."""
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(60)
    work()
    if threading.current_thread().name != "MainThread":
        os._exit(0)
    sys.exit(0)


@contextmanager
def meanwhile(work):
    """Another thread does the work over and over. A child has no such thread to stop."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            work()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    yield
    done.set()
    thread.join()


def on_cpu(model):
    return sanderling.InferenceSession(
        model, sanderling.SessionOptions(intra_op_num_threads=3), ["cpu"]
    )


def threads():
    return len(os.listdir("/proc/self/task"))


def idle(folder):
    path = scaling(Path(folder, "model.onnx"))
    sessions = [on_cpu(path), on_cpu(path)]
    assert [factor_of(session, 64) for session in sessions] == [2, 2]

    def child():
        del sessions[1]
        assert (factor_of(sessions[0], 64), threads()) == (2, 3)
        assert factor_of(on_cpu(path), 64) == 2

    in_child(lambda: (child(), in_child(lambda: factor_of(sessions[0], 64))))
    assert factor_of(sessions[0], 64) == 2


def running_and_compiling(folder):
    path = scaling(Path(folder, "model.onnx"))
    session, rows = on_cpu(path), iter(range(1, 1 << 30))

    def child():
        assert factor_of(session, 7) == factor_of(on_cpu(path), 64) == 2
        assert session.get_statistics().runs > 0 and sanderling.get_live_sessions()

    with (
        meanwhile(lambda: factor_of(session, next(rows) % 200 + 1)),
        meanwhile(lambda: factor_of(on_cpu(path))),
    ):
        for _ in range(8):
            in_child(child)


def start_endless_run(session):
    options = sanderling.RunOptions()
    session.run_async(None, {"trips": 2**62, "x": [1]}, lambda *_: None, None, options)
    time.sleep(0.3)
    return options


def in_an_endless_run(folder):
    path = Path(folder, "model.onnx")
    path.write_bytes(endless().SerializeToString())
    session = on_cpu(path)
    options = start_endless_run(session)
    path.unlink()

    def child():
        assert session.run(None, {"trips": 3, "x": [1]})[0].tolist() == [-1]

    try:
        in_child(child)
        in_child(lambda: None)
    finally:
        options.terminate = True


def training(folder):
    session = TrainingSession(scaling(Path(folder, "model.onnx")), loss="mse", providers=["cpu"])
    x = np.ones((64, 512), np.float32)

    def step():
        assert np.isfinite(session.train_step({"x": x, "target": x})[0])
        session.optimizer_step()

    with meanwhile(step):
        for _ in range(4):
            in_child(step)


def while_the_main_thread_hears_ctrl_c(folder):
    session, options = on_cpu(endless().SerializeToString()), sanderling.RunOptions()
    passed = []

    def child():
        assert session.run(None, {"trips": 3, "x": [1]})[0].tolist() == [-1]
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    def fork():
        try:
            passed.append(in_child(child))
        finally:
            options.terminate = True

    threading.Timer(0.3, fork).start()
    with pytest.raises(sanderling.Cancelled):
        session.run(None, {"trips": 2**62, "x": [1]}, options)
    assert passed


@pytest.mark.parametrize(
    "case",
    [idle, running_and_compiling, in_an_endless_run, training, while_the_main_thread_hears_ctrl_c],
)
def test_a_cpu_session_works_in_the_child(case, tmp_path):
    apart(case, tmp_path)


def after_a_gpu(provider, folder):
    model, large = dense().SerializeToString(), scaling(Path(folder, "model.onnx"), 1536)
    busy = sanderling.InferenceSession(model, providers=[provider])
    held = {
        "session": sanderling.InferenceSession(model, providers=[provider]),
        "tensor": sanderling.OrtValue.ortvalue_from_numpy(X, provider),
    }

    def child():
        default = sanderling.InferenceSession(large)
        for refused in (
            lambda: busy.run(None, {"x": X}),
            lambda: held["session"].get_steps(),
            lambda: held["tensor"].numpy(),
            lambda: sanderling.InferenceSession(model, providers=["cpu"]).run(
                None, {"x": held["tensor"]}
            ),
            lambda: sanderling.OrtValue.ortvalue_from_numpy(X, provider),
            lambda: sanderling.InferenceSession(model, providers=[provider]),
        ):
            with pytest.raises(sanderling.ProviderUnavailable, match="spawn"):
                refused()
        held.clear()
        gc.collect()
        assert factor_of(default) == 2

    with meanwhile(lambda: busy.run(None, {"x": X})):
        for _ in range(2):
            in_child(child)
    assert_allclose(held["session"].run(["y"], {"x": held["tensor"]})[0], RECTIFIED, atol=1e-6)


def with_an_exit_handler_that_hangs(provider, folder):
    libc = ctypes.CDLL(None)
    libc.on_exit(libc.pause, None)  # as a driver's may, that waits for its threads
    sanderling.OrtValue.ortvalue_from_numpy(X, provider)
    if not (child := os.fork()):
        signal.alarm(60)
        sys.exit(7)
    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 7)


def before_a_gpu(provider, folder):
    before = threads()
    available = sanderling.get_available_providers()
    assert any(provider in name.lower() for name in available)
    assert sanderling.get_device() in ("CPU", "GPU")
    libraries = Path("/proc/self/maps").read_text()
    assert (threads(), "libvulkan" in libraries, "libcuda" in libraries) == (before, False, False)

    def child():
        session = sanderling.InferenceSession(dense().SerializeToString(), providers=[provider])
        assert_allclose(session.run(["y"], {"x": X})[0], RECTIFIED, atol=1e-6)

    in_child(child)


@pytest.mark.parametrize("case", [after_a_gpu, with_an_exit_handler_that_hangs, before_a_gpu])
def test_a_gpu_works_or_says_to_spawn(case, provider, tmp_path):
    if provider == "cpu":
        pytest.skip("it has no driver")
    apart(case, provider, tmp_path)
