"""A new batch, length or image size costs no compile."""

import numpy as np
import pytest
from small_models import check, floats, ints, normal, one_node, parse

SHAPES = [(2, 4, 9, 12), (3, 4, 16, 7), (5, 4, 11, 11), (2, 4, 6, 20)]

NODES = [
    ("AveragePool", [], {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
    ("Conv", [normal(3, 4, 3, 3)], {"auto_pad": "SAME_UPPER", "strides": [2, 2]}),
    ("ConvTranspose", [normal(4, 2, 3, 3)], {"strides": [2, 2], "pads": [1, 1, 0, 0]}),
    ("CumSum", [np.int64(2)], {"exclusive": 1}),
    ("Einsum", [], {"equation": "nchw->wn"}),
    ("Flatten", [], {"axis": 2}),
    ("GroupNormalization", [normal(4), normal(4)], {"num_groups": 2}),
    ("MaxPool", [], {"kernel_shape": [2, 2], "strides": [2, 2], "outputs": 2}),
    ("Pad", [ints(0, 0, 2, -1, 0, 0, 1, 3)], {"mode": "reflect"}),
    ("Reshape", [ints(0, 2, -1, 0)], {}),
    ("Resize", [None, floats(1, 1, 2, 0.6)], {"mode": "linear"}),
    ("Resize", [None, floats(1, 1, 1.5, 3)], {}),
    ("Resize", [None, None, ints(5, 5)], {"mode": "linear", "axes": [2, 3], "antialias": 1}),
    ("Slice", [ints(1, -8), ints(10, 2**63 - 1), ints(2, 3), ints(2, 1)], {}),
    ("Tile", [ints(2, 1, 1, 3)], {}),
    ("Trilu", [np.int64(1)], {}),
]


def assert_compiles_once(session, model, feeds):
    for feed in feeds:
        check(session, model, feed)
    assert session.get_statistics().compiles == 1


@pytest.mark.parametrize(("op_type", "constants", "attributes"), NODES, ids=[n[0] for n in NODES])
def test_one_node(op_type, constants, attributes, provider, open_session):
    model, _ = one_node(op_type, 21, normal(*SHAPES[0]), *constants, **attributes)
    feeds = [{"x0": normal(*shape)} for shape in SHAPES]
    assert_compiles_once(open_session(model, provider), model, feeds)


def test_shape_arithmetic_as_exporters_write_it(provider, open_session):
    model = parse("""
        g (float[n, c, h, w] x) => (masked, resized)
                <int64 zero = {0}, int64 one = {1}, int64 two = {2}, float half = {0.5},
                 int64[1] axes = {1}, int64[1] minus = {-1}> {
            shape = Shape(x)
            height = Gather(shape, two)
            rows = Range(zero, height, one)
            column = Unsqueeze(rows, axes)
            kept = LessOrEqual(rows, column)
            transposed = Transpose <perm = [0, 1, 3, 2]> (x)
            scores = MatMul(x, transposed)
            target = Shape(scores)
            mask = Expand(kept, target)
            fill = ConstantOfShape(target)
            masked = Where(mask, scores, fill)

            lead = Shape <end = 2> (x)
            plane = Shape <start = 2> (x)
            real = Cast <to = 1> (plane)
            halved = Mul(real, half)
            floored = Floor(halved)
            whole = Cast <to = 7> (floored)
            sizes = Concat <axis = 0> (lead, whole)
            resized = Resize <mode = "linear"> (x, "", "", sizes)
        }""")
    feeds = [{"x": normal(*shape)} for shape in SHAPES]
    assert_compiles_once(open_session(model, provider), model, feeds)


def test_settings_that_are_inputs(provider, open_session):
    model = parse("""
        g (float[n] x, int64[1] start, int64[1] end, int64[2] pads, int64[1] k) => (y, places) {
            part = Slice(x, start, end)
            padded = Pad(part, pads)
            y, places = TopK(padded, k)
        }""")
    feeds = [
        {
            "x": normal(n),
            "start": ints(n // 4),
            "end": ints(15),
            "pads": ints(1, n),
            "k": ints(n // 5),
        }
        for n in (10, 17, 30)
    ]
    assert_compiles_once(open_session(model, provider), model, feeds)


def test_a_length_that_the_data_decides(provider, open_session):
    model = parse("""
        g (int32[n] durations) => (y) <int32 zero = {0}, int32 one = {1}> {
            total = ReduceSum <keepdims = 0> (durations)
            frames = Range(zero, total, one)
            y = Mul(frames, total)
        }""")
    session = open_session(model, provider)
    for length in (100, 130, 200):
        check(session, model, {"durations": np.arange(length, dtype=np.int32) % 3})
    assert session.get_statistics().compiles == 2
