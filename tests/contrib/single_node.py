"""Models of one node, and holding them against ONNX Runtime or a reference in NumPy."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

MICROSOFT = "com.microsoft"

_rng = np.random.default_rng(0)


def normal(*shape, dtype=np.float32):
    return _rng.standard_normal(shape).astype(dtype)


def scales(*shape, dtype=np.float32):
    return _rng.uniform(0.01, 0.03, shape).astype(dtype)


def integers(dtype, *shape, low=None, high=None):
    """Over the type's whole range, unless `low` or the inclusive `high` narrows it."""
    low = np.iinfo(dtype).min if low is None else low
    high = np.iinfo(dtype).max if high is None else high
    return _rng.integers(low, high, shape, endpoint=True).astype(dtype)


def u8(*shape):
    return integers(np.uint8, *shape)


def i8(*shape):
    # Without VNNI, ONNX Runtime's sums of full-range products saturate.
    return integers(np.int8, *shape, low=-63, high=63)


def i32(values):
    return np.array(values, np.int32)


class Fixed:
    """An input that is an initializer."""

    def __init__(self, array):
        self.array = np.asarray(array)


class Node:
    """A node and its inputs. `outputs` is a count, or the positions of those that are wanted."""

    def __init__(self, op, *inputs, outputs=1, domain="", opset=23, **attributes):
        self.op, self.inputs, self.attributes = op, inputs, attributes
        self.domain, self.opset = domain, opset
        self.outputs = range(outputs) if isinstance(outputs, int) else outputs
        self.reference = None
        self.tolerance = None
        self.result_type = None

    def equals(self, reference):
        """Takes the outputs from a function of the inputs, and not from ONNX Runtime."""
        self.reference = reference
        return self

    def within(self, tolerance):
        self.tolerance = tolerance
        return self

    def giving(self, dtype):
        """Declares the outputs' type, where ONNX Runtime cannot infer it."""
        self.result_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self

    @property
    def feeds(self):
        given = enumerate(self.inputs)
        return {f"x{i}": np.asarray(x) for i, x in given if not isinstance(x, Fixed | None)}

    def model(self, others=()):
        """Axes whose lengths differ in the inputs of `others` are dynamic."""
        declared = []
        for name, x in self.feeds.items():
            shapes = [x.shape] + [other.feeds[name].shape for other in others]
            lengths = zip(*shapes, strict=True)
            shape = [axis[0] if len(set(axis)) == 1 else None for axis in lengths]
            element = helper.np_dtype_to_tensor_dtype(x.dtype)
            declared.append(helper.make_tensor_value_info(name, element, shape))
        inputs = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        outputs = [f"y{i}" if i in self.outputs else "" for i in range(max(self.outputs) + 1)]
        node = helper.make_node(
            self.op, inputs, outputs, "it", None, self.domain, **self.attributes
        )
        weights = [
            numpy_helper.from_array(x.array, name)
            for name, x in zip(inputs, self.inputs, strict=True)
            if isinstance(x, Fixed)
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
        for result in results if self.result_type else ():
            result.type.tensor_type.elem_type = self.result_type
        graph = helper.make_graph([node], "one", declared, results, weights)
        return model_of(graph, self.opset)

    def expected(self):
        if not self.reference:
            return run_onnxruntime(self.model(), self.feeds)
        results = self.reference(*(x.array if isinstance(x, Fixed) else x for x in self.inputs))
        return results if isinstance(results, list) else [results]

    def check(self, session):
        for got, expected in zip(session.run(None, self.feeds), self.expected(), strict=True):
            assert_close(got, expected, self.tolerance)


def microsoft(op, *inputs, **settings):
    return Node(op, *inputs, domain=MICROSOFT, **settings)


def model_of(graph, opset=21):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def floats(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def run_onnxruntime(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def assert_close(got, expected, tolerance=None):
    """Integers are exact by default. A float's tolerance is relative to the largest element."""
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    if np.issubdtype(expected.dtype, np.floating):
        tolerance = tolerance or (3e-3 if expected.dtype == np.float16 else 2e-5)
        tolerance *= float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
    wide = np.float64
    np.testing.assert_allclose(got.astype(wide), expected.astype(wide), 0, tolerance or 0)


def table(rows):
    """Runs a test once for each value of a dictionary, as its argument `row`."""
    return pytest.mark.parametrize("row", rows.values(), ids=rows)
