"""scikit-learn's 8 by 8 images of digits, and an untrained network for them.

The images are the test set of Alpaydin and Kaynak's Optical Recognition of Handwritten Digits.
`python digits.py FOLDER` writes both there, for the page.
"""

import json
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import onnx
from sklearn.datasets import load_digits

NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
digits (float[batch, 1, 8, 8] images) => (float[batch, 10] scores) {
    strokes = Conv<pads = [1, 1, 1, 1]>(images, first)
    normal = BatchNormalization(strokes, scale, bias, mean, variance)
    active = Relu(normal)
    shapes = Conv<pads = [1, 1, 1, 1]>(active, second)
    positive = Relu(shapes)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(positive)
    flat = Flatten(pooled)
    thinned = Dropout(flat, ratio)
    scores = MatMul(thinned, classes)
}
"""


class Digits(NamedTuple):
    images: npt.NDArray[np.float32]
    labels: npt.NDArray[np.int64]


def split() -> tuple[Digits, Digits]:
    """Four fifths to learn from, and a fifth that is held out."""
    data = load_digits()
    order = np.random.default_rng(0).permutation(len(data.target))
    images = (data.images[order, None] / 16).astype(np.float32)
    labels, held = data.target[order].astype(np.int64), len(order) // 5
    return Digits(images[held:], labels[held:]), Digits(images[:held], labels[:held])


def untrained() -> bytes:
    random = np.random.default_rng(0)
    weights = {
        "first": random.normal(0, (2 / 9) ** 0.5, (8, 1, 3, 3)),
        "scale": np.ones(8),
        "bias": np.zeros(8),
        "mean": np.zeros(8),
        "variance": np.ones(8),
        "second": random.normal(0, (2 / 72) ** 0.5, (16, 8, 3, 3)),
        "ratio": np.array(0.2),
        "classes": random.normal(0, 0.02, (256, 10)),
    }
    model = onnx.parser.parse_model(NETWORK)
    for name, values in weights.items():
        model.graph.initializer.append(
            onnx.numpy_helper.from_array(values.astype(np.float32), name)
        )
    return bytes(model.SerializeToString())


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "untrained.onnx").write_bytes(untrained())
    parts = {
        name: [
            {"pixels": image.ravel().tolist(), "label": int(label)}
            for image, label in zip(*part, strict=True)
        ]
        for name, part in zip(("learning", "heldOut"), split(), strict=True)
    }
    (folder / "digits.json").write_text(json.dumps(parts))
