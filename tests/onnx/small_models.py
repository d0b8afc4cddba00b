"""Small models, and ONNX Runtime's answers for them."""

import numpy as np
import onnx.parser
import onnxruntime
from onnx import helper, numpy_helper


def parse(graph, opset=21):
    """A model from ONNX's text syntax. Functions may follow the graph, in the domain `local`."""
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(header + graph)


def normal(*shape, dtype=np.float32):
    return np.random.default_rng([len(shape), *shape]).standard_normal(shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def one_node(op_type, opset, *inputs, outputs=1, fed=1, **attributes):
    """A model and its feed. The first `fed` inputs are fed, and the rest are constants."""
    arrays = {f"x{i}": np.asarray(x) for i, x in enumerate(inputs) if x is not None}
    feed = {name: x for name, x in arrays.items() if int(name[1:]) < fed}
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    node = helper.make_node(op_type, names, [f"y{i}" for i in range(outputs)], **attributes)
    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), [None] * x.ndim
        )
        for name, x in feed.items()
    ]
    constants = [numpy_helper.from_array(x, name) for name, x in arrays.items() if name not in feed]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = helper.make_graph([node], op_type, declared, results, constants)
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feed


def answers(model, feed):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def assert_same(outputs, expected, tolerance=1e-4):
    assert len(outputs) == len(expected)
    for output, wanted in zip(outputs, expected, strict=True):
        if isinstance(wanted, list):
            assert_same(output, wanted, tolerance)
        elif wanted.dtype.kind == "f":
            np.testing.assert_allclose(output, wanted, rtol=tolerance, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(output, wanted, strict=True)


def check(session, model, feed):
    assert_same(session.run(None, feed), answers(model, feed))
