"""InferenceSession as programs written for ONNX Runtime use it."""

import gc
import json
import queue
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_models import LINEAR, RECTIFIED, X, copies, dense, endless, parse

import sanderling
from sanderling.capi import onnxruntime_pybind11_state as ort_errors

ROOT = Path(__file__).parents[2]
NUMPY_TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
ML_TYPES = (
    "bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu "
    "float4_e2m1fn int4 uint4 int2 uint2"
)


@pytest.fixture
def session(open_session, provider):
    return open_session(dense(), provider)


def test_version_is_the_package_s():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert sanderling.__version__ == project["version"]


@pytest.mark.parametrize("source", [str, Path, Path.read_bytes])
def test_opens_paths_and_bytes(tmp_path, source):
    path = tmp_path / "modèle 1.onnx"
    onnx.save(dense(), path)
    session = sanderling.InferenceSession(source(path))
    gc.collect()
    assert_allclose(session.run(None, {"x": X})[0], RECTIFIED, atol=1e-6)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (None, [RECTIFIED, LINEAR]),
        ([], [RECTIFIED, LINEAR]),
        (["linear"], [LINEAR]),
        (("linear", "y", "linear"), [LINEAR, RECTIFIED, LINEAR]),
    ],
)
def test_returns_the_outputs_asked_for(session, names, expected):
    assert_allclose(session.run(names, {"x": X}), expected, atol=1e-6)


def test_describes_a_model_as_onnx_runtime_does():
    model = parse(
        """g (float[n, 2, ?] x, string s, seq(int64[3]) q, optional(float16[2]) o, float[2] w)
            => (float[n, 2, ?] y, string t, seq(int64[3]) r, bool has, float[2] v) {
            y = Relu(x)  t = Identity(s)  r = Identity(q)  has = OptionalHasElement(o)  v = Neg(w)
        }""",
        w=np.ones(2, np.float32),
    )
    model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
    model.doc_string, model.graph.doc_string = "a model", "a graph"
    onnx.helper.set_model_props(model, {"characters": "a\nb\n字"})

    def describe(runtime):
        session = runtime.InferenceSession(model.SerializeToString())
        groups = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
        meta = session.get_modelmeta()
        return (
            [[(arg.name, arg.type, arg.shape, str(arg)) for arg in group] for group in groups],
            {name: getattr(meta, name) for name in dir(meta) if not name.startswith("_")},
        )

    assert describe(sanderling) == describe(onnxruntime)


def misaligned(array):
    return np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "arrange",
    [
        np.asfortranarray,
        misaligned,
        np.ndarray.tolist,
        sanderling.OrtValue.ortvalue_from_numpy,
        lambda x: np.repeat(x, 2, axis=1)[:, ::2],
        lambda x: x[::-1].copy()[::-1],
        lambda x: x.astype(">f4"),
        lambda x: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape),
    ],
    ids=["fortran", "misaligned", "list", "value", "strided", "reversed", "swapped", "read-only"],
)
def test_takes_any_layout(session, arrange):
    assert_allclose(session.run(["linear"], {"x": arrange(X)})[0], LINEAR, atol=1e-6)


@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
@pytest.mark.parametrize(
    "dtype", [*NUMPY_TYPES.split(), *(getattr(ml_dtypes, name) for name in ML_TYPES.split())]
)
def test_every_element_type_comes_back(open_session, dtype, shape):
    x = np.resize(np.array([1, -2, 0, 1, -1]), shape).astype(dtype)
    (y,) = open_session(copies(("x", dtype, shape)), "cpu").run(None, {"x": x})
    assert (y.dtype, y.shape, y.tobytes()) == (x.dtype, x.shape, x.tobytes())


@pytest.mark.parametrize(
    "make", [np.array, list, lambda w: np.array(w, object), lambda w: np.char.encode(w, "utf-8")]
)
def test_strings(open_session, make):
    words = ["", "sanderling", "三趾滨鹬"]
    (y,) = open_session(copies(("x", object, [3])), "cpu").run(None, {"x": make(words)})
    assert y.dtype == object and y.tolist() == words


def test_sequences_are_lists(open_session):
    model = parse("g (seq(float) s, float[2] x) => (seq(float) t) { t = SequenceInsert(s, x) }")
    session = open_session(model, "cpu")
    for items in [], [X, X[0]]:
        (result,) = session.run(None, {"s": items, "x": X[:, 0]})
        assert [item.tolist() for item in result] == [item.tolist() for item in [*items, X[:, 0]]]


def test_an_empty_optional_is_none(open_session):
    model = parse("g (optional(float[2, 4]) x) => (optional(float[2, 4]) y) { y = Identity(x) }")
    session = open_session(model, "cpu")
    assert session.run(None, {"x": None}) == session.run(None, {}) == [None]
    assert_array_equal(session.run(None, {"x": X})[0], X)


def test_an_initializer_that_is_an_input_can_be_replaced(open_session, provider):
    model = parse("g (float[2, 4] x, float[4] b) => (float[2, 4] y) { y = Add(x, b) }", b=X[0])
    session = open_session(model, provider)
    assert_array_equal(session.run(None, {"x": X, "b": X[1]})[0], X + X[1])
    assert_array_equal(session.run(None, {"x": X})[0], X + X[0])


def test_outputs_belong_to_the_caller(open_session, provider):
    model = parse(
        "g (float[2, 4] x) => (float[2, 4] a, float[2, 4] b, float[2, 4] c, float[2, 4] d) {"
        "a = Identity(x)  b = Identity(w)  c = Neg(x)  d = Identity(c) }",
        w=X,
    )
    session = open_session(model, provider)
    x = X.copy()
    kept = session.run(None, {"x": x})
    for output in session.run(None, {"x": x}):
        output += 100
    assert_array_equal(x, X)
    scribbled = session.run(None, {"x": x})
    scribbled[2][:] = 0
    assert_array_equal(scribbled, [X, X, 0 * X, -X])
    del session
    gc.collect()
    assert_array_equal(kept, [X, X, -X, -X])


def test_a_run_lets_go_of_its_inputs(session):
    x = X.copy()
    references = sys.getrefcount(x)
    session.run(None, {"x": x})
    assert sys.getrefcount(x) == references


@pytest.mark.parametrize(
    ("names", "feed", "words"),
    [
        (None, {}, "'x'"),
        (None, {"x": X, "stray": X}, "'stray'"),
        (["missing"], {"x": X}, "'missing'"),
        (None, {"x": X.astype(np.float64)}, "'x'.*float32.*float64"),
        (None, {"x": X[0]}, "'x'"),
        (None, {"x": X.T}, "'x'"),
        (None, {"x": None}, "'x'"),
        (None, {"x": X.astype(np.complex64)}, "'x'.*complex64"),
        (None, {"x": [[1], [1, 2]]}, "'x'"),
        (None, {"x": np.array([[{}]])}, "'x'.*dict"),
    ],
)
def test_a_bad_call_names_its_cause_and_leaves_the_session_usable(session, names, feed, words):
    with pytest.raises(ort_errors.InvalidArgument, match=words) as caught:
        session.run(names, feed)
    assert caught.value.code == "invalid_argument" and isinstance(caught.value, ValueError)
    assert_allclose(session.run(None, {"x": X})[0], RECTIFIED, atol=1e-6)


def test_a_bad_model_raises_by_its_kind(tmp_path):
    with pytest.raises(sanderling.NoSuchFile, match="absent"):
        sanderling.InferenceSession(tmp_path / "absent.onnx")
    with pytest.raises(sanderling.InvalidModel):
        sanderling.InferenceSession(dense().SerializeToString()[:-20])
    unknown = parse("g (float x) => (float y) { a = Frobnicate(x)  y = Twiddle(a) }")
    with pytest.raises(sanderling.Unsupported, match=r"(?s)Frobnicate.*Twiddle"):
        sanderling.InferenceSession(unknown.SerializeToString())
    with pytest.raises(TypeError):
        sanderling.InferenceSession(3)


def test_threads_share_a_session(session):
    def work(scale):
        return session.run(["linear"], {"x": np.tile(X * scale, (scale, 1))})[0]

    with ThreadPoolExecutor(4) as pool:
        for scale, result in enumerate(pool.map(work, range(1, 41)), 1):
            assert_allclose(result, np.tile(LINEAR * scale, (scale, 1)), atol=1e-4)


def test_another_thread_can_terminate_a_run(open_session):
    """The timer could never fire if the run held the GIL."""
    session = open_session(endless(), "cpu")
    options = sanderling.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with pytest.raises(sanderling.Cancelled):
        session.run(None, {"trips": 2**62, "x": [1]}, options)
    options.terminate = False
    assert session.run(None, {"trips": 3, "x": [1]}, options)[0].tolist() == [-1]


def test_run_async_calls_back(session):
    calls = queue.Queue()
    session.run_async(["y"], {"x": X}, lambda *call: calls.put(call), "first")
    outputs, *rest = calls.get(timeout=60)
    assert_allclose(outputs, [RECTIFIED], atol=1e-6)
    assert rest == ["first", ""]
    session.run_async(["y"], {}, lambda *call: calls.put(call), "second")
    outputs, _, problem = calls.get(timeout=60)
    assert outputs == [] and "'x'" in problem


def test_options_have_all_of_onnx_runtime_s_attributes():
    for kind in "SessionOptions", "RunOptions":
        ours, theirs = getattr(sanderling, kind)(), getattr(onnxruntime, kind)()
        for name in dir(theirs):
            if not name.startswith("_") and not callable(getattr(theirs, name)):
                setattr(ours, name, getattr(ours, name))
        with pytest.raises(AttributeError):
            ours.misspelt = 1


def test_config_entries_can_be_read_back():
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.anything", "1")
    assert options.get_session_config_entry("session.anything") == "1"
    with pytest.raises(RuntimeError, match="other"):
        options.get_session_config_entry("other")


def test_a_free_dimension_can_be_fixed(open_session):
    options = sanderling.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = open_session(dense(), "cpu", options=options)
    assert session.get_inputs()[0].shape == [2, 4]
    with pytest.raises(sanderling.InvalidArgument, match="'x'"):
        session.run(None, {"x": X[:1]})


@pytest.mark.parametrize(("level", "kernels"), [("ORT_DISABLE_ALL", 3), ("ORT_ENABLE_ALL", 1)])
def test_the_optimisation_level_decides_fusion(open_session, provider, level, kernels):
    options = sanderling.SessionOptions()
    options.graph_optimization_level = getattr(sanderling.GraphOptimizationLevel, level)
    model = parse("g (float[2, 4] x) => (float[2, 4] y) { a = Neg(x)  b = Exp(a)  y = Sqrt(b) }")
    session = open_session(model, provider, options=options)
    assert_allclose(session.run(None, {"x": X})[0], np.exp(-X / 2), rtol=1e-5)
    assert [step.provider for step in session.get_steps()] == [provider] * kernels


def test_statistics_count_runs_and_compiles(session):
    for batch in 2, 3, 4:
        session.run(None, {"x": np.ones((batch, 4), np.float32)})
    statistics = session.get_statistics()
    assert (statistics.runs, statistics.compiles) == (3, 1)


def test_profiling_writes_a_chrome_trace(open_session, provider, tmp_path):
    options = sanderling.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "trace")
    session = open_session(dense(), provider, options=options)
    for _ in range(2):
        session.run(None, {"x": X})
    names = [event["name"] for event in json.loads(Path(session.end_profiling()).read_text())]
    assert names.count("model_run") == names.count("project") == 2
    assert session.end_profiling() == ""


def test_a_scalar_input_takes_one_element_of_any_rank(provider, open_session):
    session = open_session(parse("g (float x) => (float y) { y = Neg(x) }"), provider)
    for x in np.array(2, np.float32), np.array([2], np.float32):
        assert_array_equal(session.run(None, {"x": x})[0], -x, strict=True)
