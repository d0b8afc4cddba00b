"""OrtValue and IOBinding."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_models import LINEAR, RECTIFIED, X, dense, parse

from sanderling import InvalidArgument, IOBinding, OrtValue


@pytest.fixture(params=["cpu", "webgpu"])
def device(request):
    """The CPU, then a GPU: the session's own, if it has one."""
    on_cuda = request.node.callspec.params.get("provider") == "cuda"
    return "cuda" if on_cuda and request.param != "cpu" else request.param


def test_a_value_describes_itself(device):
    value = OrtValue.ortvalue_from_numpy(X, device, 0)
    assert (value.shape(), value.data_type()) == ([2, 4], "tensor(float)")
    assert (value.element_type(), value.tensor_size_in_bytes()) == (onnx.TensorProto.FLOAT, 32)
    assert value.device_name() == device and value.is_tensor() and value.has_value()
    assert_array_equal(value.numpy(), X)
    assert_array_equal(np.asarray(value), X)


def test_a_cpu_value_shares_memory():
    x = X.copy()
    for value in OrtValue.ortvalue_from_numpy(x), OrtValue.from_dlpack(x):
        assert value.data_ptr() == x.ctypes.data
        assert np.shares_memory(value.numpy(), x) and np.shares_memory(np.from_dlpack(value), x)


def test_a_value_is_updated_in_place(device):
    value = OrtValue.ortvalue_from_shape_and_type([2, 4], np.float32, device)
    assert not value.numpy().any()
    value.update_inplace(X)
    assert_array_equal(value.numpy(), X)
    with pytest.raises(InvalidArgument, match=r"\[4\].*\[2, 4\]"):
        value.update_inplace(X[0])


def test_a_read_only_array_is_never_written():
    value = OrtValue.ortvalue_from_numpy(np.frombuffer(bytes(4), np.float32))
    with pytest.raises(ValueError, match="read-only"):
        value.update_inplace(np.ones(1, np.float32))


def test_bits_can_be_given_an_onnx_type():
    bits = X.astype(ml_dtypes.bfloat16).view(np.uint16)
    value = OrtValue.ortvalue_from_numpy_with_onnx_type(bits, onnx.TensorProto.BFLOAT16)
    assert_array_equal(value.numpy().astype(np.float32), X)


def test_an_unknown_device_is_an_error():
    with pytest.raises(InvalidArgument, match="'abacus'"):
        OrtValue.ortvalue_from_numpy(X, "abacus")


def test_runs_on_values_from_any_device(open_session, provider, device):
    feed = {"x": OrtValue.ortvalue_from_numpy(X, device)}
    (y,) = open_session(dense(), provider).run_with_ort_values(["y"], feed)
    assert_allclose(y.numpy(), RECTIFIED, atol=1e-6)


def test_bound_outputs_come_in_order_on_their_devices(open_session, provider, device):
    session = open_session(dense(), provider)
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("linear", device)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    assert [value.device_name() for value in binding.get_outputs()] == [device, "cpu"]
    assert_allclose(binding.copy_outputs_to_cpu(), [LINEAR, RECTIFIED], atol=1e-6)


@pytest.mark.parametrize("by_pointer", [False, True])
def test_bound_values_are_read_and_filled_on_every_run(open_session, provider, device, by_pointer):
    session = open_session(dense(), provider)
    x = OrtValue.ortvalue_from_shape_and_type([2, 4], np.float32, device)
    y = OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32, device)
    binding = session.io_binding()
    if by_pointer:
        binding.bind_input("x", device, 0, np.float32, x.shape(), x.data_ptr())
        binding.bind_output("linear", device, 0, np.float32, y.shape(), y.data_ptr())
    else:
        binding.bind_ortvalue_input("x", x)
        binding.bind_ortvalue_output("linear", y)
    for scale in 1, 2:
        x.update_inplace(X * scale)
        session.run_with_iobinding(binding)
        assert_allclose(y.numpy(), LINEAR * scale, atol=1e-6)


def test_an_output_on_the_gpu_feeds_the_next_run(open_session):
    session = open_session(
        parse("g (float[2, 4] x) => (float[2, 4] y) { y = Add(x, x) }"), "webgpu"
    )
    binding = session.io_binding()
    values = [OrtValue.ortvalue_from_numpy(X, "webgpu")]
    for _ in range(3):
        binding.bind_ortvalue_input("x", values[-1])
        binding.bind_output("y", "webgpu")
        session.run_with_iobinding(binding)
        values += binding.get_outputs()
    assert session.get_statistics().readbacks == 0
    assert_array_equal([value.numpy() for value in values], [X, 2 * X, 4 * X, 8 * X])


def test_mistakes_in_a_binding_are_named(open_session):
    session = open_session(dense(), "cpu")
    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    with pytest.raises(InvalidArgument, match="no output is bound"):
        session.run_with_iobinding(binding)
    binding.bind_ortvalue_output("y", OrtValue.ortvalue_from_shape_and_type([1, 3], np.float32))
    with pytest.raises(InvalidArgument, match=r"'y'.*\[2, 3\].*\[1, 3\]"):
        session.run_with_iobinding(binding)
    with pytest.raises(InvalidArgument, match="no outputs"):
        binding.get_outputs()
    with pytest.raises(InvalidArgument, match="data_ptr"):
        binding.bind_input("x", "webgpu", 0, np.float32, [2, 4], 1234)


def test_a_results_pointer_lasts_while_its_binding_holds_it(open_session, provider, device):
    session = open_session(parse("g (float[2, 4] x) => (float[2, 4] y) { y = Neg(x) }"), provider)
    first, second = session.io_binding(), IOBinding(session)
    first.bind_cpu_input("x", X)
    first.bind_output("y", device)
    session.run_with_iobinding(first)
    second.bind_input("x", device, 0, np.float32, X.shape, first.get_outputs()[0].data_ptr())
    second.bind_output("y")
    session.run_with_iobinding(second)
    assert_array_equal(second.copy_outputs_to_cpu(), [X])


def test_bound_strings_are_read_and_replaced_on_every_run(open_session):
    session = open_session(parse("g (string[1] x) => (string[1] y) { y = Identity(x) }"), "cpu")
    x, y = (OrtValue.ortvalue_from_numpy(np.array([""])) for _ in range(2))
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_ortvalue_output("y", y)
    for word in "knot", "dunlin":
        x.update_inplace(np.array([word]))
        session.run_with_iobinding(binding)
        assert y.numpy().tolist() == [word]
