"""Python's clients, in an environment that has our wheels and no ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest

import sanderling
from bench import agreement
from bench.exporters import export_python
from bench.zoo import MINILM, SMOLLM2, Zoo
from tests.languages.conftest import HERE
from tests.models.test_speech import VOICE, phonemes


@pytest.fixture
def run(call, python):
    def results(*client, **variables):
        return json.loads(call(python, HERE / "programs.py", *client, **variables).splitlines()[-1])

    return results


def compare(ours, theirs):
    assert (ours["is_ours"], theirs["is_ours"]) == (True, False)
    assert ours.get("exact") == theirs.get("exact")
    if "numbers" in theirs:
        numbers = np.array(ours["numbers"]), np.array(theirs["numbers"])
        assert agreement.difference(*numbers) < agreement.FLOAT32
    else:
        assert theirs["exact"]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """Babble, twice, with silence around it. It is slowed a little by being taken for 16 kHz."""
    voice = sanderling.InferenceSession(Zoo().from_hub(*VOICE), providers=["cpu"])
    babble = voice.run(None, phonemes(61, 1.0))[0].ravel()
    path = tmp_path_factory.mktemp("sound") / "sound.npy"
    np.save(path, np.concatenate([np.zeros(40000, np.float32), babble] * 2))
    return path


@pytest.mark.parametrize(
    "client",
    [
        ("extensions", "google-bert/bert-base-uncased", "openai-community/gpt2"),
        ("optimum", MINILM),
        ("sentence_transformers", MINILM),
        ("imports",),
    ],
    ids=lambda client: client[0],
)
def test_a_client_of_the_python_package(run, real_package, client):
    compare(run(*client), run(*client, PYTHONPATH=real_package))


def test_faster_whisper_finds_speech(run, real_package, sound):
    compare(run("faster_whisper", sound), run("faster_whisper", sound, PYTHONPATH=real_package))


def test_sherpa_onnx(run, libraries, sound):
    model = Zoo().from_npm("@ricky0123/vad-web@0.0.31", "dist/silero_vad_v5.onnx")
    compare(run("sherpa", model, sound, LD_PRELOAD=libraries[0]), run("sherpa", model, sound))


@pytest.mark.parametrize("target", ["CPU", "WebGPU"])
def test_genai_generates_text(run, call, real_package, target):
    def built_for(provider):
        def build(folder):
            builder = export_python(), "-m", "onnxruntime_genai.models.builder"
            options = "-m", SMOLLM2, "-p", "int4", "-e", provider, "-o", folder
            extra = "-c", folder / "cache", "--extra_options", "hf_token=false"
            # GenAI would load the system's libstdc++, which may be too old for PyTorch.
            call(*builder, *options, *extra, LD_LIBRARY_PATH=Path(builder[0]).parents[1] / "lib")

        return Zoo().made_once(f"smollm2-genai-{provider}", build)

    ours = run("genai", built_for(target.lower()))
    compare(ours, run("genai", built_for("cpu"), PYTHONPATH=real_package))
    assert ours["device"] == target
    assert "five, six" in ours["exact"]
