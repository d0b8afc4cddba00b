"""A session keeps its answers whatever happens to its files."""

import os
import resource
import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import sanderling
from sanderling.training import TrainingSession
from tests.hardening.apart import apart
from tests.python.tiny_models import parse


def scaling(path, width=512, factor=2, *, external=False, rows="n"):
    """Gives factor * x + 1. The CPU packs the matrix, and reads the vector where it lies."""
    model = parse(
        f"g (float[{rows}, {width}] x) => (float[{rows}, {width}] y)"
        "{ p = MatMul(x, w)  y = Add(p, b) }",
        w=factor * np.eye(width, dtype=np.float32),
        b=np.ones(width, np.float32),
    )
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


def factor_of(session, rows=1):
    width = session.get_inputs()[0].shape[1]
    [y] = session.run(None, {"x": np.ones((rows, width), np.float32)})
    [value] = set(y.flat)
    return value - 1


def overwrite(path, contents=None):
    with open(path, "r+b") as file:
        file.write(contents or bytes(path.stat().st_size))


CHANGES = {
    "touched": lambda path: os.utime(path, (1, 1)),
    "overwritten": overwrite,
    "cut short": lambda path: os.truncate(path, 10),
    "deleted": os.unlink,
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize(("width", "rows"), [(32, "n"), (512, "n"), (512, 1)])
def test_no_change_reaches_a_session(
    open_session, provider, tmp_path, change, external, width, rows
):
    path = scaling(tmp_path / "model.onnx", width, external=external, rows=rows)
    unused, used = open_session(path, provider), open_session(path, provider)
    assert factor_of(used) == 2
    for file in list(tmp_path.iterdir()):
        CHANGES[change](file)
    for session in unused, used:
        assert factor_of(session) == factor_of(session, 1 if rows == 1 else 9) == 2


@pytest.mark.parametrize("change", CHANGES)
def test_no_change_reaches_a_training_session(tmp_path, change):
    path = scaling(tmp_path / "model.onnx", external=True)
    session = TrainingSession(path, loss="mse", trainable=["b"], providers=["cpu"])
    for file in list(tmp_path.iterdir()):
        CHANGES[change](file)
    x = np.ones((1, 512), np.float32)
    assert session.train_step({"x": x, "target": x})[0] == 4


def test_a_callers_bytes_may_change(tmp_path):
    model = bytearray(scaling(tmp_path / "model.onnx").read_bytes())
    session = sanderling.InferenceSession(model)
    model[:] = bytes(len(model))
    assert factor_of(session) == 2


def test_a_file_that_is_being_written_is_refused_or_whole(tmp_path):
    path = scaling(tmp_path / "model.onnx", 1024)
    contents, done, errors = path.read_bytes(), threading.Event(), []

    def rewrite():
        while not done.is_set():
            path.write_bytes(contents)

    writer = threading.Thread(target=rewrite)
    writer.start()
    try:
        while not any("has changed" in error for error in errors):
            try:
                assert factor_of(sanderling.InferenceSession(path, providers=["cpu"])) == 2
            except sanderling.InvalidModel as error:
                errors.append(str(error))
    finally:
        done.set()
        writer.join()


def descriptors():
    return len(os.listdir("/proc/self/fd"))


def with_few_descriptors(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    before = descriptors()
    session = sanderling.InferenceSession(Path(folder, "model.onnx"), providers=["cpu"])
    assert descriptors() <= before + 2
    shutil.rmtree(folder)
    assert_array_equal(session.run(None, {"x0": np.zeros((1, 300), np.float32)})[0], 1000 * 1999)
    del session
    assert descriptors() == before


def test_2000_external_files_take_no_descriptor_each(tmp_path):
    sums = " ".join(f"x{i + 1} = Add(x{i}, w{i})" for i in range(2000))
    weights = {f"w{i}": np.full(300, i, np.float32) for i in range(2000)}
    model = parse(f"g (float[n, 300] x0) => (float[n, 300] x2000) {{ {sums} }}", **weights)
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, all_tensors_to_one_file=False
    )
    assert len(os.listdir(tmp_path)) == 2001
    apart(with_few_descriptors, tmp_path)


def peak_bytes():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def opened_without_memory(path):
    before = peak_bytes()
    session = sanderling.InferenceSession(path, providers=["cpu"])
    assert peak_bytes() - before < os.path.getsize(path) / 2
    assert factor_of(session) == 2


@pytest.mark.parametrize("folder", ["", "missing"])
def test_the_copy_takes_no_memory_and_leaves_no_file(tmp_path, folder):
    apart(opened_without_memory, scaling(tmp_path / "m.onnx", 2048), TMPDIR=str(tmp_path / folder))
    assert os.listdir(tmp_path) == ["m.onnx"]


def with_a_full_disk(folder):
    path = Path(folder, "model.onnx")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    session = sanderling.InferenceSession(path, providers=["cpu"])
    training = TrainingSession(path, loss="mse", providers=["cpu"])
    os.truncate(path, 10)
    assert factor_of(session) == 2
    for save in training.save_checkpoint, training.save_model:
        with pytest.raises(sanderling.NoSuchFile, match="cannot write"):
            save(path)
        assert (os.listdir(folder), path.stat().st_size) == ([path.name], 10)


def test_with_a_full_disk_a_session_opens_and_a_save_leaves_nothing(tmp_path):
    scaling(tmp_path / "model.onnx")
    apart(with_a_full_disk, tmp_path)


def test_a_save_onto_a_folder_leaves_nothing(tmp_path):
    session = TrainingSession(scaling(tmp_path / "model.onnx", 8), loss="mse", providers=["cpu"])
    (tmp_path / "folder").mkdir()
    with pytest.raises(sanderling.NoSuchFile, match="cannot write"):
        session.save_checkpoint(tmp_path / "folder")
    assert sorted(os.listdir(tmp_path)) == ["folder", "model.onnx"]


def test_a_sparse_file_costs_only_what_it_holds(tmp_path):
    model = parse("g (float[n, 512] x) => (float[n, 512] y) { y = Add(x, b) }")
    bias = model.graph.initializer.add(name="b", dims=[512], data_type=1, data_location=1)
    bias.external_data.add(key="location", value="weights")
    bias.external_data.add(key="offset", value=str(1 << 39))
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with open(tmp_path / "weights", "wb") as file:
        file.seek(1 << 39)
        file.write(np.full(512, 2, np.float32).tobytes())
        file.truncate(1 << 40)
    assert factor_of(sanderling.InferenceSession(tmp_path / "model.onnx", providers=["cpu"])) == 2
