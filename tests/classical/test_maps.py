"""Maps in Python and in the command."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from classical_models import assert_same, oracle

import sanderling

PROGRAM = Path(sanderling.__file__).parent / "bin" / "sanderling"
MODEL = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 1]>
    main (map(string, float) x) => (float[1, 2] row, seq(map(int64, float)) maps) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        maps = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (row)
    }""")
FEED = {"x": {"b": 2, "a": 0.5, "c": np.float32(1)}}


def test_descriptions_are_onnxruntimes(open_session):
    described = [
        [(value.name, value.type, value.shape) for value in each.get_inputs() + each.get_outputs()]
        for each in (open_session(MODEL, "cpu"), oracle(MODEL))
    ]
    assert described[0] == described[1]


@pytest.mark.parametrize("names", [None, ["maps"], ["maps", "row"]])
def test_dicts_go_in_and_come_out(names, open_session):
    assert_same(open_session(MODEL, "cpu").run(names, FEED), oracle(MODEL).run(names, FEED))


def test_a_dict_may_be_empty(open_session):
    assert open_session(MODEL, "cpu").run(["maps"], {"x": {}}) == [[{3: 0, 7: 0}]]


def test_maps_pass_through(open_session):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        main (map(int64, string) a, seq(map(string, double)) b)
            => (map(int64, string) c, seq(map(string, double)) d) {
            c = Identity(a)
            d = Identity(b)
        }""")
    feed = {"a": {4: "x"}, "b": [{"p": 0.1, "q": 2.0}, {"q": 3.0, "p": 4.0}]}
    session = open_session(model, "cpu")
    assert session.run(None, feed) == list(feed.values())
    with pytest.raises(sanderling.InvalidArgument, match="same keys"):
        session.run(None, feed | {"b": [{"p": 1.0}, {"q": 1.0}]})
    with pytest.raises(sanderling.InvalidArgument, match="should hold int64, but holds float64"):
        session.run(None, feed | {"a": {1.5: "x"}})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ([{"a": 1.0}], "should be a dict"),
        ({1: 1.0}, "holds a int"),
        ({"a": "1"}, "should hold float"),
        ({"a": [1.0, 2.0]}, "should be a map"),
        (None, "should be a map"),
    ],
)
def test_what_is_no_such_map_is_refused(given, cause, open_session):
    with pytest.raises(sanderling.InvalidArgument, match=f"input 'x'.*{cause}"):
        open_session(MODEL, "cpu").run(None, {"x": given})


def test_the_command_takes_keys_and_values(tmp_path, monkeypatch):
    def command(line):
        return subprocess.check_output([PROGRAM, *line.split(), "-p", "cpu"], text=True)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SANDERLING_PYTHON", sys.executable)
    onnx.save(MODEL, "model.onnx")
    np.save("keys.npy", ["b", "a"])
    np.save("values.npy", np.float32([2, 0.5]))
    given = "model.onnx -i x=keys.npy -i x=values.npy"
    command(f"run {given} -o out.npz")
    saved = {name: array.tolist() for name, array in np.load("out.npz").items()}
    assert saved == {"row": [[0.5, 2]], "maps.0": [3, 7], "maps.1": [[2, 0.5]]}
    assert "ONNX Runtime" in command(f"check {given} --reference ort")
    assert "sequence of map(int64, float32)" in command("inspect model.onnx")
    assert json.loads(command("bench model.onnx -n 2 --json"))
