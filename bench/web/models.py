"""Gathers the models of the browser benchmark: python -m bench.web.models FOLDER"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench import agreement, published
from bench.exporters import ROOT, export_missing
from bench.llama import Writer
from bench.suite import CASES, SMALL
from bench.web.cases import Cases

ONE_NODE = """
<ir_version: 8, opset_import: ["" : 17]>
one_node (float[4] x) => (float[4] y) { y = Relu(x) }
"""


def named_axes(model: Path, inputs: dict[str, agreement.Array]) -> dict[str, int]:
    return {
        axis.dim_param: length
        for value in onnx.load(model).graph.input
        for axis, length in zip(
            value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True
        )
        if axis.dim_param
    }


def llama_inputs(new: int, cached: int) -> dict[str, agreement.Array]:
    random = np.random.default_rng(0)
    cache = random.standard_normal(SMALL.cache(cached).shape, np.float32)
    return {
        "input_ids": random.integers(SMALL.vocabulary, size=(1, new)),
        "attention_mask": np.ones((1, cached + new), np.int64),
        **{f"past_key_values.{slot}": cache for slot in SMALL.slots},
    }


def main(folder: Path) -> None:
    cases = Cases(folder)

    def add(
        name: str,
        model: Path,
        inputs: dict[str, agreement.Array],
        title: str,
        tolerance: float = agreement.FLOAT32,
    ) -> None:
        cases.add(
            name,
            model,
            inputs,
            title=title,
            tolerance=tolerance,
            dimensions=named_axes(model, inputs),
        )

    exported = ROOT / "build/bench"
    vision = [f"{name}-b1{form}" for name in ("mobilenetv2", "resnet50") for form in ("", "-qdq")]
    export_missing(vision, exported)
    for name in vision:
        case = CASES[name]
        inputs = dict(np.load(case.inputs(exported)))
        add(name.replace("-b1", ""), case.model(exported), inputs, case.title, case.tolerance)

    add("minilm", *published.minilm("model"), "MiniLM-L6, 1x128")
    for name, sample in published.PUBLISHED.items():
        case = CASES[f"{name}-b1"]
        add(name, *sample(), case.title, case.tolerance)

    llama = exported / "llama-web.onnx"
    onnx.save(Writer(replace(SMALL, dtype="float32")).model(last_row=True), llama)
    for name, title, inputs in (
        ("token", "a token after 64", llama_inputs(1, 64)),
        ("prompt", "a prompt of 128", llama_inputs(128, 0)),
    ):
        add(f"llama-{name}-q4", llama, inputs, f"Llama 135M q4, {title}", agreement.DYNAMIC_INT8)

    onnx.save(onnx.parser.parse_model(ONE_NODE), exported / "one-node.onnx")
    add(
        "one-node",
        exported / "one-node.onnx",
        {"x": np.arange(4, dtype=np.float32) - 1},
        "One node",
    )
    cases.save()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
