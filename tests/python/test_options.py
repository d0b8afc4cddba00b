"""An option that bears on results or safety is implemented or refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sanderling
from tests.python.tiny_models import X, dense, parse

MODEL = dense().SerializeToString()


def configured(key, value, **attributes):
    options = sanderling.SessionOptions(**attributes)
    options.add_session_config_entry(key, value)
    return options


@pytest.mark.parametrize(
    "options",
    [
        sanderling.SessionOptions(use_deterministic_compute=True),
        configured("session.use_deterministic_compute", "1"),
    ],
)
def test_a_deterministic_session_adds_scattered_floats_in_order(open_session, provider, options):
    model = parse(
        """g (float[n] x, int64[m, 1] at, float[m] updates) => (float[n] y) {
            y = ScatterND<reduction = "add">(x, at, updates)
        }"""
    )
    random = np.random.default_rng(0)
    at, updates = random.integers(0, 3, (5000, 1)), random.standard_normal(5000, np.float32)
    x, expected = np.zeros((2, 3), np.float32)
    np.add.at(expected, at[:, 0], updates)
    session = open_session(model, provider, fallback=True, options=options)
    assert_array_equal(session.run(None, {"x": x, "at": at, "updates": updates})[0], expected)


def test_denormals_are_zero_on_all_threads_of_that_session_alone(open_session):
    model = parse("g (float[n] x) => (float[n] y) { y = Mul(x, x) }")
    x = np.full(1 << 20, 1e-20, np.float32)
    options = configured("session.set_denormal_as_zero", "1", intra_op_num_threads=3)
    flushing, exact = open_session(model, "cpu", options=options), open_session(model, "cpu")
    assert not flushing.run(None, {"x": x})[0].view(np.int32).any()
    assert exact.run(None, {"x": x})[0].view(np.int32).all() and (x * x).view(np.int32).all()


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("session.gqa_value_layout", "BNHS"),
        ("session.strict_shape_type_inference", "1"),
        ("session.function_expansion_node_limit", "10"),
    ],
)
def test_a_config_entry_that_we_lack_is_refused(key, value):
    with pytest.raises(sanderling.Unsupported, match=key):
        sanderling.InferenceSession(MODEL, configured(key, value))


def test_such_an_entry_may_ask_for_what_we_do():
    assert sanderling.InferenceSession(MODEL, configured("session.gqa_value_layout", "BNSH"))


@pytest.mark.parametrize(
    ("provider", "key", "value"),
    [
        ("webgpu", "webgpuDevice", "140000"),
        ("webgpu", "kvCacheQuantizationBits", "4"),
        ("cuda", "gpu_mem_limit", "2GB"),
        ("cuda", "user_compute_stream", "140000"),
    ],
)
def test_a_provider_option_is_checked_in_either_place(provider, key, value):
    entry = configured(f"ep.{provider}executionprovider.{key}", value)
    for arguments in (None, [(provider, {key: value})]), (entry, [provider]):
        with pytest.raises(sanderling.InvalidArgument, match=f"'{key}'.*'{value}'"):
            sanderling.InferenceSession(MODEL, *arguments)


def test_the_memory_limit_counts_every_providers_tensors(open_session, provider):
    model = parse("g (float[n, 1] x) => (float[n, n] y) { t = Transpose(x)  y = Add(x, t) }")
    session = open_session(model, provider, options=sanderling.SessionOptions(memory_limit=1 << 20))
    binding = session.io_binding()
    binding.bind_cpu_input("x", np.ones((1024, 1), np.float32))
    binding.bind_output("y", provider)
    with pytest.raises(sanderling.OutOfMemory, match="memory limit"):
        session.run_with_iobinding(binding)


def test_gpu_mem_limit_holds(provider):
    if provider != "cuda":
        pytest.skip("it is CUDA's option")
    session = sanderling.InferenceSession(MODEL, None, [("cuda", {"gpu_mem_limit": 1 << 20})])
    session.run(None, {"x": X})
    with pytest.raises(sanderling.OutOfMemory, match="gpu_mem_limit"):
        session.run(None, {"x": np.tile(X, (1 << 17, 1))})
