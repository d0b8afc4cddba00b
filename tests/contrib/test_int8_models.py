"""Quantised models run on integer products, and agree with ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnxruntime import quantization
from single_node import (
    assert_close,
    floats,
    i8,
    integers,
    model_of,
    normal,
    run_onnxruntime,
    scales,
    table,
    u8,
)


class Builder:
    """`builder.Conv(x, weights, pads=...)` adds a node. Arrays become initializers."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def __getattr__(self, op):
        def add(*inputs, **attributes):
            name = f"{op}{len(self.nodes)}"
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
            return name

        return add

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def model(self, given, result):
        model = model_of(helper.make_graph(self.nodes, "g", [given], [], self.weights))
        model.graph.output.append(helper.make_empty_tensor_value_info(result))
        model.graph.output[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
        return model


def cnn():
    net = Builder()
    x = net.Relu(net.Conv("x", normal(8, 3, 3, 3) / 5, normal(8), pads=[1] * 4))
    x = net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2])
    y = net.Relu(net.Conv(x, normal(8, 1, 3, 3) / 3, normal(8), pads=[1] * 4, group=8))
    x = net.Add(x, net.Conv(y, normal(8, 8, 1, 1) / 3))
    x = net.Flatten(net.GlobalAveragePool(net.Conv(x, normal(40, 8, 3, 3) / 8, normal(40))))
    y = net.Gemm(x, normal(10, 40) / 6, normal(10), transB=1)
    return net.model(floats("x", ["batch", 3, "height", 12]), y)


def transformer():
    net = Builder()

    def dense(x, rows, columns):
        return net.Add(net.MatMul(x, normal(rows, columns) / rows**0.5), normal(columns) / 4)

    def heads(order):
        return net.Transpose(net.Reshape(dense("x", 32, 32), [0, 0, 2, 16]), perm=order)

    scores = net.Mul(net.MatMul(heads([0, 2, 1, 3]), heads([0, 2, 3, 1])), np.float32(0.25))
    mixed = net.MatMul(net.Softmax(scores), heads([0, 2, 1, 3]))
    mixed = net.Reshape(net.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 32])
    x = net.LayerNormalization(net.Add("x", dense(mixed, 32, 32)), normal(32), normal(32))
    y = net.Add(x, dense(net.Relu(dense(x, 32, 64)), 64, 32))
    return net.model(floats("x", ["batch", "length", 32]), y)


# Each with its inputs' shapes, and how many of its products have weights and how many have none.
NETWORKS = {
    "cnn": (cnn(), [(2, 3, 12, 12), (3, 3, 16, 12)], 5, 0),
    "transformer": (transformer(), [(2, 7, 32), (3, 12, 32)], 6, 2),
}


class Samples(quantization.CalibrationDataReader):
    def __init__(self, shape):
        self.left = [{"x": normal(*shape)} for _ in range(4)]

    def get_next(self):
        return self.left.pop() if self.left else None


def static(form, **settings):
    # Full-range weights would saturate ONNX Runtime's own sums on a CPU without VNNI.
    return lambda source, target, shape: quantization.quantize_static(
        source, target, Samples(shape), form, reduce_range=True, **settings
    )


def dynamic(source, target, _shape):
    quantization.quantize_dynamic(source, target, weight_type=quantization.QuantType.QUInt8)


QDQ, QOPERATOR = quantization.QuantFormat.QDQ, quantization.QuantFormat.QOperator
UNSIGNED = quantization.QuantType.QUInt8
SCHEMES = {
    "qdq": static(QDQ),
    "qdq per channel": static(QDQ, per_channel=True, activation_type=UNSIGNED),
    "qoperator": static(QOPERATOR, per_channel=True, activation_type=UNSIGNED),
    "dynamic": dynamic,
}


def products(session):
    """The model's nodes that run as products, those in integers and those in floats."""
    steps = [(step.op.split("+"), step) for step in session.get_steps()]
    steps = [(ops, step) for ops, step in steps if ops[0] in ("Conv", "MatMul", "QuantMatMul")]
    # Only an integer Conv's sums are cast before anything else.
    integer = [step for ops, step in steps if ops[0] == "QuantMatMul" or "Cast" in ops[1:3]]
    return integer, [step for _, step in steps if step not in integer]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("network", NETWORKS)
def test_runs_on_integers(network, scheme, provider, open_session, tmp_path):
    model, shapes, with_weights, without = NETWORKS[network]
    onnx.save(model, tmp_path / "float.onnx")
    SCHEMES[scheme](tmp_path / "float.onnx", tmp_path / "int8.onnx", shapes[0])
    quantized = onnx.load(tmp_path / "int8.onnx")
    session = open_session(quantized, provider)
    for shape in shapes:
        feeds = {"x": normal(*shape)}
        (got,), (expected,) = session.run(None, feeds), run_onnxruntime(quantized, feeds)
        # A sum that rounds the other way moves what follows it by a step or two, of 255.
        assert_close(got, expected, 0.03)
        assert np.abs(got - expected).mean() < 0.003 * np.abs(expected).max()
    integer, real = products(session)
    merged = 2 if network == "transformer" else 0  # Q, K and V share an input's range
    assert len(integer) == with_weights + (-merged if scheme == "dynamic" else without)
    assert real == []
    assert session.get_statistics().compiles <= 2


def activations(net, x="x", dtype=np.float32):
    parameters = dtype(0.03), np.uint8(120)
    return net.DequantizeLinear(net.QuantizeLinear(x, *parameters), *parameters)


def transposed_weights(net):
    weights = net.DequantizeLinear(i8(6, 16), scales(6), i8(6), axis=0)
    return net.MatMul(activations(net), net.Transpose(weights))


def reshaped_weights(net):
    weights = net.DequantizeLinear(u8(4, 4, 6), scales(6), u8(6), axis=2)
    return net.MatMul(net.Reshape(activations(net), [2, 2, 16]), net.Reshape(weights, [16, 6]))


def large_weights(net):
    return net.Gemm(activations(net), net.DequantizeLinear(i8(20000, 16), scales()), transB=1)


def scales_by_row(net):
    parameters = scales(4), u8(4)
    x = net.DequantizeLinear(net.QuantizeLinear("x", *parameters, axis=0), *parameters, axis=0)
    return net.MatMul(x, net.DequantizeLinear(i8(16, 4), scales(4)))


def transposed_activations(net):
    return net.MatMul(net.Transpose(activations(net)), net.DequantizeLinear(i8(4, 3), scales(3)))


def nibble_weights(net):
    values = integers(np.int8, 16, 6, low=-8, high=7).astype(ml_dtypes.int4)
    return net.MatMul(activations(net), net.DequantizeLinear(values, scales(6)))


def scales_along_the_sum(net):
    return net.MatMul(activations(net), net.DequantizeLinear(i8(16, 16), scales(16), axis=0))


def blocks(net):
    weights = net.DequantizeLinear(i8(16, 6), scales(2, 6), axis=0, block_size=8)
    return net.MatMul(activations(net), weights)


def wide_integers(net):
    return net.MatMul(activations(net), net.DequantizeLinear(integers(np.int16, 16, 6), scales()))


@pytest.mark.parametrize(
    ("build", "in_integers"),
    [
        (transposed_weights, True),
        (reshaped_weights, True),
        (large_weights, True),
        (scales_by_row, True),
        (transposed_activations, True),
        (nibble_weights, True),
        (scales_along_the_sum, False),
        (blocks, False),
        (wide_integers, False),
    ],
)
def test_finds_integer_products(build, in_integers, provider, open_session):
    net = Builder()
    model, feeds = net.model(floats("x", [4, 16]), build(net)), {"x": normal(4, 16)}
    session = open_session(model, provider)
    assert_close(session.run(None, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert [len(steps) for steps in products(session)] == [in_integers, not in_integers]


def test_weights_stay_integers_across_stages(open_session):
    net = Builder()
    weights = net.DequantizeLinear(i8(16, 20000), scales(20000))
    rows = net.Compress("x", net.Greater(net.Gather("x", 0, axis=1), np.float32(-0.5)), axis=0)
    model = net.model(floats("x", [8, 16]), net.MatMul(activations(net, rows), weights))
    session, feeds = open_session(model, "cpu"), {"x": normal(8, 16)}
    assert_close(session.run(None, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert [len(found) for found in products(session)] == [1, 0]


def test_keeps_no_float_copy_of_large_weights(provider, open_session):
    net = Builder()
    weights = i8(2048, 256)
    y = net.Gemm("x", net.DequantizeLinear(weights, scales(2048), axis=0), transB=1)
    model, feeds = net.model(floats("x", [2, 256]), y), {"x": normal(2, 256)}
    session = open_session(model, provider)
    assert_close(session.run(None, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert session.get_statistics().weight_bytes < 2 * weights.nbytes


def test_slices_before_dequantising(provider, open_session):
    net = Builder()
    places = net.DequantizeLinear(u8(5000, 64), scales(5000), axis=0)
    y = net.Add("x", net.Slice(places, [0], net.Shape("x", end=1)))
    model, feeds = net.model(floats("x", ["length", 64]), y), {"x": normal(7, 64)}
    session = open_session(model, provider)
    assert_close(session.run(None, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert not [step.type for step in session.get_steps() if step.type == "float32[5000, 64]"]


def test_float16_products_are_integer_too(provider, open_session):
    x, weights, by_column = normal(4, 16), i8(16, 6), scales(6, dtype=np.float16)
    net = Builder()
    halves = activations(net, net.Cast("x", to=onnx.TensorProto.FLOAT16), np.float16)
    y = net.MatMul(halves, net.DequantizeLinear(weights, by_column))
    model = net.model(floats("x", [4, 16]), net.Cast(y, to=onnx.TensorProto.FLOAT))
    session = open_session(model, provider)
    # By NumPy, since ONNX Runtime truncates where it should round a float16.
    step = np.float16(0.03)
    steps = np.float32(np.rint(np.float16(x) / step)).clip(-120, 135)
    assert_close(session.run(None, {"x": x})[0], steps * step @ weights * by_column, 1e-3)
    assert [len(found) for found in products(session)] == [1, 0]


@table(
    {
        "one scale": ((scales(), u8()), {}),
        "by row": ((scales(5000), u8(5000)), {"axis": 0}),
        "by column": ((scales(64),), {"axis": 1}),
        "by block": ((scales(5000, 4), u8(5000, 4)), {"block_size": 16}),
    }
)
def test_gathers_before_dequantising(row, provider, open_session):
    parameters, attributes = row
    net = Builder()
    rows = net.Gather(net.DequantizeLinear(u8(5000, 64), *parameters, **attributes), "x")
    model = net.model(helper.make_tensor_value_info("x", onnx.TensorProto.INT64, [2, 3]), rows)
    feeds = {"x": integers(np.int64, 2, 3, low=-5000, high=4999)}
    session = open_session(model, provider)
    assert_close(session.run(None, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert not [step.type for step in session.get_steps() if "5000" in step.type]
