"""Every family that ORT GenAI's model builder takes, as it builds them for each target."""

import functools
import subprocess

import numpy as np
import onnxruntime
import pytest

import sanderling
from bench import agreement
from bench.exporters import ROOT, export_python
from bench.zoo import Zoo
from tests.families.builds import FAMILIES, builds_of
from tests.families.conversation import STEPS, Conversation
from tests.families.oracle import open_oracle

pytestmark = pytest.mark.slow

WHISPER = "WhisperForConditionalGeneration"
DECODERS = [
    (name, build)
    for name in FAMILIES
    if name != WHISPER
    for build in builds_of(name)
    if build != "halves"
]


@functools.cache
def folder():
    def build(scratch):
        subprocess.run(
            [export_python(), "-m", "tests.families.build", scratch], cwd=ROOT, check=True
        )

    return Zoo().made_once("families", build)


def oracle_of(family, build):
    return folder() / family / builds_of(family)[build].oracle


def expected_logits(family, build):
    path = oracle_of(family, build) / "model.onnx"
    if not Conversation(path).is_sparse:
        return list(Conversation(path).logits(onnxruntime, open_oracle(path)))
    # ONNX Runtime's CPU gives NaN from the second step on, so it takes all tokens as one prompt.
    (whole,) = Conversation(path, steps=[sum(STEPS)]).logits(onnxruntime, open_oracle(path))
    return np.split(whole, np.cumsum(STEPS)[:-1], 1)


def tolerance_of(family, build):
    is_float32 = builds_of(family)[build].target == "cpu"
    return agreement.FLOAT32 if is_float32 else agreement.FLOAT16


@pytest.mark.parametrize(("family", "build"), DECODERS)
def test_a_prompt_and_cached_steps(family, build, provider, open_session):
    path = folder() / family / build / "model.onnx"
    session = open_session(path, provider)
    expected = expected_logits(family, build)
    for fixed in False, True:
        logits = Conversation(path, fixed).logits(sanderling, session, provider)
        for step, (ours, theirs) in enumerate(zip(logits, expected, strict=True)):
            theirs = theirs[:, -1:] if build == "last logits" else theirs
            assert agreement.difference(ours, theirs) < tolerance_of(family, build), (fixed, step)


@pytest.mark.parametrize("build", builds_of(WHISPER))
def test_whisper(build, provider, open_session):
    def transcribe(encoder, decoder):
        def run(session, feed):
            typed = {
                x.name: feed[x.name].astype("f2" if "16" in x.type else feed[x.name].dtype)
                for x in session.get_inputs()
            }
            names = [x.name.replace("present", "past") for x in session.get_outputs()]
            return feed | dict(zip(names, session.run(None, typed), strict=True))

        feed = run(
            encoder, {"audio_features": np.sin(np.arange(24e3, dtype="f4")).reshape(1, 8, -1)}
        )
        empty = np.zeros((1, 4, 0, 32), "f4")
        feed |= {x.name: empty for x in decoder.get_inputs() if "self" in x.name}
        for tokens in [1, 5, 9], [7], [30]:
            feed = run(decoder, feed | {"input_ids": np.int32([tokens])})
            yield feed["logits"]

    files = "encoder.onnx", "decoder.onnx"
    ours = transcribe(
        *(open_session(folder() / WHISPER / build / file, provider) for file in files)
    )
    theirs = transcribe(*(open_oracle(oracle_of(WHISPER, build) / file) for file in files))
    for got, expected in zip(ours, theirs, strict=True):
        assert agreement.difference(got, expected) < tolerance_of(WHISPER, build)
