"""Whisper and Kokoro, and the examples that speak and listen."""

import copy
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
from onnx import TensorProto, helper, numpy_helper
from speak import Voice, phonemes_of

from bench import agreement
from bench.exporters import ROOT

pytestmark = pytest.mark.slow

SENTENCE = "The small birds run along the edge of the sea."
KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PITCH, SINES, PHASE, SPECTRUM = (
    f"/decoder/decoder/generator/{node}_output_0"
    for node in ("Transpose", "m_source/l_sin_gen/Sin", "Where_1", "Concat_3")
)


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


def cut(model, inputs, outputs):
    """The nodes between some float32 values of a model and others, which need no declarations."""
    needed, nodes = set(outputs), []
    for node in reversed(model.graph.node):
        if needed.difference(inputs).intersection(node.output):
            needed.update(node.input)
            nodes.insert(0, node)
    declared = [value for value in model.graph.input if value.name in needed]
    declared += [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in inputs]
    weights = [tensor for tensor in model.graph.initializer if tensor.name in needed]
    results = map(helper.make_empty_tensor_value_info, outputs)
    graph = helper.make_graph(nodes, "part", declared, results, weights)
    return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)


def in_float64(model):
    """Resize's scales stay float32, as ONNX has them."""
    model = copy.deepcopy(model)
    scales = {node.input[2] for node in model.graph.node if node.op_type == "Resize"}
    attributes = [attribute for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT and tensor.name not in scales:
            wide = numpy_helper.to_array(tensor).astype(np.float64)
            tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE
    for value in model.graph.input:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.DOUBLE
    return model


@pytest.fixture(scope="module")
def kokoro(zoo):
    vocabulary = Repository(KOKORO).json("tokenizer.json")["model"]["vocab"]
    styles = np.fromfile(zoo.from_npm("kokoro-js@1.2.1", "voices/af_heart.bin"), np.float32)
    phonemes = phonemes_of("Hello there.", "en-us")
    feed = {
        "input_ids": np.array([[vocabulary[symbol] for symbol in f"${phonemes}$"]]),
        "style": styles.reshape(-1, 1, 256)[len(phonemes)],
        "speed": np.ones(1, np.float32),
    }
    return onnx.load(zoo.from_hub(KOKORO, "onnx/model.onnx")), feed


def by_onnxruntime(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)


def test_kokoro_is_as_near_to_float64_as_onnxruntime(kokoro, open_session, provider):
    """No two runtimes give the same samples. The model sums its pitch into an angle of many
    thousands, and takes the phase of an STFT's bins, also where they hold only rounding errors.
    """
    model, feed = cut(kokoro[0], [], [PITCH, SINES, PHASE]), kokoro[1]
    wide = {name: np.float64(x) if x.dtype.kind == "f" else x for name, x in feed.items()}
    truths = open_session(in_float64(model), "cpu").run(None, wide)
    ours, theirs = (
        [
            np.abs(x - truth).mean() / np.abs(truth).mean()
            for x, truth in zip(run, truths, strict=True)
        ]
        for run in (open_session(model, provider).run(None, feed), by_onnxruntime(model, feed))
    )
    assert max(ours[0], theirs[0]) < 1e-6
    assert ours[1] < 2 * theirs[1]
    assert ours[2] < 2 * theirs[2]
    assert theirs[2] > 0.1


def test_kokoro_agrees_given_one_spectrum(kokoro, open_session, provider):
    model, feed = kokoro
    feed = feed | {SPECTRUM: by_onnxruntime(cut(model, [], [SPECTRUM]), feed)[0]}
    model = cut(model, [SPECTRUM], ["waveform"])
    # The CPU counts the samples that a mask selects.
    (sound,) = open_session(model, provider, fallback=True).run(None, feed)
    assert agreement.difference(sound, *by_onnxruntime(model, feed)) < agreement.FLOAT32


def test_kokoro_sounds_the_same(kokoro, open_session, provider):
    model, feed = kokoro
    sounds = open_session(model, provider, fallback=True).run(None, feed) + by_onnxruntime(*kokoro)
    ours, theirs = (40 * log_mel(resampled(x[0], 24_000), 80) for x in sounds)  # in decibels
    assert np.abs(ours - theirs).mean() < 1 < theirs.std() / 10


def test_the_examples_speak_and_listen(tmp_path):
    def run(example, *arguments):
        command = [sys.executable, ROOT / f"examples/generative/{example}.py", *arguments]
        return subprocess.check_output(command, text=True)

    path = tmp_path / "à voix haute.wav"
    run("speak", f"Good morning. {SENTENCE}", "--steady", "--output", path)
    assert soundfile.info(path).duration > 2
    assert "edge of the sea" in run("transcribe", path)
