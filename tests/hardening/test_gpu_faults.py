"""Faults that come from the Vulkan driver give typed errors, at whichever call they come."""

import ctypes
import os

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import RECTIFIED, X, dense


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
        driver.lose_device_after(calls)
        try:
            open_and_run(2)
        except sanderling.DeviceFailure:
            pass
        else:
            assert calls > 5
            return
        driver.lose_device_after(-1)
        # What was on that device stays lost, and a new session gets a new one.
        with pytest.raises(sanderling.DeviceFailure, match="lost"):
            earlier.run(None, {"x": X})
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


@pytest.mark.parametrize(
    "work", [lose_the_device_at_each_call, run_out_at_each_allocation, keep_a_session_through_it]
)
def test_faults(faulty_driver, work):
    apart(work, **faulty_driver)
