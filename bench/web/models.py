"""Gathers the models of the browser benchmark: python -m bench.web.models FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

from bench import agreement
from bench.exporters import ROOT, export_missing
from bench.suite import CASES
from bench.web.cases import Cases
from bench.zoo import MINILM, OCR, Zoo

ONE_NODE = """
<ir_version: 8, opset_import: ["" : 17]>
one_node (float[4] x) => (float[4] y) { y = Relu(x) }
"""
# One activation that rounds the other way moves this file's output by a tenth, in any runtime.
CHAOTIC_INT8 = 0.2


def main(folder: Path) -> None:
    zoo, cases, random = Zoo(), Cases(folder), np.random.default_rng(0)

    def add(
        name: str,
        model: Path,
        inputs: dict[str, agreement.Array],
        title: str,
        tolerance: float = agreement.FLOAT32,
    ) -> None:
        cases.add(name, model, inputs, title=title, tolerance=tolerance)

    exported = ROOT / "build/bench"
    export_missing(["mobilenetv2-b1", "resnet50-b1"], exported)
    for name in "mobilenetv2", "resnet50":
        case = CASES[f"{name}-b1"]
        add(name, case.model(exported), dict(np.load(case.inputs(exported))), case.title)

    ids = random.integers(1000, 10000, (1, 128))
    text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    add("minilm", zoo.from_hub(MINILM, "onnx/model.onnx"), text, "MiniLM-L6, 1x128")
    quantized = zoo.from_hub(MINILM, "onnx/model_quantized.onnx")
    add("minilm-q8", quantized, text, "MiniLM-L6 q8, 1x128", CHAOTIC_INT8)

    for name, title, height, width in (
        ("det", "detection", 480, 640),
        ("rec", "recognition", 48, 320),
    ):
        # Dark bars on white, which both models take for text.
        bars = (np.arange(height)[:, None] % 48 // 16 == 1) & (random.random(width) < 0.5)
        page = np.tile(1 - 2 * bars.astype(np.float32), (1, 3, 1, 1))
        model = zoo.from_npm(OCR, f"assets/ch_PP-OCRv4_{name}_infer.onnx")
        add(f"ocr-{name}", model, {"x": page}, f"PP-OCR {title}, {height}x{width}")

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
