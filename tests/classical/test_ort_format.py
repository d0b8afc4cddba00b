"""Files in ONNX Runtime's own format, as its converter writes them."""

import copy

import flatbuffers
import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest
from classical_models import assert_same, case, normal, oracle, words
from onnx import helper, numpy_helper
from onnxruntime import quantization
from onnxruntime.tools import convert_onnx_models_to_ort as converter

import sanderling

HEADER = '<ir_version: 10, opset_import: ["" : 17, "ai.onnx.ml" : 1]>'


def parse(graph, **weights):
    model = onnx.parser.parse_model(HEADER + graph)
    model.graph.initializer.extend(numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def convert(model, folder, **how):
    """The path of its .ort file."""
    onnx.save(model, folder / "model.onnx")
    styles = {"optimization_styles": [converter.OptimizationStyle.Fixed]}
    converter.convert_onnx_models_to_ort(folder / "model.onnx", **styles | how)
    (path,) = folder.glob("*.ort")
    return path


NETWORK = parse(
    """main (float[n, 3, 8, 8] x) => (float[n, 6] y) {
        a = Conv <pads = [1, 1, 1, 1]> (x, w1)
        b = Relu(a)
        c = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (b)
        d = Conv(c, w2)
        e = Flatten(d)
        f = Gemm(e, w3, bias)
        g = Tanh(f)
        h = Sigmoid(g)
        y = Mul(g, h)
    }""",
    w1=normal(16, 3, 3, 3) / 4,
    w2=normal(16, 16, 1, 1) / 4,
    w3=normal(256, 6) / 16,
    bias=normal(6),
)
IMAGES = {"x": normal(2, 3, 8, 8)}
BRANCHING = parse(
    """main (map(string, float) x, bool c, float[2] offset) => (seq(map(string, float)) y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        chosen = If <then_branch = a () => (float[1, 2] p) { p = Add(row, offset) },
                     else_branch = b () => (float[1, 2] q) { q = Elu <alpha = 0.5> (row) }> (c)
        y = ai.onnx.ml.ZipMap <classlabels_strings = ["no", "yes"]> (chosen)
    }""",
    offset=np.float32([1, 2]),
)


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return convert(NETWORK, tmp_path_factory.mktemp("network"))


def test_fused_layers(network, provider, open_session):
    contents = network.read_bytes()
    assert all(name in contents for name in [b"FusedConv", b"FusedGemm", b"QuickGelu"])
    for source in network, contents:
        outputs = open_session(source, provider).run(None, IMAGES)
        assert_same(outputs, oracle(NETWORK).run(None, IMAGES))


def test_optimisations_left_for_later(tmp_path, open_session):
    path = convert(NETWORK, tmp_path, optimization_styles=[converter.OptimizationStyle.Runtime])
    assert_same(open_session(path, "cpu").run(None, IMAGES), oracle(NETWORK).run(None, IMAGES))


@pytest.mark.parametrize("platform", [None, "arm"])
def test_quantised_layers(platform, tmp_path, open_session):
    class Images(quantization.CalibrationDataReader):
        batches = iter([IMAGES])

        def get_next(self):
            return next(self.batches, None)

    onnx.save(NETWORK, tmp_path / "floats")
    types = {"activation_type": quantization.QuantType.QUInt8, "reduce_range": True}
    quantization.quantize_static(tmp_path / "floats", tmp_path / "bytes", Images(), **types)
    path = convert(onnx.load(tmp_path / "bytes"), tmp_path, target_platform=platform)
    assert b"NhwcMaxPool" in path.read_bytes()
    expected = onnxruntime.InferenceSession(path).run(None, IMAGES)
    assert_same(open_session(path, "cpu").run(None, IMAGES), expected)


def test_a_convolution_with_its_channels_last(open_session):
    """Only ONNX Runtime on Arm has it."""
    x, w, bias, residual = normal(1, 4, 4, 3), normal(5, 1, 1, 3), normal(5), normal(1, 4, 4, 5)
    how = {"domain": "com.microsoft", "activation": "Relu"}
    model, feed = case("NhwcFusedConv", x, w, bias, residual, **how)
    expected = np.maximum(x @ w[:, 0, 0].T + bias + residual, 0)
    assert_same(open_session(model, "cpu").run(None, feed), [expected])


def test_subgraphs_maps_and_descriptions(tmp_path, open_session):
    helper.set_model_props(BRANCHING, {"licence": "none"})
    path = convert(BRANCHING, tmp_path)
    ours, theirs = open_session(path, "cpu"), onnxruntime.InferenceSession(path)
    for side in "get_inputs", "get_outputs", "get_overridable_initializers":
        described = [
            [(v.name, v.type, v.shape) for v in getattr(s, side)()] for s in (ours, theirs)
        ]
        assert described[0] == described[1]
    assert ours.get_modelmeta().custom_metadata_map == {"licence": "none"}
    for choice in True, False:
        feed = {"x": {"a": -1.0}, "c": np.array(choice)}
        assert_same(ours.run(None, feed), theirs.run(None, feed))


def test_strings_sparse_weights_and_tensor_attributes(tmp_path, open_session):
    model = parse(
        """main (int64[n] i) => (string[n] word, float[n] number, double[n] code) {
            word = Gather(vocabulary, i)
            number = Gather(sparse, i)
            code = ai.onnx.ml.LabelEncoder <keys_int64s = [2], values_tensor = double[1] {0.1},
                                            default_tensor = double[1] {9}> (i)
        }""",
        vocabulary=words("a", "é", "c"),
    )
    model.opset_import[1].version = 4
    parts = (
        numpy_helper.from_array(np.float32([5]), "sparse"),
        numpy_helper.from_array(np.int64([2])),
    )
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [3]))
    outputs = open_session(convert(model, tmp_path), "cpu").run(None, {"i": np.int64([2, 1])})
    assert_same(outputs, [words("c", "é"), np.float32([5, 0]), np.array([0.1, 9])])


def test_an_onnx_file_may_have_the_same_letters(open_session):
    model = copy.deepcopy(NETWORK)
    model.producer_name = "ORTModule"
    assert model.SerializeToString()[4:8] == b"ORTM"
    assert_same(open_session(model, "cpu").run(None, IMAGES), oracle(NETWORK).run(None, IMAGES))


def test_a_layout_for_one_processor_is_refused(open_session):
    model, _ = case("ReorderInput", IMAGES["x"], domain="com.microsoft.nchwc")
    with pytest.raises(sanderling.Unsupported, match="without `--target_platform amd64`"):
        open_session(model, "cpu")


def test_damage_is_an_error_or_another_model(tmp_path, open_session):
    whole = np.fromfile(convert(BRANCHING, tmp_path), np.uint8)
    random = np.random.default_rng(0)
    causes = []
    for _ in range(1500):
        damaged = whole[: random.integers(8, len(whole)) if random.random() < 0.1 else None].copy()
        damaged[random.integers(len(damaged), size=4)] = random.integers(256, size=4)
        try:
            open_session(damaged.tobytes(), "cpu")
        except sanderling.Error as error:
            assert type(error) is not sanderling.Error
            causes.append(str(error))
    assert sum("damaged or cut short" in cause for cause in causes) > 300


def flat_file(version, make_graph):
    """`make_graph(table, vector, builder)` gives the main graph's offset."""
    builder = flatbuffers.Builder()

    def table(fields):
        builder.StartObject(max(fields, default=0) + 1)
        for place, offset in fields.items():
            builder.PrependUOffsetTRelativeSlot(place, offset, 0)
        return builder.EndObject()

    def vector(offsets):
        builder.StartVector(4, len(offsets), 4)
        for offset in offsets:
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    model = table({7: make_graph(table, vector, builder)})
    builder.Finish(table({0: builder.CreateString(version), 1: model}), b"ORTM")
    return bytes(builder.Output())


def shared_nodes(table, vector, builder):
    node = table({8: vector([builder.CreateString("x" * 1000)] * 2000)})
    return table({2: vector([node] * 2000)})


def nested_graphs(table, vector, builder):
    graph = table({})
    for _ in range(200):
        builder.StartObject(8)
        builder.PrependInt32Slot(2, onnx.AttributeProto.GRAPH, 0)
        builder.PrependUOffsetTRelativeSlot(7, graph, 0)
        graph = table({2: vector([table({10: vector([builder.EndObject()])})])})
    return graph


@pytest.mark.parametrize(
    ("version", "graph", "cause"),
    [("6", shared_nodes, "overlap"), ("6", nested_graphs, "nested"), ("7", nested_graphs, "'7'")],
)
def test_hostile_and_future_files(version, graph, cause, open_session):
    with pytest.raises(sanderling.Error, match=cause):
        open_session(flat_file(version, graph), "cpu")
