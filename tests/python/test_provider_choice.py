"""Which provider a session gets, and what it says about the others."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tiny_models import RECTIFIED, X, cpu_only, dense, parse

import sanderling

CPU, WEBGPU = "CPUExecutionProvider", "WebGpuExecutionProvider"
MODEL = dense().SerializeToString()
ABSENT_GPU = ("webgpu", {"adapter": "no such adapter"})


@pytest.mark.parametrize(
    ("asked", "started"),
    [
        (None, [CPU]),
        ([], [CPU]),
        (["cpu"], [CPU]),
        ([CPU, WEBGPU], [CPU]),
        (["webgpu"], [WEBGPU, CPU]),
        ([WEBGPU, CPU], [WEBGPU, CPU]),
    ],
)
def test_the_first_provider_wins_and_a_small_model_defaults_to_the_cpu(asked, started, capfd):
    session = sanderling.InferenceSession(MODEL, providers=asked)
    assert session.get_providers() == started
    assert_allclose(session.run(["y"], {"x": X})[0], RECTIFIED, atol=1e-6)
    assert capfd.readouterr().err == ""


NOT_ON_WINDOWS = pytest.mark.skipif(sys.platform == "win32", reason="Direct3D 12 is there")


@pytest.mark.parametrize(
    ("first", "reason"),
    [
        (ABSENT_GPU, "no such adapter"),
        pytest.param("DmlExecutionProvider", "Dml", marks=NOT_ON_WINDOWS),
    ],
)
def test_one_that_cannot_start_is_passed_over_with_a_warning(first, reason, capfd):
    assert sanderling.InferenceSession(MODEL, providers=[first, "cpu"]).get_providers() == [CPU]
    assert reason in capfd.readouterr().err

    quiet = sanderling.SessionOptions()
    quiet.log_severity_level = 3
    sanderling.InferenceSession(MODEL, quiet, [first, "cpu"])
    assert capfd.readouterr().err == ""


def test_when_none_starts_the_error_gives_each_reason():
    with pytest.raises(sanderling.ProviderUnavailable, match=r"(?s)Abacus.*no such adapter"):
        sanderling.InferenceSession(MODEL, providers=["Abacus", ABSENT_GPU])


def test_options_come_in_either_form():
    limits = {"limits": "default"}
    for arguments in ([(WEBGPU, limits)], None), (["webgpu"], [limits]):
        session = sanderling.InferenceSession(MODEL, None, *arguments)
        assert session.get_provider_options() == {WEBGPU: limits, CPU: {}}


@pytest.mark.parametrize(
    ("providers", "options", "words"),
    [
        ("cpu", None, "must be a list"),
        ([3], None, "a name or"),
        ([("cpu", "fast")], None, "must be a dict"),
        (["cpu"], [{}, {}], "same length"),
        ([("webgpu", {"limits": "none"}), "cpu"], None, "'limits'.*'none'"),
    ],
)
def test_a_bad_list_is_an_error(providers, options, words):
    with pytest.raises(sanderling.InvalidArgument, match=words):
        sanderling.InferenceSession(MODEL, None, providers, options)


def test_providers_can_be_changed_and_a_failed_change_changes_nothing():
    session = sanderling.InferenceSession(MODEL, providers=["cpu"])
    session.set_providers([WEBGPU])
    with pytest.raises(sanderling.ProviderUnavailable):
        session.set_providers([ABSENT_GPU])
    assert session.get_providers() == [WEBGPU, CPU]
    assert_allclose(session.run(["y"], {"x": X})[0], RECTIFIED, atol=1e-6)


def test_an_emulated_gpu_is_listed_after_the_cpu():
    assert sanderling.get_available_providers() == [CPU, WEBGPU]
    assert sanderling.get_device() == "CPU"


def test_the_cpu_helps_and_says_why_unless_fallback_is_off(open_session):
    feed = {"x": np.array([4.0, 9.0])}
    session = open_session(cpu_only(), "webgpu", fallback=True)
    assert session.run(None, feed)[0].tolist() == [2, 3]
    (step,) = session.get_steps()
    assert (step.provider, step.nodes) == ("cpu", ["root"]) and "float64" in step.reason

    with pytest.raises(sanderling.Unsupported, match=r"root.*float64"):
        open_session(cpu_only(), "webgpu").run(None, feed)


def test_shape_arithmetic_is_not_fallback(open_session):
    model = parse(
        "g (float[n, 4] x) => (float[m] y) {"
        "size = Size(x)  shape = Unsqueeze(size, axes)  flat = Reshape(x, shape)  y = Neg(flat) }",
        axes=np.array([0]),
    )
    assert_allclose(open_session(model, "webgpu").run(None, {"x": X})[0], -X.ravel())


WITHOUT_VULKAN = """
import json, sys, sanderling
model = sys.stdin.buffer.read()
session = sanderling.InferenceSession(model, providers=["webgpu", "cpu"])
(y,) = session.run(["y"], {"x": [[1, 2, 3, 4]]})
try:
    sanderling.InferenceSession(model, providers=["webgpu"])
except sanderling.ProviderUnavailable as error:
    available = sanderling.get_available_providers()
    print(json.dumps([available, session.get_providers(), y.tolist(), str(error)]))
"""


@NOT_ON_WINDOWS
def test_a_machine_with_no_vulkan_driver_runs_on_the_cpu(tmp_path):
    environment = os.environ | {"VK_DRIVER_FILES": str(tmp_path / "none.json")}
    result = subprocess.run(
        [sys.executable, "-c", WITHOUT_VULKAN], input=MODEL, env=environment, capture_output=True
    )
    assert result.returncode == 0, result.stderr
    available, started, y, error = json.loads(result.stdout)
    assert available == started == [CPU]
    assert_allclose(y, RECTIFIED[:1], atol=1e-6)
    assert "Vulkan" in error and b"Vulkan" in result.stderr
