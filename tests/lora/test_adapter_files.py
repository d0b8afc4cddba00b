"""Each runtime reads what the other writes, and ours refuses what is damaged."""

import struct

import numpy as np
import onnxruntime
import pytest

import sanderling
from sanderling import AdapterFormat, LoraAdapter, OrtValue

PARAMETERS = {
    "weights": np.arange(15, dtype=np.float32).reshape(3, 5),
    "hälfte": np.array([0.5, -2, 7], np.float16),
    "codes": np.arange(7, dtype=np.uint8),
    "wide": np.array([[1 << 40]]),
    "double": np.array([1.5]),
    "empty": np.zeros((4, 0), np.float32),
}


def write(runtime, path, parameters=PARAMETERS):
    file = runtime.AdapterFormat()
    file.set_adapter_version(3)
    file.set_model_version(-7)
    values = {name: runtime.OrtValue.ortvalue_from_numpy(x) for name, x in parameters.items()}
    file.set_parameters(values)
    file.export_adapter(str(path))
    return path


@pytest.mark.parametrize(
    ("writer", "reader"), [(sanderling, onnxruntime), (onnxruntime, sanderling)]
)
def test_a_file_passes_between_the_runtimes(tmp_path, writer, reader):
    file = reader.AdapterFormat.read_adapter(str(write(writer, tmp_path / "a.onnx_adapter")))
    versions = file.get_format_version(), file.get_adapter_version(), file.get_model_version()
    assert versions == (1, 3, -7)
    found = {name: value.numpy() for name, value in file.get_parameters().items()}
    assert found.keys() == PARAMETERS.keys()
    for name, expected in PARAMETERS.items():
        np.testing.assert_array_equal(found[name], expected, strict=True)


def test_elements_are_aligned_in_the_file(tmp_path):
    contents = write(sanderling, tmp_path / "a").read_bytes()
    for name in "weights", "hälfte", "double":
        assert contents.index(PARAMETERS[name].tobytes()) % 8 == 0


def test_every_cut_and_every_changed_byte_is_read_or_refused(tmp_path):
    contents = write(sanderling, tmp_path / "a").read_bytes()
    padding = 8
    for length in range(len(contents) - padding):
        with pytest.raises(sanderling.InvalidModel, match="cannot read the adapter"):
            LoraAdapter().Load(contents[:length])
    codes = set()
    for place in range(len(contents)):
        for byte in 0, 1, 8, 0x7F, 0xFF:
            try:
                LoraAdapter().Load(contents[:place] + bytes([byte]) + contents[place + 1 :])
            except sanderling.Error as error:
                codes.add(error.code)
    assert codes == {"invalid_model", "unsupported"}


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"TORT", b"ODTC", "does not start as one does"),
        (struct.pack("<2q", 3, 5), struct.pack("<2q", 3, 6), r"float32\[3, 6\], but has 60 bytes"),
        (struct.pack("<2q", 3, 5), struct.pack("<2q", -3, -5), r"\[-3, -5\], but has"),
        (struct.pack("<2q", 3, 5), struct.pack("<2q", 1 << 62, 4), "but has 60 bytes"),
        (b"empty", b"codes", "'codes' twice"),
    ],
)
def test_a_fault_is_named(tmp_path, old, new, words):
    path = write(sanderling, tmp_path / "broken")
    path.write_bytes(path.read_bytes().replace(old, new))
    for read in LoraAdapter().Load, AdapterFormat.read_adapter:
        with pytest.raises(sanderling.InvalidModel, match=f"adapter '.*broken': .*{words}"):
            read(path)


def test_parameters_cannot_share_their_elements(tmp_path):
    """Or a small file could stand for any amount of memory."""
    large, small = np.full(4096, 7, np.uint8), np.full(8, 9, np.uint8)
    contents = bytearray(write(sanderling, tmp_path / "a", {"a": large, "b": small}).read_bytes())
    large_at, small_at = (contents.index(x.tobytes()) - 4 for x in (large, small))
    (link,) = (
        place
        for place in range(0, small_at, 4)
        if place + struct.unpack_from("<I", contents, place)[0] == small_at
    )
    struct.pack_into("<I", contents, link, large_at - link)
    with pytest.raises(sanderling.InvalidModel, match="parts overlap"):
        LoraAdapter().Load(contents)


def test_what_cannot_be_read_or_written(tmp_path):
    with pytest.raises(sanderling.NoSuchFile, match="missing"):
        LoraAdapter().Load(tmp_path / "missing")
    file = AdapterFormat()
    with pytest.raises(sanderling.InvalidArgument, match="'w' should be an OrtValue"):
        file.set_parameters({"w": np.zeros(3)})
    file.set_parameters({"w": OrtValue.ortvalue_from_numpy(np.array(["text"]))})
    with pytest.raises(sanderling.Unsupported, match="'w' is string"):
        file.export_adapter(tmp_path / "strings")
    assert not list(tmp_path.iterdir())
