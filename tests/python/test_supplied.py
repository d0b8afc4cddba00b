"""What a caller supplies besides the model: weights, files, operators, devices and a seed."""

import multiprocessing
import os
import pickle
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from onnx import numpy_helper

import sanderling
from sanderling import InferenceSession, OrtValue, SessionOptions

W = np.arange(600, dtype=np.float32)
X = {"x": np.ones(600, np.float32)}
BUILD = Path(sanderling.ort_library_path()).resolve().parents[1]
OPERATORS = Path(os.environ.get("SANDERLING_TEST_OPERATORS", BUILD / "tests/libtest_operators.so"))


def parse(text):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21, "test": 1]> {text}')


def weighted():
    model = parse("g (float[600] x) => (float[600] y) { y = Add(x, w) }")
    model.graph.initializer.append(numpy_helper.from_array(W, "w"))
    return model


@pytest.fixture
def external(tmp_path):
    """A model's path, with its weights beside it."""
    path = tmp_path / "modèle" / "model.onnx"
    path.parent.mkdir()
    onnx.save(weighted(), path, save_as_external_data=True, location="w.bin")
    return path


def with_initializer(name, array):
    options = SessionOptions()
    options.add_initializer(name, OrtValue.ortvalue_from_numpy(array))
    return options


def test_an_initializer_is_replaced(open_session, provider):
    options = with_initializer("w", -W)
    options.add_initializer("another model's", OrtValue.ortvalue_from_numpy(W))
    session = open_session(weighted(), provider, options=options)
    for each in session, pickle.loads(pickle.dumps(session)):
        np.testing.assert_array_equal(each.run(None, X)[0], 1 - W)


@pytest.mark.parametrize("wrong", [W[:5], W.astype(np.float64)])
def test_a_replacement_must_fit(wrong):
    with pytest.raises(sanderling.InvalidArgument, match=r"'w' is float32\[600\]"):
        InferenceSession(weighted().SerializeToString(), with_initializer("w", wrong))


def test_external_initializers_need_no_file_and_are_copied(external):
    (external.parent / "w.bin").unlink()
    options, w = SessionOptions(), 2 * W
    options.add_external_initializers(["w"], [OrtValue.ortvalue_from_numpy(w)])
    session = InferenceSession(external, options)
    w[:] = 0
    np.testing.assert_array_equal(session.run(None, X)[0], 1 + 2 * W)
    options.add_external_initializers(["v"], [OrtValue.ortvalue_from_numpy(w)])
    with pytest.raises(sanderling.InvalidArgument, match="no initializer 'v'"):
        InferenceSession(external, options)


def test_external_data_from_memory_or_from_a_folder(external):
    in_memory, in_folder = SessionOptions(), SessionOptions()
    contents = (external.parent / "w.bin").read_bytes()
    in_memory.add_external_initializers_from_files_in_memory(
        ["./w.bin"], [contents], [len(contents)]
    )
    key = "session.model_external_initializers_file_folder_path"
    in_folder.add_session_config_entry(key, str(external.parent))
    for options in in_memory, in_folder:
        [y] = InferenceSession(external.read_bytes(), options).run(None, X)
        np.testing.assert_array_equal(y, 1 + W)

    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../w.bin"
    with pytest.raises(sanderling.InvalidModel, match="not inside"):
        InferenceSession(model.SerializeToString(), in_folder)


@pytest.mark.parametrize("how", ["whole", "external", "replaced", "outside"])
def test_the_saved_model_loads_anywhere(external, tmp_path, how):
    options = with_initializer("w", -W) if how == "replaced" else SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    if how == "outside":
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, "saved.bin")
    InferenceSession(weighted().SerializeToString() if how == "whole" else external, options)
    (external.parent / "w.bin").unlink()

    files = sorted(path.name for path in tmp_path.iterdir() if path.is_file())
    assert files == ["saved.bin"] * (how == "outside") + ["saved.onnx"]
    onnx.checker.check_model(tmp_path / "saved.onnx")
    for runtime in sanderling, onnxruntime:
        [y] = runtime.InferenceSession(tmp_path / "saved.onnx").run(None, X)
        np.testing.assert_array_equal(y, 1 - W if how == "replaced" else 1 + W)


KEEPING = parse("""g (float[n] x) => (float[m] y) {
    a = Neg(x)
    b = test.KeepOver<least = 0.5>(a)
    y = Sqrt(b)
}""").SerializeToString()


def test_a_custom_operator_runs_between_the_others(open_session, provider):
    options = SessionOptions()
    options.register_custom_ops_library(OPERATORS)
    session = open_session(KEEPING, provider, options=options, fallback=True)
    for x, y in ([-4, 1, -9], [2, 3]), ([-16], [4]):
        assert session.run(None, {"x": np.float32(x)})[0].tolist() == y
    assert [step.provider for step in session.get_steps()] == [provider, "cpu", provider]


def test_only_the_caller_loads_a_library(tmp_path):
    SessionOptions().register_custom_ops_library(OPERATORS)
    with pytest.raises(sanderling.Unsupported, match="KeepOver"):
        InferenceSession(KEEPING)
    with pytest.raises(sanderling.NoSuchFile, match="absent"):
        SessionOptions().register_custom_ops_library(tmp_path / "absent.so")


def test_a_provider_for_a_listed_device():
    devices = sanderling.get_ep_devices()
    assert devices[0].ep_name == "CPUExecutionProvider"
    options = SessionOptions()
    options.add_provider_for_devices([devices[-1]], {})
    session = InferenceSession(weighted().SerializeToString(), options)
    assert options.has_providers()
    assert session.get_providers()[0] == "WebGpuExecutionProvider"
    assert session.get_device_name() == devices[-1].device.vendor
    device = sanderling.OrtDevice.make("cuda", 1)
    assert (device.device_type(), device.device_id()) == (1, 1)


def seeded_draws():
    model = parse("g () => (float[8] y) { y = RandomUniform<shape = [8]>() }").SerializeToString()

    def draws(seed):
        sanderling.set_seed(seed)
        session = InferenceSession(model)
        return [session.run(None, {})[0].tolist() for _ in range(2)]

    first = draws(1)
    assert first == draws(1) != draws(2)
    assert first[0] != first[1]


def test_a_seed_repeats_the_draws():
    # The seed is the process's for good.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        process.submit(seeded_draws).result()


def test_a_dlpack_capsule_shares_memory():
    array = W.copy()
    value = OrtValue.from_dlpack(OrtValue.ortvalue_from_numpy(array).to_dlpack())
    array[0] = 7
    np.testing.assert_array_equal(value.numpy(), array)
    with pytest.raises(sanderling.InvalidArgument, match="list"):
        OrtValue.from_dlpack([1])
