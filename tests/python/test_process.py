"""Sessions among a program's other things: pickles, threads, and other libraries."""

import pickle
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import RECTIFIED, X, dense


@pytest.mark.parametrize("by_path", [False, True])
def test_a_session_pickles_with_its_options(provider, tmp_path, monkeypatch, by_path):
    model = dense().SerializeToString()
    (tmp_path / "modèle.onnx").write_bytes(model)
    monkeypatch.chdir(tmp_path)
    options = sanderling.SessionOptions()
    options.add_free_dimension_override_by_name("batch", 2)
    session = sanderling.InferenceSession("modèle.onnx" if by_path else model, options, [provider])
    monkeypatch.chdir("/")
    copy = pickle.loads(pickle.dumps(session))
    assert (copy.get_providers(), copy.get_inputs()[0].shape) == (session.get_providers(), [2, 4])
    np.testing.assert_allclose(copy.run(["y"], {"x": X})[0], RECTIFIED, atol=1e-6)


def test_an_error_pickles():
    error = pickle.loads(pickle.dumps(sanderling.InvalidModel("cut short")))
    assert (type(error), str(error)) == (sanderling.InvalidModel, "cut short")


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def test_tensors_speak_dlpack(open_session, provider):
    session = open_session(dense(), provider)
    value = sanderling.OrtValue.from_dlpack(X)
    assert np.shares_memory(np.from_dlpack(value), X)
    [y] = session.run_with_ort_values(["y"], {"x": value})
    np.testing.assert_allclose(np.from_dlpack(y), RECTIFIED, atol=1e-6)
    np.testing.assert_allclose(session.run(["y"], {"x": OnlyDLPack(X)})[0], RECTIFIED, atol=1e-6)


def stand_in():
    sanderling.replace_onnxruntime()
    sanderling.replace_onnxruntime()
    import onnxruntime
    from onnxruntime.capi.onnxruntime_pybind11_state import InvalidProtobuf

    assert onnxruntime.InferenceSession is sanderling.InferenceSession
    assert onnxruntime.__version__.startswith("1.")
    with pytest.raises(InvalidProtobuf):
        onnxruntime.InferenceSession(b"<html>")
    # Its tools are those of the real one, which is installed too.
    from onnxruntime.quantization import quantize_dynamic

    assert "_stand_in" not in quantize_dynamic.__code__.co_filename
    assert "pybind11_state" not in Path("/proc/self/maps").read_text()
    sanderling.replace_onnxruntime()
    assert sum("_stand_in" in entry for entry in sys.path) == 1


def stand_in_too_late():
    import onnxruntime  # noqa: F401

    with pytest.raises(sanderling.InvalidArgument, match="imported already"):
        sanderling.replace_onnxruntime()


@pytest.mark.parametrize("work", [stand_in, stand_in_too_late])
def test_standing_in_for_onnxruntime(work):
    apart(work)


def test_threads_run_while_others_open_close_profile_and_list(open_session, provider, tmp_path):
    options = sanderling.SessionOptions(profile_file_prefix=str(tmp_path / "trace"))
    shared, wrong = open_session(dense(), provider, options=options), []
    [listed] = sanderling.get_live_sessions()[-1:]
    assert (listed.model, listed.device_name) == ("dense", shared.get_device_name())

    def run(get_session):
        for _ in range(30):
            if not np.allclose(get_session().run(["y"], {"x": X.copy()})[0], RECTIFIED):
                wrong.append(1)

    sources = [lambda: shared] * 3 + [lambda: open_session(dense(), provider)] * 2
    threads = [threading.Thread(target=run, args=(source,)) for source in sources]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        shared.start_profiling()
        sanderling.set_log_severity(3)
        assert listed.id in [session.id for session in sanderling.get_live_sessions()]
        sanderling.set_log_severity(None)
        shared.end_profiling()
    [last] = sanderling.get_live_sessions()[-1:]
    assert (wrong, last.id, last.statistics.runs) == ([], listed.id, 90)
