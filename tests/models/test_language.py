"""SmolLM2 in each precision, and a Llama as PyTorch exports one."""

import subprocess
import sys
from dataclasses import replace

import pytest
from tokenizers import Tokenizer

from bench import agreement
from bench.exporters import ROOT
from bench.suite import SMALL
from tests.language.llamas import TINY, Feeder

pytestmark = pytest.mark.slow

PROMPT = "<|im_start|>user\nTell me about the sea.<|im_end|>\n<|im_start|>assistant\n"


@pytest.mark.parametrize(
    ("file", "dtype", "tolerance", "steps"),
    [
        ("model", "float32", agreement.FLOAT32, 64),
        ("model_q4", "float32", agreement.FOUR_BIT, 16),
        ("model_q4f16", "float16", agreement.FOUR_BIT, 16),
    ],
)
def test_smollm2(zoo, open_session, provider, file, dtype, tolerance, steps):
    folder = zoo.exported("smollm2").parent
    path = folder / f"onnx/{file}.onnx"
    session = open_session(path, provider)
    llama = Feeder(session, path, provider, replace(SMALL, dtype=dtype), tolerance)
    state = llama.start()
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).compile().encode(PROMPT).ids
    for _ in range(steps):
        state = llama.feed(state, tokens)
        tokens = [llama.expected[0, -1].argmax()]
        assert file != "model" or [llama.logits[0, -1].argmax()] == tokens
    assert session.get_statistics().compiles == 1


def test_a_llama_in_pieces(zoo, open_session, provider):
    path = zoo.exported("llama_in_pieces")
    llama = Feeder(open_session(path, provider), path, provider, TINY)
    state = llama.feed(llama.start(2), [[3, 1, 4, 1, 5], [9, 2, 6, 5, 3]])
    for token in range(4):
        before = llama.session.get_statistics()
        state = llama.feed(state, [[token], [token + 9]])
    after = llama.session.get_statistics()
    assert (after.compiles, after.bind_groups) == (before.compiles, before.bind_groups)
    ops = [step.op for step in llama.session.get_steps()]
    assert sum("Attention" in op for op in ops) == TINY.layers
    assert sum("Norm" in op for op in ops) == 2 * TINY.layers + 1
    llama.check_cache(state)


@pytest.mark.parametrize("file", [None, "onnx/model.onnx"], ids=["default", "named"])
def test_the_chat_example_remembers(zoo, file):
    questions = "What is the capital of France?", "And of Italy?"
    command = [sys.executable, ROOT / "examples/generative/chat.py", "--tokens=12", *questions]
    if file:
        command += ["--model", zoo.exported("smollm2").parent, "--file", file]
    printed = subprocess.check_output(command, text=True)
    assert 0 <= printed.find("Paris") < printed.find("Rome")
