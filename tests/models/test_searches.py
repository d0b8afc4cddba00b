"""distilgpt2, t5-small and whisper-tiny, as ONNX Runtime's tools put them inside a beam search."""

import subprocess

import numpy as np
import onnxruntime
import pytest
from mel import log_mel, resampled
from tokenizers import Tokenizer

from bench.exporters import ROOT, export_python
from tests.models.test_voices import SENTENCE, speech  # noqa: F401

pytestmark = pytest.mark.slow

SETTINGS = {
    "max_length": np.int32([20]),
    "min_length": np.int32([1]),
    "num_beams": np.int32([3]),
    "num_return_sequences": np.int32([2]),
    "length_penalty": np.float32([1]),
    "repetition_penalty": np.float32([1.1]),
}


@pytest.fixture
def search(zoo, open_session, provider):
    def best_sequence(name, feed):
        def export(scratch):
            recipes = ROOT / "tests/models/search_recipes.py"
            subprocess.run([export_python(), recipes, name, scratch / "model.onnx"], check=True)

        path = zoo.made_once(f"{name}-search", export) / "model.onnx"
        sequences, scores = open_session(path, provider).run(None, SETTINGS | feed)
        expected = onnxruntime.InferenceSession(path).run(None, SETTINGS | feed)
        np.testing.assert_array_equal(sequences, expected[0], strict=True)
        np.testing.assert_allclose(scores, expected[1], atol=1e-4, strict=True)
        return sequences[0, 0].tolist()

    return best_sequence


def tokenizer_of(zoo, repository):
    return Tokenizer.from_file(str(zoo.from_hub(repository, "tokenizer.json"))).compile()


@pytest.mark.parametrize(
    ("name", "repository", "prompt", "answer"),
    [
        ("gpt2", "distilbert/distilgpt2", "The President of the United", "United States"),
        ("t5", "google-t5/t5-small", "translate English to German: The sea is blue.", "Meer"),
    ],
)
def test_text(name, repository, prompt, answer, search, zoo):
    tokenizer = tokenizer_of(zoo, repository)
    ids = np.int32([tokenizer.encode(prompt).ids])
    assert answer in tokenizer.decode(search(name, {"input_ids": ids}))


def test_whisper_with_timestamps(speech, search, zoo):  # noqa: F811
    sound = resampled(*speech)
    feed = {
        "input_features": log_mel(np.pad(sound, (0, 30 * 16_000 - len(sound))), 80)[None],
        "decoder_input_ids": np.int32([[50258, 50259, 50359]]),  # to transcribe English
        "logits_processor": np.int32([1]),
    }
    tokens = search("whisper", feed)
    assert tokens[3] == 50364  # at zero seconds
    assert SENTENCE in tokenizer_of(zoo, "openai/whisper-tiny").decode(
        [x for x in tokens if x < 50257]
    )
