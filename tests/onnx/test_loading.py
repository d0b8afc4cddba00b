"""Files: broken ones, odd ones, and those with external data."""

import contextlib
import random

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import assert_same, floats, ints, normal, one_node, parse

import sanderling
from sanderling import InvalidModel
from tests.conformance.onnx_cases import CASES

WEIGHTS = normal(40, 30)
FEED = {"x0": normal(2, 40)}


def load(model):
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return sanderling.InferenceSession(source, providers=["cpu"])


def product():
    return one_node("MatMul", 21, FEED["x0"], WEIGHTS)[0]


def assert_multiplies(model):
    assert_same(load(model).run(None, FEED), [FEED["x0"] @ WEIGHTS])


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS"),
        (b"\x14\0\0\0ORTM" + bytes(40), r"\.ort"),
        (b"PK\3\4" + bytes(40), "zip archive"),
        (b"<!DOCTYPE html><html></html>", "HTML"),
        (b'\x10\0\0\0\0\0\0\0{"__metadata__"}', "safetensors"),
        (product().SerializeToString()[:3000], "cut short"),
        (product().SerializeToString()[:-6], "cut short"),
        (b"\x08\x0a", "no graph"),
        (b"\xff" * 64, "not valid protobuf"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_model(contents, cause, tmp_path):
    (tmp_path / "model.onnx").write_bytes(contents)
    for source in (contents, tmp_path / "model.onnx"):
        with pytest.raises(InvalidModel, match=cause):
            load(source)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Neg(z)", "nothing defines its input 'z'"),
        ("z = Neg(x)", "nothing defines the output 'y'"),
        ("y = Neg(z) z = Neg(y)", "cycle"),
        ("y = Neg(x) y = Abs(x)", "'y' is defined twice"),
        ("y, z = Neg(x)", "at most 1 outputs"),
        ("y = If(x)", "'then_branch' is missing"),
    ],
)
def test_a_graph_that_breaks_the_rules(nodes, cause):
    with pytest.raises(InvalidModel, match=cause):
        load(parse(f"g (float x) => (float y) {{ {nodes} }}"))


@pytest.mark.parametrize("size", [3, 3000])
def test_a_tensor_whose_data_does_not_fit_its_shape(size):
    model, _ = one_node("Add", 21, floats(1), normal(size))
    model.graph.initializer[0].dims[0] += 1
    with pytest.raises(InvalidModel, match=rf"tensor 'x1'.* but {4 * size} are there"):
        load(model)


def test_all_unsupported_operators_are_listed():
    model = parse("""
        g (bool x) => (y) {
            a = Frobnicate(x)
            y = If(x) <then_branch = t () => (b) { b = local.Twiddle(a) },
                       else_branch = e () => (a) {}>
        }""")
    with pytest.raises(sanderling.Unsupported, match=r"Frobnicate \(node 'a'\), local\.Twiddle"):
        load(model)


def test_an_opset_from_the_future():
    with pytest.raises(sanderling.Unsupported, match="opset 99"):
        load(parse("g (float x) => (y) { y = Neg(x) }", opset=99))


def function(name, body):
    return f'<domain: "local", opset_import: ["" : 21, "local" : 1]> {name} (x) => (y) {{ {body} }}'


def test_functions_cannot_recur_or_explode():
    main = "g (float x) => (y) { y = local.F0(x) }"
    with pytest.raises(InvalidModel, match="recursive"):
        load(parse(main + function("F0", "y = local.F0(x)")))
    doubling = [
        function(f"F{i}", f"t = local.F{i + 1}(x) y = local.F{i + 1}(t)") for i in range(50)
    ]
    with pytest.raises(sanderling.Unsupported, match="too many nodes"):
        load(parse(main + "".join(doubling) + function("F50", "y = Neg(x)")))


def test_graphs_cannot_nest_without_end():
    def field(number, payload):
        length = bytes(len(payload) >> shift & 127 | 128 for shift in (0, 7, 14, 21)) + b"\0"
        return bytes([number << 3 | 2]) + length + payload

    graph = b""
    for _ in range(5000):
        graph = field(1, field(5, field(6, graph)))  # a node, its attribute, and that one's graph
    with pytest.raises(InvalidModel, match="nested too deeply"):
        load(field(7, graph))


def test_nodes_may_come_in_any_order():
    chain = "".join(f"v{i + 1} = Neg(v{i}) " for i in reversed(range(3001)))
    model = parse(f"""
        g (float v0, bool c) => (y) {{
            y = If(c) <then_branch = t () => (a) {{ a = Neg(b) b = Neg(v3001) }},
                       else_branch = e () => (v0) {{}}>
            {chain}
        }}""")
    assert load(model).run(None, {"v0": np.float32(2), "c": np.True_}) == [-2]


def test_names_need_not_be_utf_8():
    contents = parse("g (float xQ) => (yQ) { yQ = Neg(xQ) }").SerializeToString()
    session = load(contents.replace(b"Q", b"\xff"))
    assert session.run([r"y\xff"], {r"x\xff": np.float32(2)}) == [-2]


def test_an_initializer_that_is_an_input_is_a_default():
    session = load(parse("g (float[2] x, float[2] b = {1, 2}) => (y) { y = Add(x, b) }"))
    assert [value.name for value in session.get_overridable_initializers()] == ["b"]
    x = floats(10, 20)
    for feed, expected in [({}, [11, 22]), ({"b": x}, [20, 40]), ({}, [11, 22])]:
        assert session.run(None, {"x": x, **feed})[0].tolist() == expected


def test_an_output_may_be_an_input_a_constant_or_a_repeat():
    session = load(parse("g (float[1] x) => (x, c, y, y) <float[1] c = {5}> { y = Neg(x) }"))
    for _ in range(2):
        x = floats(2)
        outputs = session.run(None, {"x": x})
        assert [output.item() for output in outputs] == [2, 5, -2, -2]
        for output in outputs:
            output += 1
        assert (x.item(), outputs[2].item()) == (2, -1)


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
def test_sparse_initializers(indices):
    model = parse("g (float x) => (y) { y = Add(x, s) }")
    values = numpy_helper.from_array(floats(7, 8), "s")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(indices), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert load(model).run(None, {"x": np.float32(1)})[0].tolist() == [[1, 8, 1], [1, 1, 9]]
    model.graph.sparse_initializer[0].dims[1] = 2
    with pytest.raises(InvalidModel, match="has the index"):
        load(model)


@pytest.mark.parametrize("size", [5, 5001])
@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize(
    "dtype",
    [
        np.float32,
        np.float64,
        np.float16,
        np.int8,
        np.int64,
        np.uint32,
        np.bool_,
        ml_dtypes.bfloat16,
        ml_dtypes.int4,
        ml_dtypes.uint2,
    ],
)
def test_each_way_to_store_a_tensor(dtype, raw, size):
    array = (np.arange(size) % 7 - 3).astype(dtype)
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = numpy_helper.from_array(array) if raw else helper.make_tensor("", kind, [size], array)
    (output,) = load(one_node("Constant", 25, value=tensor)[0]).run(None, {})
    assert (output.dtype, output.tolist()) == (array.dtype, array.tolist())


def save_with_external_data(path, location, offset=0, data=None, length=WEIGHTS.nbytes):
    model = product()
    tensor = model.graph.initializer[0]
    if data:
        with data.open("wb") as file:
            file.seek(offset)
            file.write(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, str(location), offset, length)
    tensor.ClearField("raw_data")
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize("offset", [0, 3, 5 << 30])
def test_external_data_at_any_offset_and_under_any_name(offset, tmp_path, monkeypatch):
    folder = tmp_path / "mes modèles"
    (folder / "poids à part").mkdir(parents=True)
    location = "poids à part/été.bin"
    path = save_with_external_data(folder / "é 1.onnx", location, offset, folder / location)
    assert_multiplies(path)
    monkeypatch.chdir(folder)
    assert_multiplies(path.name)
    (folder / location).unlink()


@pytest.mark.parametrize("length", [None, 0])
def test_external_data_without_a_length_is_as_long_as_its_shape(length, tmp_path):
    data = tmp_path / "m.data"
    assert_multiplies(save_with_external_data(tmp_path / "m.onnx", data.name, 64, data, length))


def test_external_data_stays_inside_the_folder(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "model.bin"
    folder.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "door").symlink_to(tmp_path)
    for location in (outside, "../model.bin", "a/../../model.bin", "link", "door/model.bin"):
        with pytest.raises(InvalidModel, match="model's folder"):
            load(save_with_external_data(folder / "m.onnx", location, data=outside))


def test_external_data_in_a_cache_of_links(tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots" / "main"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_with_external_data(blobs / "1f", "m.data", data=blobs / "2e")
    (snapshot / "m.onnx").symlink_to("../../blobs/1f")
    (snapshot / "m.data").symlink_to("../../blobs/2e")
    assert_multiplies(snapshot / "m.onnx")


def test_external_data_that_is_not_there(tmp_path):
    path = save_with_external_data(tmp_path / "m.onnx", "m.data")
    with pytest.raises(sanderling.NoSuchFile, match=r"m\.data"):
        load(path)
    with pytest.raises(sanderling.InvalidArgument, match="loaded by its path"):
        load(path.read_bytes())
    (tmp_path / "m.data").write_bytes(bytes(100))
    with pytest.raises(InvalidModel, match="cut short"):
        load(path)


def test_bytes_damaged_at_random_give_an_answer_or_an_error():
    rng = random.Random(0)
    answered = 0
    for name in sorted(CASES)[::10]:
        case = CASES[name]
        contents = case.model.SerializeToString()
        for _ in range(0 if "expanded" in name else 20):
            damaged = bytearray(contents)
            for _ in range(rng.randint(1, 3)):
                damaged[rng.randrange(len(damaged))] = rng.choice(
                    [0, 1, 2, 255, rng.randrange(256)]
                )
            with contextlib.suppress(sanderling.Error):
                session = load(bytes(damaged))
                session.run(None, case.inputs)
                answered += 1
    assert answered > 100
