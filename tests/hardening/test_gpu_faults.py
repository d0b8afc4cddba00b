"""Faults that come from the Vulkan driver end in a right answer where the session has somewhere
to go, and else in a typed error, at whichever call they come."""

import ctypes
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import RECTIFIED, X, dense

CPU, WEBGPU = "CPUExecutionProvider", "WebGpuExecutionProvider"


def open_and_run(rows):
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = sanderling.InferenceSession(dense().SerializeToString(), options, ["webgpu"])
    for _ in range(3):
        x = sanderling.OrtValue.ortvalue_from_numpy(np.tile(X, (rows // 2, 1)), "webgpu")
        [y] = session.run(["y"], {"x": x})
        assert np.allclose(y[-2:], RECTIFIED)
    return session


def lose_the_device_at_each_call():
    driver = ctypes.CDLL(os.environ["FAULTY_DRIVER"])
    for calls in range(200):
        earlier = open_and_run(2)
        held = sanderling.OrtValue.ortvalue_from_numpy(X, "webgpu")
        driver.lose_device_after(calls, False)
        try:
            open_and_run(2)
        except sanderling.DeviceFailure:
            pass
        else:
            assert calls > 5
            return
        driver.lose_device_after(-1, False)
        # What was on that device stays lost, and its sessions open a new one.
        with pytest.raises(sanderling.DeviceFailure, match="lost"):
            earlier.run(None, {"x": held})
        assert np.allclose(earlier.run(["y"], {"x": X})[0], RECTIFIED)
        assert earlier.get_providers()[0] == WEBGPU
        with pytest.raises(sanderling.DeviceFailure):
            held.numpy()
    raise AssertionError("it never got through")


def run_out_at_each_allocation():
    driver, failures = ctypes.CDLL(os.environ["FAULTY_DRIVER"]), set()
    for count in range(200):
        driver.run_out_after(count)
        try:
            # So large that each buffer is an allocation of the driver's.
            open_and_run(6_000_000)
            break
        except sanderling.Error as error:
            failures.add(error.code)
        driver.run_out_after(-1)
        if count > 0:
            open_and_run(2)
    assert "out_of_memory" in failures
    assert failures <= {"out_of_memory", "provider_unavailable", "device_failure"}
    assert count < 199


def keep_a_session_through_it():
    driver, session = ctypes.CDLL(os.environ["FAULTY_DRIVER"]), open_and_run(2)
    driver.run_out_after(0)
    with pytest.raises(sanderling.OutOfMemory):
        session.run(None, {"x": np.zeros((7_000_000, 4), np.float32)})
    driver.run_out_after(-1)
    assert np.allclose(session.run(["y"], {"x": X})[0], RECTIFIED)


def check_run(session, rows=2):
    assert np.allclose(session.run(["y"], {"x": np.tile(X, (rows // 2, 1))})[0][-2:], RECTIFIED)
    return session.get_providers()[0]


def with_the_cpu_behind(model=None, **more):
    model = (model or dense()).SerializeToString()
    return sanderling.InferenceSession(model, providers=["webgpu", "cpu"], **more)


def repeat_a_run_that_loses_the_device():
    driver, session = ctypes.CDLL(os.environ["FAULTY_DRIVER"]), open_and_run(2)
    for calls in range(6):
        driver.lose_device_after(calls, True)
        with ThreadPoolExecutor(3) as threads:
            assert set(threads.map(check_run, [session] * 9)) == {WEBGPU}


def move_on_from_a_device_that_stays_lost():
    driver, session = ctypes.CDLL(os.environ["FAULTY_DRIVER"]), with_the_cpu_behind()
    assert check_run(session) == WEBGPU
    driver.lose_device_after(0, False)
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(check_run, [session] * 9)) == {CPU}


def move_on_from_a_full_device():
    driver = ctypes.CDLL(os.environ["FAULTY_DRIVER"])
    session, staying = with_the_cpu_behind(), with_the_cpu_behind(enable_fallback=0)
    assert check_run(session) == check_run(staying) == WEBGPU
    driver.run_out_after(0)
    assert check_run(session, 7_000_000) == CPU
    with pytest.raises(sanderling.OutOfMemory):
        check_run(staying, 7_000_000)
    assert staying.get_providers()[0] == WEBGPU
    # Its caller need not know that it has moved.
    driver.run_out_after(-1)
    x = sanderling.OrtValue.ortvalue_from_numpy(X, "webgpu")
    assert np.allclose(session.run(["y"], {"x": x})[0], RECTIFIED)


def move_on_from_a_shader_that_is_refused():
    driver, session = ctypes.CDLL(os.environ["FAULTY_DRIVER"]), with_the_cpu_behind()
    driver.refuse_shaders_after(0)
    assert check_run(session) == CPU
    # This one compiles as it is created.
    fixed = dense()
    fixed.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 2
    assert check_run(with_the_cpu_behind(fixed)) == CPU


def stay_if_no_provider_does_better():
    options = sanderling.SessionOptions()
    options.memory_limit = 40 << 20
    session = with_the_cpu_behind(sess_options=options)
    with pytest.raises(sanderling.OutOfMemory):
        check_run(session, 7_000_000)
    assert check_run(session) == WEBGPU


def lose_it_quietly_and_get_its_memory_back():
    driver = ctypes.CDLL(os.environ["FAULTY_DRIVER"])
    driver.device_bytes.restype = ctypes.c_uint64
    session, held = open_and_run(2), []
    for calls in range(4):
        driver.lose_device_after(calls % 2, True)
        assert check_run(session) == WEBGPU
        held.append(driver.device_bytes())
    assert held[0] == held[-1]
    caught = re.search(r"SigCgt:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    assert not int(caught, 16) & 1 << (signal.SIGABRT - 1)


def test_a_loss_leaves_no_trace_in_the_process(faulty_driver):
    log = apart(lose_it_quietly_and_get_its_memory_back, **faulty_driver)
    assert log.count("starts again") == 4 and "panic" not in log


@pytest.mark.parametrize(
    "work",
    [
        lose_the_device_at_each_call,
        run_out_at_each_allocation,
        keep_a_session_through_it,
        repeat_a_run_that_loses_the_device,
        move_on_from_a_device_that_stays_lost,
        move_on_from_a_full_device,
        move_on_from_a_shader_that_is_refused,
        stay_if_no_provider_does_better,
    ],
)
def test_faults(faulty_driver, work):
    apart(work, **faulty_driver)
