"""Old opsets, attributes and edges that ONNX's own cases leave out."""

import itertools
import re

import numpy as np
import pytest
from small_models import answers, assert_same, check, floats, ints, normal, one_node

import sanderling

IMAGE = normal(2, 4, 7, 6)
REGIONS = np.float32([[0, 0, 4, 5], [1.5, 2.2, 2, 2.5], [-3, -2, 9, 11], [2, 1, 5.5, 6]])
CHANNELS = [normal(4), normal(1, 4)[0], normal(2, 4)[0], np.abs(normal(3, 4)[0])]


def case(*arguments, **attributes):
    words = [f"{key}={value}" for key, value in attributes.items() if isinstance(value, str | int)]
    name = "-".join([arguments[0], str(arguments[1]), *words])
    return pytest.param(*one_node(*arguments, **attributes), id=name)


def recurrent(op_type, gates, directions=1, **attributes):
    weights = [normal(directions, gates * 3, 4), normal(directions, gates * 3, 3)]
    optional = [normal(directions, gates * 6), np.int32([5, 2]), normal(directions, 2, 3)]
    if op_type == "LSTM":
        optional += [-normal(directions, 2, 3), normal(directions, 9)]
    outputs = 3 if op_type == "LSTM" else 2
    inputs = [normal(5, 2, 4), *weights, *optional]
    return case(op_type, 14, *inputs, outputs=outputs, hidden_size=3, **attributes)


def resize_cases():
    transforms = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners"]
    for mode, transform in itertools.product(
        ["nearest", "linear", "cubic"], [*transforms, "asymmetric"]
    ):
        how = {"mode": mode, "coordinate_transformation_mode": transform}
        # 0.6 would put a result just between two rows, where ONNX Runtime 1.26 rounds astray.
        shrink = 0.7 if (mode, transform) == ("nearest", "half_pixel_symmetric") else 0.6
        yield case("Resize", 19, IMAGE, None, floats(1, 1, shrink, 2.3), **how)
        yield case("Resize", 19, IMAGE, None, None, ints(2, 4, 12, 5), **how)


def grid_sample_cases():
    for mode, padding, align in itertools.product(
        ["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]
    ):
        how = {"mode": mode, "padding_mode": padding, "align_corners": align}
        yield case("GridSample", 20, IMAGE, normal(2, 3, 5, 2) * 2, fed=2, **how)


OLD_OPSETS = [
    case("BatchNormalization", 7, IMAGE, *[np.abs(normal(4, 7, 6))] * 4, spatial=0),
    case("Clip", 6, IMAGE, min=-0.5),
    case("Dropout", 7, IMAGE),
    case("Hardmax", 11, IMAGE, axis=2),
    case("LogSoftmax", 11, IMAGE),
    case("Pad", 7, IMAGE, pads=[0, 0, 1, -2, 0, 0, 2, 1], value=1.5),
    case("ReduceMean", 11, IMAGE, axes=[-1, 1], keepdims=0),
    case("ReduceSum", 11, IMAGE),
    case("Resize", 10, IMAGE, floats(1, 1, 0.6, 1.5)),
    case("Resize", 10, IMAGE, floats(1, 1, 2, 0.7), mode="linear"),
    case("Resize", 11, IMAGE, floats(), floats(), ints(2, 4, 3, 9), mode="linear"),
    case("RoiAlign", 10, IMAGE, REGIONS, ints(0, 1, 1, 0), fed=3, output_height=2, output_width=3),
    case("Scatter", 9, normal(3, 4), ints([0, 2], [1, 0]), normal(2, 2), fed=3),
    case("Slice", 9, IMAGE, starts=[1, -4], ends=[99, -1], axes=[1, 3]),
    case("Softmax", 11, IMAGE, axis=2),
    case("Split", 11, IMAGE, outputs=2, axis=2, split=[3, 4]),
    case("Squeeze", 11, normal(1, 3, 1), axes=[-1]),
    case("TopK", 9, IMAGE, outputs=2, k=3, axis=2),
    case("Unsqueeze", 11, normal(2, 3), axes=[3, 0]),
    case("Upsample", 7, IMAGE, scales=[1.0, 1.0, 2.0, 1.5]),
    case("Upsample", 9, IMAGE, floats(1, 1, 2, 3), mode="linear"),
]

EDGES = [
    case(
        "AveragePool",
        19,
        IMAGE,
        kernel_shape=[3, 2],
        strides=[2, 3],
        pads=[1, 1, 1, 1],
        ceil_mode=1,
        count_include_pad=1,
    ),
    case("BatchNormalization", 15, IMAGE, *CHANNELS),
    case(
        "Col2Im",
        18,
        normal(2, 12, 9),
        ints(5, 6),
        ints(2, 3),
        pads=[1, 0, 1, 2],
        strides=[2, 2],
        dilations=[1, 1],
    ),
    case(
        "Conv",
        11,
        IMAGE,
        normal(6, 2, 2, 3),
        normal(6),
        group=2,
        auto_pad="SAME_LOWER",
        strides=[2, 1],
    ),
    case(
        "ConvTranspose",
        11,
        IMAGE,
        normal(4, 3, 3, 2),
        normal(6),
        group=2,
        strides=[2, 3],
        dilations=[2, 1],
        pads=[1, 0, 2, 1],
    ),
    case("ConvTranspose", 11, IMAGE, normal(4, 3, 3, 3), auto_pad="SAME_LOWER", strides=[2, 2]),
    case("ConvTranspose", 11, IMAGE, normal(4, 3, 3, 3), output_shape=[14, 12], strides=[2, 2]),
    case("Concat", 13, normal(0, 0), normal(2, 3), normal(1, 3), fed=3, axis=0),
    case(
        "MaxUnpool",
        11,
        normal(1, 1, 2, 2),
        ints([[[6, 3], [10, 18]]]),
        ints(1, 1, 5, 5),
        kernel_shape=[2, 2],
        strides=[2, 2],
    ),
    case("CumSum", 14, IMAGE, np.int64(-2), exclusive=1, reverse=1),
    case(
        "DeformConv",
        19,
        IMAGE,
        normal(6, 2, 2, 2),
        normal(2, 16, 3, 5),
        normal(6),
        normal(2, 8, 3, 5),
        fed=3,
        group=2,
        offset_group=2,
        strides=[2, 1],
    ),
    case(
        "Einsum", 12, normal(2, 3, 4), normal(4, 5), normal(5, 2), fed=3, equation="bij,jk,kb->ib"
    ),
    case(
        "Einsum", 12, normal(2, 1, 3, 4), normal(1, 5, 4, 2), fed=2, equation="...ij,...jk->...ki"
    ),
    case("Einsum", 12, normal(3, 2, 3), normal(4), fed=2, equation="iji,k"),
    case(
        "GatherElements", 13, IMAGE, ints([[[-1, 0], [2, 3]]], [[[1, 1], [-4, 0]]]), fed=2, axis=1
    ),
    case("GatherND", 13, IMAGE, ints([[1, -1]], [[3, 0]]), fed=2, batch_dims=1),
    case("GlobalLpPool", 2, IMAGE, p=3),
    case("LRN", 13, IMAGE, size=3, alpha=0.5),
    case("MaxPool", 12, IMAGE, outputs=2, kernel_shape=[2, 3], pads=[1, 1, 0, 2], dilations=[2, 1]),
    case("MaxPool", 12, normal(2, 2, 3, 4, 5), outputs=2, kernel_shape=[2, 2, 2], storage_order=1),
    case("MaxRoiPool", 7, IMAGE, np.c_[floats(0, 1, 1, 0), REGIONS], fed=2, pooled_shape=[2, 3]),
    case("Mod", 13, np.int32([-7, 7, -7, 7, 0]), np.int32([2, -2, -2, 7, -3]), fed=2),
    case("OneHot", 11, ints(0, -1, 5, -4, 2**32), np.int64(3), floats(2, 5), axis=0),
    case("Pad", 19, IMAGE, ints(2, 3), None, ints(-1), mode="wrap"),
    case("Range", 11, np.float32(3), np.float32(-1.1), np.float32(-0.5)),
    case("Resize", 19, normal(1, 2, 3, 4, 5), None, floats(1, 1, 2, 0.5, 1.4), mode="linear"),
    case("ReverseSequence", 10, IMAGE, ints(3, 1), fed=2, batch_axis=0, time_axis=1),
    case(
        "RoiAlign",
        16,
        IMAGE,
        REGIONS,
        ints(1, 0, 1, 1),
        fed=3,
        output_height=2,
        mode="max",
        sampling_ratio=2,
    ),
    case("RoiAlign", 16, IMAGE, REGIONS[:0], ints(), fed=3, output_height=2),
    case("ScatterND", 18, IMAGE, ints([0, -1], [0, 3]), normal(2, 7, 6), fed=3, reduction="max"),
    case("Slice", 13, IMAGE, ints(-1, 100), ints(-(2**63), 2), ints(2, 3), ints(-2, -1)),
    case("Slice", 13, IMAGE, ints(5), ints(2), ints(2)),
    case("Tile", 13, normal(2, 1, 3), ints(2, 3, 0)),
    recurrent("GRU", 3, 2, direction="bidirectional", linear_before_reset=1),
    recurrent("GRU", 3, direction="reverse", clip=0.7),
    recurrent("LSTM", 4, 2, direction="bidirectional", clip=0.7),
    recurrent("LSTM", 4, input_forget=1),
    recurrent(
        "LSTM",
        4,
        activations=["HardSigmoid", "Softsign", "LeakyRelu"],
        activation_alpha=[0.3, 0.1],
        activation_beta=[0.4],
    ),
    recurrent("RNN", 1, 2, direction="bidirectional", activations=["Relu", "Sigmoid"]),
    *resize_cases(),
    *grid_sample_cases(),
]

ON_THE_CPU = [
    case("Cast", 13, np.array(["-7", "9007199254740993"], object), to=7),
    case("Cast", 13, floats(0.1, -3, 1e20, np.nan, -np.inf), to=8),
    case("Compress", 11, IMAGE, np.array([False, True, True]), fed=2, axis=-1),
    case("NonMaxSuppression", 11, normal(2, 30, 4), normal(2, 3, 30), ints(5), floats(0.1), fed=2),
    case("NonZero", 13, np.maximum(IMAGE, 0)),
    case(
        "StringSplit",
        20,
        np.array(["a,,b", ",", "c,d,e,f"], object),
        outputs=2,
        delimiter=",",
        maxsplit=2,
    ),
    case("Unique", 11, np.int64(normal(3, 40) > 0), outputs=4, axis=1, sorted=0),
    case("Unique", 11, np.array(["b", "a", "b", ""], object), outputs=4),
]


@pytest.mark.parametrize(("model", "feed"), OLD_OPSETS + EDGES)
def test_agrees_with_onnx_runtime(model, feed, provider, open_session):
    check(open_session(model, provider), model, feed)


@pytest.mark.parametrize(("model", "feed"), ON_THE_CPU)
def test_agrees_with_help_from_the_cpu(model, feed, provider, open_session):
    check(open_session(model, provider, fallback=True), model, feed)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "expected"),
    [
        ("Add", [IMAGE, normal(4, 7)], {"axis": 1}, IMAGE + normal(4, 7)[..., None]),
        ("Greater", [IMAGE, normal(2)], {"axis": 0}, normal(2)[:, None, None, None] < IMAGE),
        ("Mul", [IMAGE, normal(7, 6)], {}, IMAGE * normal(7, 6)),
    ],
)
def test_opset_6_broadcasts_from_an_axis(op_type, inputs, attributes, expected, open_session):
    model, feed = one_node(op_type, 6, *inputs, broadcast=1, **attributes)
    assert_same(open_session(model, "cpu").run(None, feed), [expected])


@pytest.mark.parametrize("length", [1, 7, 400, 1024, 1000, 1009, 2 * 521])
def test_fourier_transforms_of_any_length(length, provider, open_session):
    def transform(x, **attributes):
        model, feed = one_node("DFT", 20, x, np.int64(length), **attributes)
        (y,) = open_session(model, provider).run(None, feed)
        return y[..., 0] + 1j * y[..., 1] if y.shape[-1] == 2 else y[..., 0]

    parts = normal(2, length + 3, 2)
    real, both = parts[..., 0], parts[..., 0] + 1j * parts[..., 1]
    for output, wanted in [
        (transform(parts), np.fft.fft(both, length)),
        (transform(parts, inverse=1), np.fft.ifft(both, length)),
        (transform(parts[..., :1], onesided=1), np.fft.rfft(real, length)),
        (transform(parts, onesided=1, inverse=1), np.fft.irfft(both, length)),
    ]:
        assert np.linalg.norm(output - wanted) < 1e-5 * np.linalg.norm(wanted)


@pytest.mark.parametrize(
    "pattern",
    [
        r"a*",
        r"(a|b)+c?",
        r"[^a-b]\w{1,2}",
        r"(?i)A(?:b|)\b.*",
        r"(a*)*b{2,}",
        r"[\d\-a]+\x62",
        r"é.",
        r"^\S\B.$",
    ],
)
def test_regular_expressions(pattern, open_session):
    words = ["".join(w) for n in range(4) for w in itertools.product("abc1-é ", repeat=n)]
    model, feed = one_node("RegexFullMatch", 20, np.array(words, object), pattern=pattern)
    expected = [re.fullmatch(pattern, word, re.ASCII) is not None for word in words]
    assert open_session(model, "cpu").run(None, feed)[0].tolist() == expected


def test_case_changes_beyond_ascii(open_session):
    words = np.array(["Été", "ДА", "Über"], object)
    model, feed = one_node(
        "StringNormalizer", 10, words, case_change_action="UPPER", stopwords=["да"]
    )
    assert open_session(model, "cpu").run(None, feed)[0].tolist() == ["ÉTÉ", "ÜBER"]


@pytest.mark.parametrize(
    ("op_type", "inputs", "attributes", "mean", "deviation"),
    [
        ("RandomNormal", [], {"shape": [20000], "mean": 3.0, "scale": 2.0}, 3, 2),
        (
            "RandomUniformLike",
            [np.zeros(20000, np.float32)],
            {"low": 1.0, "high": 4.0},
            2.5,
            0.75**0.5,
        ),
        ("Bernoulli", [np.full(20000, 0.2, np.float32)], {}, 0.2, 0.4),
        ("Multinomial", [np.log(floats([1, 2, 1]))], {"sample_size": 20000}, 1, 0.5**0.5),
        ("Dropout", [np.ones(20000, np.float32), np.float32(0.2), np.True_], {}, 1, 0.5),
    ],
)
def test_random_numbers(op_type, inputs, attributes, mean, deviation, provider, open_session):
    seed = 7 if op_type == "Dropout" else 7.0
    model, feed = one_node(op_type, 22, *inputs, seed=seed, **attributes)
    session = open_session(model, provider)
    (first,), (second,) = session.run(None, feed), session.run(None, feed)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), rel=0.04)
    assert not np.array_equal(first, second)
    assert np.array_equal(first, open_session(model, provider).run(None, feed)[0])


@pytest.mark.parametrize(
    ("model", "feed"),
    [
        case("GatherElements", 13, normal(2, 3), ints([0, 3], [0, 0]), fed=2, axis=1),
        case("GatherND", 13, normal(2, 3), ints([0, 3]), fed=2),
        case("ScatterElements", 13, normal(2, 3), ints([0], [-4]), normal(2, 1), fed=2, axis=1),
        case("ScatterND", 13, normal(2, 3), ints([0, 2**32]), normal(1), fed=2),
    ],
)
def test_an_index_cannot_reach_into_the_next_row(model, feed, provider, open_session):
    session = open_session(model, provider)
    with pytest.raises(sanderling.InvalidArgument, match="node 'y0'"):
        session.run(None, feed)
    check(session, model, feed | {"x1": np.zeros_like(feed["x1"])})


@pytest.mark.parametrize(
    ("node", "message"),
    [
        (
            one_node("Reshape", 21, IMAGE, ints(5, -1)),
            r"336 elements do not fit the shape \[5, -1\]",
        ),
        (one_node("Conv", 21, IMAGE, normal(2, 3, 1, 1)), "take 3 channels, but the input has 4"),
        (one_node("Conv", 21, IMAGE, normal(2, 4, 1, 1), strides=[0, 1]), "a stride of 0"),
        (one_node("Softmax", 21, IMAGE, axis=1.5), "'axis' should be an integer, but is a float"),
        (one_node("Pad", 21, IMAGE, ints(1, 1), mode="mirror"), "should be one of constant, edge"),
        (one_node("ArgMax", 21, IMAGE, keepdims=2), "'keepdims' should be 0 or 1"),
        (one_node("MatMul", 21, IMAGE), "takes at least 2 inputs, but has 1"),
        (one_node("Add", 21, IMAGE, ints(1)), r"float32\[2, 4, 7, 6\], int64\[1\]"),
        (one_node("RegexFullMatch", 21, np.array(["a"], object), pattern="(a"), r"'\(' has no"),
    ],
)
def test_errors_name_the_node_and_the_cause(node, message, open_session):
    model, feed = node
    with pytest.raises(sanderling.Error, match=rf"node 'y0' \({model.graph.name}\): .*{message}"):
        open_session(model, "cpu").run(None, feed)


@pytest.mark.parametrize("length", [12, 16, 20, 400])
def test_the_phase_of_a_negative_bin_zero_is_onnxruntimes(open_session, provider, length):
    model, feed = one_node("DFT", 17, normal(5, length, 1) / 4 - 1, onesided=1)
    (ours,), (theirs,) = open_session(model, provider).run(None, feed), answers(model, feed)
    np.testing.assert_array_equal(ours[:, 0, 1] > 0, theirs[:, 0, 1] > 0)
    assert np.abs(ours[:, 0, 1]).max() < 1e-12


def answer(*arguments, **attributes):
    model, feeds = one_node(*arguments, **attributes)
    return sanderling.InferenceSession(model.SerializeToString(), None, ["cpu"]).run(None, feeds)[0]


def test_an_old_clip_is_bounded_by_default():
    assert answer("Clip", 6, floats(np.inf, -1), min=0.0).tolist() == [np.finfo("f").max, 0]


def test_tf_idf_weights_with_an_unused_column():
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0}
    pool = {"pool_int64s": [1, 2], "ngram_counts": [0], "ngram_indexes": [0, 2]}
    how = {"mode": "TFIDF", "weights": [10.0, 100.0], **lengths, **pool}
    assert answer("TfIdfVectorizer", 9, ints(1, 1, 2), **how).tolist() == [20, 0, 100]


def test_attention_refuses_a_scale_of_zero():
    with pytest.raises(sanderling.Error, match="scale should not be zero"):
        answer("Attention", 23, *[normal(1, 1, 2, 4)] * 3, scale=0.0)
