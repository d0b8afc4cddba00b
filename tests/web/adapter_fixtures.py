"""A model that takes adapters, and two of them that ONNX Runtime writes."""

import numpy as np
import onnx.parser
import onnxruntime

MODEL = """<ir_version: 10, opset_import: ["": 21]>
    adaptable (float[n, 2] x, float[2, r] a, float[r, 2] b) => (float[n, 2] y) {
        low = MatMul(x, a)
        change = MatMul(low, b)
        y = Add(x, change)
    }"""


def factors(rank):
    return {"a": np.ones((2, rank), np.float32), "b": np.ones((rank, 2), np.float32)}


def adapters(folder):
    model = onnx.parser.parse_model(MODEL)
    for name, empty in factors(0).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(empty, name))
    onnx.save(model, folder / "adaptable.onnx")
    for rank in 1, 4:
        file, value_of = onnxruntime.AdapterFormat(), onnxruntime.OrtValue.ortvalue_from_numpy
        file.set_parameters({name: value_of(x) for name, x in factors(rank).items()})
        file.export_adapter(str(folder / f"rank{rank}.onnx_adapter"))
