"""Unmodified clients give the results that they give on ONNX Runtime."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench import agreement
from bench.zoo import MINILM, Zoo

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def python(*arguments):
    """Returns the last line that it prints."""
    command = [os.environ["SANDERLING_CLIENTS_PYTHON"], *arguments]
    return subprocess.check_output(command, text=True).splitlines()[-1]


def compare(*client, tolerance=agreement.FLOAT32):
    ours, theirs = (
        json.loads(python(HERE / "programs.py", runtime, *client))
        for runtime in ("sanderling", "onnxruntime")
    )
    assert (ours["loaded_ort"], theirs["loaded_ort"]) == (False, True)
    assert ours.get("exact") == theirs.get("exact")
    numbers = np.array(ours["numbers"]), np.array(theirs["numbers"])
    assert numbers[0].shape == numbers[1].shape
    assert agreement.difference(*numbers) < tolerance
    return ours.get("exact")


def test_fastembed(tmp_path):
    """With the export of the model that the other tests use too."""
    texts = ["config", "tokenizer", "tokenizer_config", "special_tokens_map"]
    for file in "onnx/model.onnx", *(f"{name}.json" for name in texts):
        (tmp_path / Path(file).name).symlink_to(Zoo().from_hub(MINILM, file))
    compare("fastembed", tmp_path)


def test_piper_and_then_silero_vad(tmp_path):
    voice, _ = (Zoo().from_hub("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    # Its samples are rounded to 16 bits.
    compare("piper", voice, tmp_path / "speech.wav", tolerance=1e-3)
    assert len(compare("silero", tmp_path / "speech.wav")) >= 2


def test_rapidocr():
    assert compare("rapidocr")[0] == ["Small birds run", "along the sea 2026"]


def test_magika():
    assert compare("magika")[:2] == ["python", "json"]


def test_the_ray_example(monkeypatch, tmp_path):
    # Ray stays on this machine: without these it would ask clouds' metadata servers where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("max_workers: 0")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_ADDRESS", "local")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    printed = python(HERE.parents[1] / "examples/ray/batch_inference.py")
    assert printed == "1024 drawings on 2 workers, 1024 as on one"
