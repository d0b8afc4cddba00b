"""The command for Windows, under Wine. `make test-platforms` runs this."""

import json
import shutil
import subprocess
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from expected_failures import EVERYWHERE, NEED_THE_CPU
from onnx_cases import CASES, reason_for

ROOT = Path(__file__).parents[2]
SHAPES = ROOT / "examples/shapes/shapes.onnx"


def sanderling(*words, folder=ROOT):
    command = ["wine", ROOT / "build/windows/bin/sanderling.exe", *words, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout), done.stderr


def is_sampled(name, case):
    values = [*case.inputs.values(), *case.outputs.values()]
    return (
        zlib.crc32(name.encode()) % 24 == 0
        and not (reason_for(name, EVERYWHERE) or reason_for(name, NEED_THE_CPU))
        and all(isinstance(value, np.ndarray) and value.dtype.kind in "fiub" for value in values)
    )


@pytest.mark.parametrize("provider", [["cpu"], ["webgpu", "--no-fallback"]], ids=lambda p: p[0])
@pytest.mark.parametrize("name", [name for name, case in CASES.items() if is_sampled(name, case)])
def test_node(name, provider, tmp_path):
    case = CASES[name]
    onnx.save(case.model, tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **case.inputs)
    sanderling(
        "run", "model.onnx", "-i", "in.npz", "-o", "out.npz", "-p", *provider, folder=tmp_path
    )
    outputs = np.load(tmp_path / "out.npz").values()
    for actual, expected in zip(outputs, case.outputs.values(), strict=True):
        assert actual.dtype == expected.dtype
        np.testing.assert_allclose(actual, expected, case.rtol, case.atol)


def test_paths_may_have_accents_and_spaces(tmp_path):
    folder = tmp_path / "dossier été 模型"
    folder.mkdir()
    shutil.copy(SHAPES, folder / "whole.onnx")
    model = onnx.load(SHAPES)
    onnx.save(model, folder / "à part.onnx", save_as_external_data=True, location="poids é.bin")
    sanderling("run", f"{folder.name}/whole.onnx", "-o", f"{folder.name}/ça", folder=tmp_path)
    words = ["check", f"{folder.name}\\à part.onnx", "-r", f"{folder.name}\\ça", "--no-fallback"]
    assert sanderling(*words, "-p", "webgpu", folder=tmp_path)[0]["agrees"]


def test_the_gpu_passes_its_check():
    report, _ = sanderling("devices", "--check")
    assert any(device["checks"] for device in report["devices"])


def test_directml_means_webgpu():
    report, log = sanderling("run", SHAPES, "-p", "DmlExecutionProvider:device_id=0,cpu")
    assert (report["device"]["provider"], report["device"]["index"]) == ("webgpu", 0)
    assert "WebGPU takes the place of DmlExecutionProvider" in log
