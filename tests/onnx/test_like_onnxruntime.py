"""Where ONNX is silent or vague, real files rely on what ONNX Runtime does."""

import random

import numpy as np
import pytest
from onnx.printer import to_text
from onnxruntime.capi import onnxruntime_pybind11_state as ort_errors
from small_models import answers, assert_same, check, floats, ints, normal, one_node

import sanderling

REFUSALS = ort_errors.Fail, ort_errors.InvalidArgument, ort_errors.RuntimeException
PADDINGS = ["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def a_slice(draw):
    dtype = draw.choice([np.int32, np.int64])
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    bounds = [*range(-7, 8), low, -high, high - 1, high, high, 2**31 - 1]
    steps = [1, 2, 3, -1, -1, -2, -3, low, high]
    starts, ends, steps = (np.array(draw.choices(x, k=2), dtype) for x in (bounds, bounds, steps))
    x = normal(draw.randint(0, 5), draw.randint(0, 5))
    axes = np.array([1, -2], dtype)
    return one_node("Slice", 13, x, starts, ends, axes, steps, fed=draw.choice([1, 3]))


def a_window(draw):
    op_type = draw.choice(["AveragePool", "MaxPool", "LpPool", "Conv"])
    opset = draw.choice([11, 17, 19, 22])
    size = [draw.randint(1, 4) for _ in range(draw.randint(1, 2))]
    how = {"kernel_shape": size, "auto_pad": draw.choice(PADDINGS)}
    # With SAME, ONNX Runtime may pad by less than nothing, and its pools overlook dilations.
    same = how["auto_pad"].startswith("SAME")
    how["strides"] = [draw.randint(1, length if same else 4) for length in size]
    if how["auto_pad"] == "NOTSET":
        how["pads"] = [draw.randrange(length) for length in size * 2]
    if op_type != "Conv" and opset >= 19:
        how["ceil_mode"] = draw.randint(0, 1)
        padded = same or any(how.get("pads", []))  # a dilated window could miss the input
        how["dilations"] = [1 if padded else draw.randint(1, 2) for _ in size]
    if op_type == "AveragePool":
        how["count_include_pad"] = draw.randint(0, 1)
    x = normal(1, 2, *(draw.randint(1, 6) for _ in size))
    return one_node(op_type, opset, x, *[normal(2, 2, *size)] * (op_type == "Conv"), **how)


def a_transposed_convolution(draw):
    axes = range(draw.randint(1, 2))
    lengths, size, strides = (np.array([draw.randint(1, n) for _ in axes]) for n in (4, 4, 3))
    how = {"strides": strides.tolist(), "auto_pad": draw.choice(PADDINGS)}
    how["dilations"] = [draw.choice([1, 1, 2]) for _ in axes]
    how["output_padding"] = [draw.randrange(stride) for stride in strides]
    if how["auto_pad"] == "NOTSET":
        how["pads"] = [draw.randint(0, 2) for _ in [*axes, *axes]]
    if draw.random() < 0.5:
        longest = lengths * strides + size - 1
        how["output_shape"] = [max(1, int(length) - draw.randint(0, 5)) for length in longest]
    return one_node("ConvTranspose", 11, normal(1, 2, *lengths), normal(2, 1, *size), **how)


def a_resize(draw):
    mode = draw.choice(["nearest", "linear", "cubic"])
    lengths, factors = range(1, 15), [0.3, 0.5, 0.6, 0.75, 1, 1.1, 1.5, 5 / 3, 2, 3]
    transforms = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    if mode == "nearest":  # ratios that a float holds, or ONNX Runtime may pick a neighbour
        lengths, factors = [1, 2, 4, 8, 16], [0.5, 0.75, 1, 1.125, 1.5, 2, 3]
    x, scales = normal(1, 1, *draw.choices(lengths, k=2)), floats(1, 1, *draw.choices(factors, k=2))
    if mode != "cubic" and draw.random() < 0.3:
        return one_node(*draw.choice([("Upsample", 9), ("Resize", 10)]), x, scales, mode=mode)
    how = {"mode": mode, "coordinate_transformation_mode": draw.choice(transforms)}
    if mode == "nearest":
        roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
        how["nearest_mode"] = draw.choice(roundings)
    else:
        how["antialias"] = draw.randint(0, 1)
        how["exclude_outside"] = draw.randint(0, mode == "cubic")
    if draw.random() < 0.5:
        return one_node("Resize", 19, x, None, scales, **how)
    sizes = ints(1, 1, draw.randint(1, 24), draw.randint(1, 24))
    return one_node("Resize", 19, x, None, None, sizes, **how)


@pytest.mark.parametrize("make", [a_slice, a_window, a_transposed_convolution, a_resize])
def test_many_settings(make, open_session, pytestconfig):
    count, compared = pytestconfig.getoption("--graphs") or 300, 0
    for seed in range(count):
        model, feed = make(random.Random(seed))
        try:
            expected = answers(model, feed)
        except REFUSALS:
            continue
        try:
            assert_same(open_session(model, "cpu").run(None, feed), expected)
        except (AssertionError, sanderling.Error) as error:
            pytest.fail(f"seed {seed}: {to_text(model.graph)}{error}")
        compared += 1
    assert compared > count / 2


IMAGE = normal(2, 3, 6, 7) + floats(-2, 0, 3)[:, None, None]
NARROW = normal(1, 4, 3, 1)
OVERHANGING = {"kernel_shape": [3, 2], "strides": [3, 2]}


def microsoft(*arguments, **attributes):
    model, feed = one_node(*arguments, **attributes)
    model.graph.node[0].domain = "com.microsoft"
    model.opset_import.add(domain="com.microsoft", version=1)
    return model, feed


CASES = {
    "Affine": one_node("Affine", 7, IMAGE, alpha=1.5, beta=-0.75),
    "Crop by borders": one_node("Crop", 7, IMAGE, border=[1, 2, 3, 1]),
    "Crop to a size": one_node("Crop", 7, IMAGE, border=[1, 2, 0, 0], scale=[3, 5]),
    "DynamicSlice": one_node("DynamicSlice", 9, IMAGE, ints(1, -4), ints(9, -1), ints(1, 3), fed=3),
    "ImageScaler": one_node("ImageScaler", 7, IMAGE, scale=0.25, bias=[0.5, -1.0, 2.0]),
    "MemcpyFromHost": one_node("MemcpyFromHost", 13, IMAGE),
    "ParametricSoftplus": one_node("ParametricSoftplus", 7, IMAGE, alpha=2.0, beta=-0.5),
    "Scale": one_node("Scale", 7, IMAGE, scale=3.0),
    "ScaledTanh": one_node("ScaledTanh", 7, IMAGE, alpha=2.0, beta=0.5),
    "ThresholdedRelu": one_node("ThresholdedRelu", 7, IMAGE, alpha=0.5),
    "GatherND": microsoft("GatherND", 11, IMAGE, ints([1, 2], [0, 1])),
    "GridSample": microsoft("GridSample", 11, IMAGE, normal(2, 3, 3, 2), mode="bilinear"),
    "Trilu": microsoft("Trilu", 11, IMAGE, np.int64(1), upper=0),
    **{
        f"old norm {across} {divides}": one_node(
            "MeanVarianceNormalization",
            8,
            IMAGE,
            across_channels=across,
            normalize_variance=divides,
        )
        for across in (0, 1)
        for divides in (0, 1)
    },
    "norm of three axes": one_node("MeanVarianceNormalization", 13, IMAGE[0]),
    "overhanging mean": one_node("AveragePool", 19, NARROW, count_include_pad=1, **OVERHANGING),
    "old overhanging mean": one_node("AveragePool", 11, NARROW, count_include_pad=1, **OVERHANGING),
    "overhanging maximum": one_node("MaxPool", 12, NARROW, outputs=2, **OVERHANGING),
    "overhanging norm": one_node("LpPool", 18, NARROW, **OVERHANGING),
    "overhanging bytes": microsoft(
        "QLinearAveragePool",
        13,
        np.uint8([3, 30, 90]).reshape(1, 1, 3, 1),
        *[np.float32(1), np.uint8(0)] * 2,
        **OVERHANGING,
    ),
}


@pytest.mark.parametrize(("model", "feed"), CASES.values(), ids=CASES)
def test_one_node(model, feed, open_session, provider):
    check(open_session(model, provider), model, feed)


@pytest.mark.parametrize("border", [[4, 0, 4, 0], [-1, 0, 0, 0], [0, 2**63 - 1, 0, 2**63 - 1]])
def test_a_crop_stays_inside(border, open_session):
    model, feed = one_node("Crop", 7, IMAGE, border=border)
    with pytest.raises(sanderling.InvalidArgument, match="does not fit"):
        open_session(model, "cpu").run(None, feed)


@pytest.mark.parametrize("fed", [1, 2])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int32])
def test_a_large_whole_exponent_keeps_its_parity(dtype, fed, open_session, provider):
    exponents = ints(2**24 + 1, 2**24 + 2, -(2**53) - 1, 2**63 - 1, 2**32, 3, 0)
    bases = np.array([-1, -1, -1, -1, 0, -2, 0], dtype)
    model, feed = one_node("Pow", 15, bases, exponents, fed=fed)
    (y,) = open_session(model, provider).run(None, feed)
    assert (y.dtype, y.tolist()) == (dtype, [-1, 1, -1, -1, 0, -8, 1])
