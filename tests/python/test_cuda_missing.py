"""The CUDA provider in a process that cannot load NVIDIA's driver."""

import os
import subprocess
import sys

import pytest
from tiny_models import dense

import sanderling


@pytest.fixture
def without_driver(tmp_path):
    """Runs Python statements. A machine that does have the driver meets an empty file first."""
    (tmp_path / "libcuda.so.1").touch()
    (tmp_path / "model.onnx").write_bytes(dense().SerializeToString())

    path = f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"

    def run(statements):
        return subprocess.run(
            [sys.executable, "-c", f"import numpy, sanderling as ort; {statements}"],
            cwd=tmp_path,
            env=os.environ | {"LD_LIBRARY_PATH": path},
            capture_output=True,
            text=True,
        )

    return run


def test_it_is_in_the_build_but_not_available(without_driver):
    done = without_driver("print(ort.get_all_providers()); print(ort.get_available_providers())")
    built, available = done.stdout.splitlines()
    assert "CUDAExecutionProvider" in built
    assert "CUDA" not in available
    assert done.stderr == ""


@pytest.mark.parametrize(
    "statement",
    [
        "ort.InferenceSession('model.onnx', providers=['cuda'])",
        "ort.InferenceSession('model.onnx', providers=['CUDAExecutionProvider'])",
        "ort.OrtValue.ortvalue_from_numpy(numpy.zeros(1), 'cuda')",
    ],
)
def test_asking_for_it_says_what_is_missing(without_driver, statement):
    complaint = without_driver(statement).stderr
    for words in ("ProviderUnavailable", "NVIDIA's driver is missing", "libcuda.so.1", "Install"):
        assert words in complaint


def test_the_next_provider_takes_over_with_a_warning(without_driver):
    done = without_driver(
        "print(ort.InferenceSession('model.onnx', providers=['cuda', 'cpu']).get_providers())"
    )
    assert done.stdout == "['CPUExecutionProvider']\n"
    assert "NVIDIA's driver is missing" in done.stderr


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("device_id", "first"),
        ("device_id", -1),
        ("use_tf32", "maybe"),
        ("cudnn_conv_algo_search", "fast"),
        ("user_compute_stream", 140000),
    ],
)
def test_a_bad_option_is_named_with_or_without_a_driver(key, value):
    with pytest.raises(sanderling.InvalidArgument, match=f"'{key}'.*'{value}'"):
        sanderling.InferenceSession(dense().SerializeToString(), None, [("cuda", {key: value})])
