"""Models of one classical operator, and how their outputs are compared."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
TYPES = {str: TensorProto.STRING, int: TensorProto.INT64, float: TensorProto.FLOAT}


def floats(*values):
    return np.array(values, np.float32)


def ints(*values):
    return np.array(values, np.int64)


def words(*values):
    return np.array(values, object)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def declare(name, x):
    if isinstance(x, dict):
        key, value = (TYPES[type(part)] for part in next(iter(x.items())))
        kind = helper.make_map_type_proto(key, helper.make_tensor_type_proto(value, None))
        return helper.make_value_info(name, kind)
    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    return helper.make_tensor_value_info(name, element, [None] * x.ndim)


def case(op_type, *inputs, opset=1, domain=ML, **attributes):
    """A model and its feed. An attribute that is an array becomes a tensor."""
    feed = {f"x{i}": x for i, x in enumerate(inputs)}
    outputs = ["label", "scores"] if op_type.endswith("Classifier") else ["y"]
    attributes = {
        name: numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
        for name, value in attributes.items()
    }
    graph = helper.make_graph(
        [helper.make_node(op_type, list(feed), outputs, "it", domain=domain, **attributes)],
        op_type,
        [declare(*entry) for entry in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(domain, opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feed


def oracle(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def assert_same(actual, expected, tolerance=1e-5):
    assert type(actual) is type(expected)
    if isinstance(expected, list):
        for pair in zip(actual, expected, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_same(np.array([*actual.values()]), np.array([*expected.values()]), tolerance)
    elif expected.dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
