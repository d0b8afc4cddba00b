"""Shows how loading grows with a model's nodes: python -m bench.scaling [PROVIDER]"""

import multiprocessing
import sys
import time

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.meters import resident_megabytes

SIZES = (10_000, 100_000)
SHAPES = {
    "A chain of activations": "chain",
    "Layers with weights": "layers",
    "Long skip connections": "skips",
    "Projections of one input": "fan",
}


def build(shape: str, count: int) -> bytes:
    nodes, weights, values = [], [], ["x"]
    for i in range(count):
        kind, inputs = ["Relu", "Neg", "Sigmoid"][i % 3], [values[-1]]
        if shape == "skips":
            kind, inputs = "Add", [values[-1], values[i // 2]]
        elif shape == "fan" or (shape == "layers" and i % 2 == 0):
            weights.append(numpy_helper.from_array(np.full((8, 8), i / 1e6, np.float32), f"w{i}"))
            kind, inputs = "MatMul", ["x" if shape == "fan" else values[-1], f"w{i}"]
        values.append(f"v{i}")
        nodes.append(helper.make_node(kind, inputs, values[-1:]))
    nodes.append(helper.make_node("Concat", values[1 if shape == "fan" else -1 :], ["y"], axis=0))
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, 8]) for name in "xy")
    return bytes(
        helper.make_model(helper.make_graph(nodes, shape, [x], [y], weights)).SerializeToString()
    )


def measure(model: bytes, provider: str) -> tuple[float, float]:
    """The seconds and megabytes from the bytes to the first result."""
    import sanderling

    start, held = time.perf_counter(), resident_megabytes()
    session = sanderling.InferenceSession(model, providers=[provider])
    session.run(None, {"x": np.ones((3, 8), np.float32)})
    return time.perf_counter() - start, resident_megabytes() - held


def main(provider: str = "cpu") -> None:
    print("| Model |", " | ".join(f"{size:,} nodes" for size in SIZES), "|\n|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as apart:
        for title, shape in SHAPES.items():
            figures = [apart.apply(measure, (build(shape, size), provider)) for size in SIZES]
            print(f"| {title} |", " | ".join(f"{s:.2f} s, {mb:.0f} MB" for s, mb in figures), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
