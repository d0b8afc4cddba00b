"""On a driver that miscompiles, the self-check keeps every answer right."""

import ctypes
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import parse

COMMAND = Path(sanderling.__file__).parent / "bin" / "sanderling"

# As faulty_driver.cc takes them, in the numbers of SPIR-V's specification.
FAULTS = {
    "arithmetic": "133 0 133 129",  # OpFMul becomes OpFAdd
    "large_workgroups": "16 3 1024 512",  # OpExecutionMode's LocalSize
    "halves": "12 4 62 61",  # UnpackHalf2x16 becomes UnpackUnorm2x16
    "packed_dots": "4450 0 4450 4451",  # OpSDot becomes OpUDot
    "infinities": f"43 3 {0xFF800000} 0",  # an OpConstant with the bits of minus infinity
    "subgroups": "346 0 346 345",  # OpGroupNonUniformShuffleXor becomes a plain shuffle
    "matrices": "4458 0 4458 0",  # OpCooperativeMatrixStoreKHR becomes OpNop
}
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.integers(-9, 0, (3, 512)).astype(np.float32)
MASKED = np.where(RANDOM.random(ROWS.shape) < 0.5, -np.inf, ROWS).astype(np.float32)
HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
BYTES = RANDOM.integers(-128, 128, (40, 40), dtype=np.int8)
DEEP = RANDOM.integers(-3, 4, (65536, 4)).astype(np.float32)
MODEL = parse(
    """families (float[3, 512] rows, float[3, 512] masked, float16[65536] halves,
                 int8[40, 40] bytes, float[65536, 4] deep, float[1, 65536] row)
        => (float[3, 1] sums, float[3, 1] peaks, float[65536] wide, int32[40, 40] dots,
            float[1, 4] product, float[3, 512] squares, float[3, 512] running) {
        sums = ReduceSum(rows, last)
        peaks = ReduceMax(masked, last)
        wide = Cast<to = 1>(halves)
        dots = MatMulInteger(bytes, bytes)
        product = MatMul(row, deep)
        squares = Mul(rows, rows)
        running = CumSum(rows, last)
    }""",
    last=np.array([1]),
).SerializeToString()


def run_every_family(on_gpu, fallback):
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(1 - int(fallback)))
    session = sanderling.InferenceSession(MODEL, options, ["webgpu", "cpu"])
    assert (session.get_providers()[0] == "WebGpuExecutionProvider") == bool(int(on_gpu))
    row = DEEP[:, :1].T.copy()
    feeds = {"rows": ROWS, "masked": MASKED, "halves": HALVES, "bytes": BYTES}
    expected = [
        ROWS.sum(1, keepdims=True),
        MASKED.max(1, keepdims=True),
        HALVES.astype(np.float32),
        BYTES.astype(np.int32) @ BYTES,
        row @ DEEP,
        ROWS * ROWS,
        ROWS.cumsum(1),
    ]
    outputs = session.run(None, feeds | {"deep": DEEP, "row": row})
    for actual, right in zip(outputs, expected, strict=True):
        np.testing.assert_array_equal(actual, right)


def check_by_command(variables):
    done = subprocess.run(
        [COMMAND, "devices", "--check", "--json"], env=os.environ | variables, capture_output=True
    )
    [gpu] = (each for each in json.loads(done.stdout)["devices"] if each["provider"] == "webgpu")
    assert set(gpu["checks"]) - {"rounding"} == set(FAULTS)
    # It is listed only where it passes, which on a sound driver it does.
    assert "rounding" in gpu["checks"] or "SANDERLING_MISCOMPILE" in variables
    return done.returncode, {name for name, finding in gpu["checks"].items() if finding != "passed"}


def test_a_sound_driver_passes(faulty_driver):
    assert check_by_command(faulty_driver) == (0, set())
    assert "check" not in apart(run_every_family, 1, 0, **faulty_driver)


@pytest.mark.parametrize("family", FAULTS)
def test_a_family_that_miscomputes_is_switched_off(faulty_driver, family, tmp_path):
    variables = faulty_driver | {
        "SANDERLING_MISCOMPILE": FAULTS[family],
        "SANDERLING_CACHE": str(tmp_path),
    }
    on_gpu, fallback = family != "arithmetic", family in ("arithmetic", "infinities")
    log = apart(run_every_family, int(on_gpu), int(fallback), **variables)
    assert log.count("failed its check of") == log.count(f"failed its check of {family}") == 1
    status, failed = check_by_command(variables)
    assert status == 3
    assert failed == {family} or family == "arithmetic"


def test_another_adapter_takes_the_place_of_one_that_fails(faulty_driver):
    drivers = [faulty_driver["VK_DRIVER_FILES"], os.environ["VK_DRIVER_FILES"]]
    # Both have one name, by which they would share a verdict.
    variables = faulty_driver | {"SANDERLING_MISCOMPILE": FAULTS["arithmetic"]}
    variables["SANDERLING_CACHE"] = "off"
    logs = [
        apart(run_every_family, 1, 0, **variables | {"VK_DRIVER_FILES": ":".join(order)})
        for order in (drivers, drivers[::-1])
    ]
    assert any("is passed over" in log for log in logs)


def count_shaders_of_a_start(expected):
    sanderling.OrtValue.ortvalue_from_numpy(ROWS, "webgpu")
    ours = ctypes.CDLL(os.environ["FAULTY_DRIVER"]).shader_count() >= len(FAULTS)
    assert ours == (expected == "checks")


def test_the_verdict_is_remembered_if_it_can_be(faulty_driver, tmp_path):
    def start(expected, cache):
        apart(
            count_shaders_of_a_start, expected, **faulty_driver | {"SANDERLING_CACHE": str(cache)}
        )

    folder = tmp_path / "déjà vu"
    start("checks", folder)
    start("remembers", folder)
    [entry] = (file for file in folder.iterdir() if b"self-check" in file.read_bytes())
    entry.write_bytes(entry.read_bytes().replace(b"passed", b"failed", 1))
    start("checks", folder)
    start("remembers", folder)
    start("checks", entry / "cannot be made")
    start("checks", "off")
    assert not Path("off").exists()


def count_pipelines_with_a_past(expected):
    run_every_family(1, 0)
    driver = ctypes.CDLL(os.environ["FAULTY_DRIVER"])
    assert driver.filled_cache_count() == (driver.shader_count() if expected == "all" else 0)
    assert driver.shader_count() > 5


def test_the_driver_gets_back_what_it_compiled_unless_that_is_damaged(faulty_driver, tmp_path):
    variables = faulty_driver | {"SANDERLING_CACHE": str(tmp_path)}
    apart(count_pipelines_with_a_past, "none", **variables)
    apart(count_pipelines_with_a_past, "all", **variables)
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    apart(count_pipelines_with_a_past, "none", **variables)
    apart(count_pipelines_with_a_past, "all", **variables)
