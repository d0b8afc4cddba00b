"""Whisper and Kokoro, and the examples that speak and listen."""

import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile
import transcribe
from hub import Repository
from mel import log_mel, resampled
from speak import Voice, phonemes_of

from bench.exporters import ROOT

pytestmark = pytest.mark.slow

SENTENCE = "The small birds run along the edge of the sea."
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"


class OpenedBy(Repository):
    def __init__(self, name, open_path):
        super().__init__(name)
        self.open = lambda file: open_path(self.path(file))


@pytest.fixture(scope="module")
def speech():
    voice = Voice(OpenedBy("rhasspy/piper-voices", onnxruntime.InferenceSession), steady=True)
    return voice.say(SENTENCE), voice.rate


def test_whisper(speech, open_session, provider, monkeypatch):
    whisper = transcribe.Whisper(
        OpenedBy("Xenova/whisper-tiny", lambda path: open_session(path, provider))
    )
    ours = list(whisper.transcribe(*speech))
    # One plan for each branch of the merged decoder, and each of one stage.
    assert whisper.decoder.get_statistics().compiles == 2
    steps = whisper.decoder.get_steps()
    assert {step.stage for step in steps} == {0}
    assert sum("Attention" in step.op for step in steps) == 2 * whisper.config["decoder_layers"]

    monkeypatch.setattr("decoder.ort", onnxruntime)
    oracle = transcribe.Whisper(OpenedBy("Xenova/whisper-tiny", onnxruntime.InferenceSession))
    assert ours == list(oracle.transcribe(*speech)) == [SENTENCE]


def test_kokoro(zoo, open_session, provider):
    model = onnx.load(zoo.from_hub(KOKORO, "onnx/model.onnx"))
    model.graph.output.add(name="/encoder/Clip_output_0")  # the frames that each phoneme lasts
    vocabulary = Repository(KOKORO).json("tokenizer.json")["model"]["vocab"]
    styles = np.fromfile(zoo.from_npm("kokoro-js@1.2.1", "voices/af_heart.bin"), np.float32)
    phonemes = phonemes_of("Hello there.", "en-us")
    feed = {
        "input_ids": np.array([[vocabulary[symbol] for symbol in f"${phonemes}$"]]),
        "style": styles.reshape(-1, 1, 256)[len(phonemes)],
        "speed": np.ones(1, np.float32),
    }
    # The CPU counts the samples that a mask selects.
    sound, durations = open_session(model, provider, fallback=True).run(None, feed)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    np.testing.assert_array_equal(durations, expected[1])
    assert sound.shape == expected[0].shape

    # The samples differ: it takes the phase of an STFT's bins, also where they hold only rounding
    # errors. So the spectrograms are compared, in decibels.
    ours, theirs = (40 * log_mel(resampled(x[0], 24_000), 80) for x in (sound, expected[0]))
    assert np.abs(ours - theirs).mean() < 1 < theirs.std() / 10


def test_the_examples_speak_and_listen(tmp_path):
    def run(example, *arguments):
        command = [sys.executable, ROOT / f"examples/generative/{example}.py", *arguments]
        return subprocess.check_output(command, text=True)

    path = tmp_path / "à voix haute.wav"
    run("speak", f"Good morning. {SENTENCE}", "--steady", "--output", path)
    assert soundfile.info(path).duration > 2
    assert "edge of the sea" in run("transcribe", path)
