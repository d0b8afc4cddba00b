"""Runs with adapters, on a model as Olive writes one: its own factors are of rank zero."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

import sanderling
from sanderling import LoraAdapter, OrtValue, RunOptions
from tests.lora.test_adapter_files import write
from tests.lora.two_layers import run_in_onnxruntime

RANDOM = np.random.default_rng(0)
W, X = (RANDOM.standard_normal(shape, np.float32) for shape in [(64, 48), (3, 64)])


def model_with(defaults):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        adapted (float[n, 64] x, float[64, lora_r] a, float[lora_r, 48] b) => (float[n, 48] y) {
            base = MatMul(x, w)
            low = MatMul(x, a)
            change = MatMul(low, b)
            y = Add(base, change)
        }""")
    for name, array in {"w": W, **defaults}.items():
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model.SerializeToString()


def factors(rank):
    shapes = {"a": (64, rank), "b": (rank, 48)}
    return {name: RANDOM.standard_normal(shape, np.float32) for name, shape in shapes.items()}


MODEL = model_with(factors(0))


@pytest.fixture
def activate(tmp_path):
    """Options with an adapter for each of these parameters, in files that ONNX Runtime wrote."""

    def options_with(*contents):
        options = RunOptions()
        for parameters in contents:
            adapter = LoraAdapter()
            adapter.Load(write(onnxruntime, tmp_path / "adapter", parameters))
            options.add_active_adapter(adapter)
        return options

    return options_with


def check(y, parameters):
    expected = X @ W + X @ parameters["a"] @ parameters["b"]
    np.testing.assert_allclose(y, expected, rtol=1e-4, atol=1e-3)


def test_both_runtimes_agree_on_our_file(open_session, provider, tmp_path):
    path = write(sanderling, tmp_path / "ours", factors(4))
    options, adapter = RunOptions(), LoraAdapter()
    options.add_active_adapter(adapter)
    adapter.Load(path)
    (y,) = open_session(MODEL, provider).run(None, {"x": X}, options)
    np.testing.assert_allclose(y, run_in_onnxruntime(MODEL, {"x": X}, path), rtol=1e-4, atol=1e-3)


def test_every_kind_of_run_takes_them(open_session, provider, activate):
    session, parameters = open_session(MODEL, provider), factors(8)
    options = activate(parameters)
    check(session.run(None, {"x": X}, options)[0], parameters)
    (y,) = session.run_with_ort_values(None, {"x": OrtValue.ortvalue_from_numpy(X)}, options)
    check(y.numpy(), parameters)

    results = queue.Queue()
    session.run_async(None, {"x": X}, lambda ys, _, error: results.put(ys or error), None, options)
    check(results.get(timeout=60)[0], parameters)

    binding = session.io_binding()
    binding.bind_cpu_input("x", X)
    binding.bind_output("y", provider)
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    session.run_with_iobinding(binding, options)
    check(binding.get_outputs()[0].numpy(), parameters)
    session.run_with_iobinding(binding)
    check(binding.get_outputs()[0].numpy(), factors(0))


def test_switching_compiles_nothing_once_warm(open_session, provider, activate):
    session = open_session(MODEL, provider)
    ways = [(activate(x), x) for x in map(factors, [8, 8, 16, 1, 5])] + [(None, factors(0))]

    def go_round(ways):
        for options, parameters in ways:
            check(session.run(None, {"x": X}, options)[0], parameters)
        statistics = session.get_statistics()
        return statistics.compiles, statistics.pipelines

    warm = go_round(ways)
    assert warm[0] == 2, "one plan for all ranks, and one for no adapter"
    assert go_round(ways[::-1] + ways[::2]) == warm
    unseen = factors(16)
    assert go_round([(activate(unseen), unseen)]) == warm


def test_weights_go_to_the_device_once_and_leave_with_the_adapter(open_session, provider, activate):
    session, parameters = open_session(MODEL, provider), factors(8)
    size = 0 if provider == "cpu" else sum(x.nbytes for x in parameters.values())
    session.run(None, {"x": X, **parameters})
    session.run(None, {"x": X})
    before = session.get_statistics().weight_bytes
    first, second = activate(parameters), activate(factors(8))
    for options in first, second, first, second:
        session.run(None, {"x": X}, options)
    warm = session.get_statistics()
    assert warm.weight_bytes == before + 2 * size

    for options in first, second, first:
        session.run(None, {"x": X}, options)
    after = session.get_statistics()
    assert (after.weight_bytes, after.buffers) == (warm.weight_bytes, warm.buffers)
    # An upload would be waited for, which takes a submit of its own.
    assert after.submits - warm.submits == (0 if provider == "cpu" else 3)

    del second
    check(session.run(None, {"x": X}, first)[0], parameters)
    assert session.get_statistics().weight_bytes == before + size


def test_threads_and_sessions_share_adapters(open_session, provider, activate):
    sessions = [open_session(MODEL, provider), open_session(MODEL, "cpu")]
    ways = [(activate(x), x) for x in map(factors, [8, 8, 16])]

    def run(number):
        options, parameters = ways[number % 3]
        check(sessions[number % 2].run(None, {"x": X}, options)[0], parameters)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(48)))


def test_several_adapters_may_fill_required_inputs(open_session, provider, activate):
    parameters = factors(4)
    options = activate({"a": parameters["a"]}, {"b": parameters["b"]})
    check(open_session(model_with({}), provider).run(None, {"x": X}, options)[0], parameters)


def test_mistakes_are_named(open_session, provider, activate):
    session, good = open_session(MODEL, provider), factors(4)
    unloaded = RunOptions()
    unloaded.add_active_adapter(LoraAdapter())
    for options, feed, words in [
        (activate({"w": W}), {}, "does not fit the model, which has no .* 'w'"),
        (activate(good, good), {}, "'a' comes from an adapter, and from"),
        (activate(good), {"b": good["b"]}, "'b' comes from an adapter, and from"),
        (activate({**good, "a": good["a"][1:]}), {}, r"'a' should have shape \[64, lora_r\]"),
        (activate({**good, "b": good["b"].astype(np.float16)}), {}, "'b' should be float32"),
        (activate({"a": good["a"]}), {}, "MatMul"),
        (unloaded, {}, "call its Load"),
    ]:
        with pytest.raises(sanderling.InvalidArgument, match=words):
            session.run(None, {"x": X, **feed}, options)
    with pytest.raises(sanderling.InvalidArgument, match="expected a LoraAdapter, not str"):
        unloaded.add_active_adapter("file.onnx_adapter")
    check(session.run(None, {"x": X}, activate(good))[0], good)
