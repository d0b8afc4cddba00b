"""What is particular to the wheel for Windows. `make test-platforms` runs this under Wine."""

import ctypes
import json
import os
import shutil
import subprocess
from pathlib import Path

import onnx

from sanderling import ort_library_path
from sanderling._command import COMMAND

SHAPES = Path(__file__).parents[2] / "examples/shapes/shapes.onnx"


def sanderling(*words, folder=None):
    done = subprocess.run([COMMAND, *words, "--json"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout), done.stderr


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


def test_without_dxc_direct3d_serves_only_a_gpu_that_vulkan_does_not_know():
    report, _ = sanderling("devices")
    gpus = [each for each in report["devices"] if each["provider"] == "webgpu"]
    is_known = "WINE_D3D_CONFIG" in os.environ
    expected = ["Vulkan"] if is_known else ["Direct3D 12", "Vulkan"]
    assert [gpu["details"]["backend"] for gpu in gpus] == expected


def test_the_library_has_onnx_runtimes_api():
    base = ctypes.CDLL(ort_library_path()).OrtGetApiBase
    base.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_char_p))
    assert base()[1]().startswith(b"1.")
