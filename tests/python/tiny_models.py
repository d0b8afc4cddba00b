"""Models for the tests of the Python API and the command."""

import numpy as np
import onnx

WEIGHTS = np.arange(12, dtype=np.float32).reshape(4, 3) / 10 - 0.5
X = np.array([[1, 2, 3, 4], [-4, 0, 1, -2]], np.float32)
LINEAR = X @ WEIGHTS
RECTIFIED = np.maximum(LINEAR, 0)


def parse(graph, **initializers):
    """A model from a graph in ONNX's text form."""
    model = onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["": 23]> {graph}')
    for name, array in initializers.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def dense():
    """Gives RECTIFIED and LINEAR for X."""
    return parse(
        """dense (float[batch, 4] x) => (float[batch, 3] y, float[batch, 3] linear) {
            [project] linear = MatMul(x, w)
            [rectify] y = Relu(linear)
        }""",
        w=WEIGHTS,
    )


def copies(*inputs):
    """Returns each input, given as (name, NumPy dtype, shape), under the name `<name>_out`."""
    helper = onnx.helper

    def declare(suffix):
        return [
            helper.make_tensor_value_info(
                name + suffix, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
            )
            for name, dtype, shape in inputs
        ]

    nodes = [helper.make_node("Identity", [name], [name + "_out"]) for name, _, _ in inputs]
    graph = helper.make_graph(nodes, "copies", declare(""), declare("_out"))
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 25)])


def endless():
    """A loop that runs until it is cancelled, if `trips` is large."""
    return parse(
        """endless (int64 trips, float[1] x) => (float[1] y) {
            y = Loop(trips, "", x) <body = step (int64 i, bool go, float[1] a)
                    => (bool still, float[1] b) {
                still = Identity(go)
                b = Neg(a)
            }>
        }"""
    )


def cpu_only():
    """Computes in float64, which no GPU does through WebGPU."""
    return parse("wide (double[n] x) => (double[n] y) { [root] y = Sqrt(x) }")
