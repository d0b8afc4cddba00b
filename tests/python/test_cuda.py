"""What only an NVIDIA GPU can show: tensors between devices, PyTorch's memory, and replay."""

import gc
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_models import RECTIFIED, X, copies, dense, parse

import sanderling
from sanderling import InvalidArgument, OrtValue

pytestmark = pytest.mark.skipif(
    not os.environ.get("SANDERLING_TEST_CUDA"), reason="needs an NVIDIA GPU: `make test-cuda`"
)


@pytest.fixture(scope="module")
def torch():
    import torch

    return torch


def run_on_device(session, device, **inputs):
    binding = session.io_binding()
    for name, value in inputs.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output(session.get_outputs()[0].name, device)
    session.run_with_iobinding(binding)
    return binding.get_outputs()[0]


def test_it_is_listed_first_and_starts_by_either_name():
    assert sanderling.get_available_providers()[0] == "CUDAExecutionProvider"
    for name in "cuda", "CUDAExecutionProvider":
        session = sanderling.InferenceSession(dense().SerializeToString(), None, [name, "webgpu"])
        assert session.get_providers() == ["CUDAExecutionProvider", "CPUExecutionProvider"]
    with pytest.raises(sanderling.ProviderUnavailable, match="no CUDA device 99"):
        sanderling.InferenceSession(
            dense().SerializeToString(), None, [("cuda", {"device_id": 99})]
        )


@pytest.mark.parametrize("count", [0, 3, 20_000_001])
def test_values_move_between_all_devices(count):
    array = np.arange(count, dtype=np.int32)
    value = OrtValue.ortvalue_from_numpy(array)
    for device in "cuda", "webgpu", "cuda", "cpu":
        value = value.to(device)
        assert value.device_name() == device
    assert_array_equal(value.numpy(), array)


@pytest.mark.parametrize(("own", "other"), [("cuda", "webgpu"), ("webgpu", "cuda")])
def test_a_tensor_of_the_other_kind_is_refused_with_the_copy_to_make(open_session, own, other):
    session = open_session(dense(), own)
    x = OrtValue.ortvalue_from_numpy(X, other)
    with pytest.raises(InvalidArgument, match=rf"'x' is on {other}.*OrtValue.to\(\"{own}\", 0\)"):
        run_on_device(session, own, x=x)
    assert_allclose(run_on_device(session, own, x=x.to(own)).numpy(), RECTIFIED, atol=1e-6)


def test_sessions_of_both_kinds_run_side_by_side(open_session):
    def work(provider):
        session = open_session(dense(), provider)
        for rows in range(1, 40):
            [y] = session.run(["y"], {"x": np.tile(X, (rows % 5 + 1, 1))})
            assert_allclose(y, np.tile(RECTIFIED, (rows % 5 + 1, 1)), atol=1e-6)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, ["cuda", "webgpu"] * 8))


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "int64", "uint8", "bool"])
def test_dlpack_shares_memory_both_ways(torch, dtype):
    theirs = torch.arange(6, device="cuda").reshape(2, 3).to(getattr(torch, dtype))
    value = OrtValue.from_dlpack(theirs)
    back = torch.from_dlpack(value)
    assert value.device_name() == "cuda"
    assert value.data_ptr() == back.data_ptr() == theirs.data_ptr()
    assert back.dtype == theirs.dtype
    theirs.fill_(1)
    assert_array_equal(value.numpy().astype(np.float32), np.ones((2, 3)))


def test_each_side_keeps_the_others_memory_alive(torch, open_session):
    x = OrtValue.from_dlpack(torch.from_numpy(X).cuda())
    torch.full(X.shape, 7.0, device="cuda")
    y = torch.from_dlpack(run_on_device(open_session(dense(), "cuda"), "cuda", x=x))
    gc.collect()
    others = [OrtValue.ortvalue_from_numpy(np.ones_like(RECTIFIED), "cuda") for _ in range(8)]
    assert y.data_ptr() not in [other.data_ptr() for other in others]
    assert_allclose(y.cpu().numpy(), RECTIFIED, atol=1e-6)


def test_a_run_waits_for_pytorch_on_any_stream(torch, open_session):
    session = open_session(dense(), "cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(X.shape, device="cuda")
        wanted = torch.from_numpy(X).cuda()
        torch.cuda._sleep(200_000_000)
        y = run_on_device(session, "cuda", x=OrtValue.from_dlpack(x.add_(wanted)))
    assert_allclose(y.numpy(), RECTIFIED, atol=1e-6)


def test_a_slice_may_start_anywhere_but_may_not_have_gaps(torch, open_session):
    shifted = torch.cat([torch.zeros(1), torch.from_numpy(X).flatten()]).cuda()[1:].view(X.shape)
    y = run_on_device(open_session(dense(), "cuda"), "cuda", x=OrtValue.from_dlpack(shifted))
    assert_allclose(y.numpy(), RECTIFIED, atol=1e-6)
    with pytest.raises(InvalidArgument, match="contiguous"):
        OrtValue.from_dlpack(shifted.T)


def test_pointers_bind_as_in_onnx_runtime(torch, open_session):
    session = open_session(dense(), "cuda")
    x, y = torch.from_numpy(X).cuda(), torch.empty(RECTIFIED.shape, device="cuda")
    binding = session.io_binding()
    binding.bind_input("x", "cuda", 0, np.float32, X.shape, x.data_ptr())
    binding.bind_output("y", "cuda", 0, np.float32, RECTIFIED.shape, y.data_ptr())
    for factor in 1, 2, 4:
        x.copy_(torch.from_numpy(factor * X))
        session.run_with_iobinding(binding)
        assert_allclose(y.cpu().numpy(), factor * RECTIFIED, atol=1e-5)
    with pytest.raises(InvalidArgument, match="not an address on CUDA device 0"):
        binding.bind_input("x", "cuda", 0, np.float32, X.shape, X.ctypes.data)


def test_an_update_keeps_the_address_and_reaches_no_earlier_output(open_session):
    x = OrtValue.ortvalue_from_numpy(X, "cuda")
    copy = run_on_device(open_session(copies(("x", "float32", X.shape)), "cuda"), "cuda", x=x)
    address = x.data_ptr()
    x.update_inplace(-X)
    assert x.data_ptr() == address
    assert_array_equal(x.numpy(), -X)
    assert_array_equal(copy.numpy(), X)


def test_steady_runs_are_one_launch_each(open_session):
    model = parse(
        "g (float[n, 8] x) => (float[n, 8] y) { a = MatMul(x, w) y = Softmax(a) }",
        w=np.eye(8, dtype="f"),
    )
    session, random = open_session(model, "cuda"), np.random.default_rng(0)
    launches = []
    for rows in 3, 3, 3, 500, 500, 3, 3:
        x, before = random.standard_normal((rows, 8), np.float32), session.get_statistics().submits
        [y] = session.run(None, {"x": x})
        assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
        launches.append(session.get_statistics().submits - before)
    assert launches[:5] == [2, 1, 1, 2, 1]
    assert launches[-1] == 1


@pytest.mark.parametrize(("operator", "shape"), [("MatMul", (256, 256)), ("Conv", (64, 64, 3, 3))])
def test_tf32_is_used_only_when_asked_for(operator, shape):
    random = np.random.default_rng(0)
    w = random.standard_normal(shape, np.float32)
    x = random.standard_normal((8, 64, 32, shape[0]), np.float32)
    graph = f"g (float{list(x.shape)} x) => (float[a, b, c, d] y) {{ y = {operator}(x, w) }}"
    model = parse(graph, w=w).SerializeToString()
    exact, plain, rough = (
        sanderling.InferenceSession(model, None, [provider]).run(None, {"x": x})[0]
        for provider in ("cpu", "cuda", ("cuda", {"use_tf32": 1}))
    )
    assert np.linalg.norm(plain - exact) < 1e-5 * np.linalg.norm(exact)
    assert 1e-5 < np.linalg.norm(rough - exact) / np.linalg.norm(exact) < 2e-3


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(("operator", "shape"), [("Gemm", (64, 64)), ("Conv", (64, 64, 3, 3))])
def test_a_fused_relu_keeps_nan(open_session, operator, shape, dtype):
    kind = "float" if dtype is np.float32 else "float16"
    graph = f"g ({kind}{list(shape)} x) => ({kind} y) {{ a = {operator}(x, w, b) y = Relu(a) }}"
    model = parse(graph, w=np.ones(shape, dtype), b=np.ones(64, dtype))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    [y] = open_session(model, "cuda").run(None, {"x": np.full(shape, np.nan, dtype)})
    assert np.isnan(y).all()


def test_running_out_of_memory_is_an_error_that_passes(open_session):
    graph = "g (float[n] x, int64[1] count) => (float[m] y) { y = Expand(x, count) }"
    session, one = open_session(parse(graph), "cuda"), OrtValue.ortvalue_from_numpy(X[0, :1])
    huge, kept = OrtValue.ortvalue_from_numpy(np.array([10**9])), []
    with pytest.raises(sanderling.OutOfMemory):
        for _ in range(1000):
            kept.append(run_on_device(session, "cuda", x=one, count=huge))
    kept.clear()
    assert_array_equal(session.run(None, {"x": X[0, :1], "count": np.array([2])})[0], [1, 1])
