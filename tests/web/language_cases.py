"""Writes cases for the kernels of language models: language_cases.py FOLDER

With the slow tests it adds a prompt and a cached step of each of the model builder's families.
"""

import itertools
import os
import sys
from pathlib import Path

import numpy as np
import onnx
from single_node import Node, normal
from test_attention_settings import grouped, linear
from test_experts import SWIGLU, floats, quantized

from bench.web.cases import Cases
from tests.families.conversation import Conversation
from tests.families.oracle import open_oracle
from tests.families.test_families import DECODERS, folder, oracle_of


def kernels(cases, models):
    nodes = {
        "experts": floats(2, **SWIGLU),
        "experts-prompt": quantized(300),
        "linear-attention": linear(20),
        "ragged-step": grouped(1, 6, 9, [5, 2]),
        "ragged-prompt": grouped(6, 9, 9, [8, 6]),
        "wide-heads": Node("Attention", *normal(3, 1, 1, 20, 256), is_causal=1),
    }
    for name, node in nodes.items():
        onnx.save(node.model(), models / f"{name}.onnx")
        expected = {f"y{i}": y for i, y in enumerate(node.expected())}
        cases.add(name, models / f"{name}.onnx", node.feeds, expected, rtol=0, atol=1e-4)


def families(cases, models):
    for family, build in DECODERS:
        if build not in ("cpu", "webgpu"):
            continue
        model, plain = models / f"{family}-{build}.onnx", oracle_of(family, build) / "model.onnx"
        onnx.save(onnx.load(folder() / family / build / "model.onnx"), model)
        conversation = Conversation(plain)
        # ONNX Runtime runs SparseAttention only on caches that are bound to their presents.
        steps = [] if conversation.is_sparse else conversation.cases(open_oracle(plain))
        for step, (feeds, logits) in enumerate(itertools.islice(steps, 2)):
            allowed = float(np.abs(logits).max()) * (1e-2 if build == "webgpu" else 1e-4)
            name = f"{family}-{build}-{step}"
            cases.add(name, model, feeds, {"logits": logits}, rtol=0, atol=allowed)


if __name__ == "__main__":
    root = Path(sys.argv[1])
    (root / "models").mkdir(parents=True, exist_ok=True)
    written = Cases(root)
    kernels(written, root / "models")
    if os.environ.get("SANDERLING_SLOW_TESTS"):
        families(written, root / "models")
    written.save()
