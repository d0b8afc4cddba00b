"""Models in float16 and bfloat16 learn as those in float32 do."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from bench import trainees
from sanderling.training import SGD
from tests.python.tiny_models import parse
from tests.training.loops import train

HALVES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}
pytestmark = pytest.mark.parametrize("half", HALVES)


def retyped(model, rounded_to, kept_in):
    def convert(array):
        return array.astype(rounded_to).astype(kept_in) if array.dtype == np.float32 else array

    for weight in model.graph.initializer:
        array = convert(onnx.numpy_helper.to_array(weight))
        weight.CopyFrom(onnx.numpy_helper.from_array(array, weight.name))
    for value in *model.graph.input, *model.graph.output:
        if value.type.tensor_type.elem_type == onnx.TensorProto.FLOAT:
            element = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kept_in))
            value.type.tensor_type.elem_type = element
    return model, lambda batch: {name: convert(array) for name, array in batch.items()}


@pytest.mark.parametrize("network", [trainees.cnn, trainees.transformer])
def test_a_network_follows_its_twin_in_float32(open_training, half, network):
    runs = []
    for kept_in in HALVES[half], np.float32:
        model, convert = retyped(network(), HALVES[half], kept_in)
        session = open_training(model, optimizer=SGD(learning_rate=0.1))
        losses = train(session, map(convert, trainees.batches(network(), 4)))
        runs.append([*losses, *session.get_parameters(False)])
    np.testing.assert_allclose(*runs, atol=1e-5)


@pytest.mark.parametrize(("loss", "slope"), [("mse", 2**-22), ("mean", 2**-13)])
def test_a_gradient_too_small_for_the_type_is_kept(open_training, half, loss, slope):
    """Each element's is under 1e-9, and there are more of them than float16 can count."""
    rows, dtype = 2**17, HALVES[half]
    model = parse(
        f"""g ({half}[{rows}, 2] x) => ({half}[{rows}, 2] y, {half}[1, 1] mean) {{
            z = MatMul(x, w)  y = Mul(z, small)  mean = ReduceMean(y)
        }}""",
        w=np.zeros((2, 2), dtype),
        small=np.array(2**-12, dtype),
    )
    session = open_training(model, loss, optimizer=SGD(learning_rate=1))
    given = {"x": np.ones((rows, 2), dtype), "target": np.full((rows, 2), -(2**-10), dtype)}
    train(session, [{value.name: given[value.name] for value in session.get_inputs()}])
    np.testing.assert_allclose(session.get_parameters(), -slope, rtol=1e-6)


def test_a_running_mean_keeps_small_updates(open_training, half):
    dtype = HALVES[half]
    model = parse(
        f"""g ({half}[2, 1] x) => ({half}[2, 1] y) {{
            y = BatchNormalization<momentum = 0.9999>(x, scale, bias, mean, variance)
        }}""",
        **{name: np.ones(1, dtype) for name in ("scale", "bias", "mean", "variance")},
    )
    session = open_training(model, "y")
    train(session, [{"x": np.array([[1], [3]], dtype)}] * 10)
    assert session.get_parameters(False)[2] == pytest.approx(2 - 0.9999**10, abs=1e-5)


def test_a_frozen_start_may_loop(open_training, half):
    dtype = HALVES[half]
    model = parse(
        f"""g ({half}[1, 2] x) => ({half}[1, 2] y) {{
            count = Constant<value = int64 {{2}}>()
            more = Loop(count, , x) <body = b (int64 i, bool c, {half}[1, 2] v)
                                           => (bool d, {half}[1, 2] u) {{
                d = Identity(c)  u = Add(v, v)
            }}>
            y = MatMul(more, w)
        }}""",
        w=np.zeros((2, 2), dtype),
    )
    session = open_training(model, "y", optimizer=SGD(learning_rate=1))
    train(session, [{"x": np.full((1, 2), 8, dtype)}])
    np.testing.assert_array_equal(session.get_parameters(), -32)
