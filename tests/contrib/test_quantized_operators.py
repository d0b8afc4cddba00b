import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from single_node import Fixed, Node, i8, integers, microsoft, normal, scales, table, u8

import sanderling

f32, f16 = np.float32, np.float16


def parameters(scale, zero, dtype=np.uint8):
    return Fixed(f32(scale)), Fixed(dtype(zero))


def activation(*shape, dtype=np.uint8):
    return integers(dtype, *shape), *parameters(0.021, 120 if dtype == np.uint8 else -7, dtype)


def nibbles(*shape, signed=True):
    values = integers(np.int8, *shape, low=-8 * signed, high=15 - 8 * signed)
    return values.astype(ml_dtypes.int4 if signed else ml_dtypes.uint4)


OUT = parameters(0.043, 100)
HALVES = np.arange(-6, 6, 0.5, f32)

CONVERSIONS = {
    "ties go to even": Node("QuantizeLinear", HALVES, *parameters(1, 3, np.int8)),
    "saturates": Node("QuantizeLinear", f32([-1e9, -3, 0, 3, 1e9]), *parameters(0.01, 128)),
    "no zero point": Node("QuantizeLinear", normal(3, 5), f32(0.013)),
    "scalar": Node("QuantizeLinear", normal(), f32(0.013), np.int8(2)),
    "empty": Node("QuantizeLinear", normal(0, 3), scales(3), u8(3)),
    "per axis": Node("QuantizeLinear", normal(3, 4, 5), scales(3), i8(3), axis=-3),
    "int16": Node("QuantizeLinear", normal(40), f32(1e-4), output_dtype=TensorProto.INT16),
    "blocks": Node("QuantizeLinear", normal(3, 8), scales(3, 2), u8(3, 2), block_size=4),
    "ragged blocks": Node(
        "QuantizeLinear", normal(7, 3), scales(2, 3), u8(2, 3), block_size=4, axis=0
    ),
    "in float16 precision": Node(
        "QuantizeLinear", f32([2049, 4099]), f32(1), np.int16(0), precision=TensorProto.FLOAT16
    ).equals(lambda *_: np.int16([2048, 4100])),
    "quantize, microsoft": microsoft("QuantizeLinear", normal(9), *parameters(1e-4, 9, np.uint16)),
    "dequantize": Node("DequantizeLinear", *activation(3, 5)),
    "dequantize per axis": Node("DequantizeLinear", i8(3, 4, 2), scales(4), i8(4)),
    "dequantize int32": Node("DequantizeLinear", integers(np.int32, 6), scales(6), axis=0),
    "dequantize to float16": Node("DequantizeLinear", u8(7), f16(0.02), np.uint8(9)),
    "dequantize a constant": Node("DequantizeLinear", Fixed(u8(7)), *parameters(0.5, 3)),
    "dequantize int4 blocks": Node(
        "DequantizeLinear", Fixed(nibbles(4, 10)), scales(4, 3), Fixed(nibbles(4, 3)), block_size=4
    ),
    "dequantize, microsoft": microsoft("DequantizeLinear", *activation(9, dtype=np.int16)),
    "dynamic": Node("DynamicQuantizeLinear", normal(5, 33), outputs=3),
    "dynamic, positive": Node("DynamicQuantizeLinear", scales(33), outputs=3),
    "dynamic, zeros": Node("DynamicQuantizeLinear", np.zeros(4, f32), outputs=3),
}


def exact_product(a, b, a_zero, b_zero):
    return (a.astype(np.int32) - a_zero.reshape(-1, 1)) @ (b.astype(np.int32) - b_zero)


def linear_conv(x, w, *, per_filter=False, make=Node, **attributes):
    filters = w.shape[:1] if per_filter else ()
    weights = Fixed(w), Fixed(scales(*filters) / 4), Fixed(np.zeros(filters, w.dtype))
    bias = Fixed(integers(np.int32, len(w), low=-999, high=999))
    y = parameters(0.05, 3, x[0].dtype.type)
    return make("QLinearConv", *x, *weights, *y, bias, **attributes)


PRODUCTS = {
    "matmul": Node("MatMulInteger", u8(5, 37), Fixed(i8(37, 9)), u8(), Fixed(i8())),
    "matmul, no zero points": Node("MatMulInteger", u8(2, 5, 8), u8(8, 3)),
    "matmul, by column": Node("MatMulInteger", u8(5, 16), Fixed(u8(16, 9)), u8(), Fixed(u8(9))),
    "matmul, by row": Node("MatMulInteger", i8(5, 7), i8(7, 9), i8(5), i8(9)).equals(exact_product),
    "matmul, broadcast": Node("MatMulInteger", u8(2, 1, 5, 8), i8(3, 8, 4), u8(), i8()),
    "matmul, vector first": Node("MatMulInteger", u8(8), i8(3, 8, 4), u8(), i8()),
    "matmul, vector second": Node("MatMulInteger", u8(3, 8), u8(8), u8(), u8()),
    "linear matmul": Node(
        "QLinearMatMul", *activation(2, 5, 24), Fixed(i8(24, 7)), scales(7), i8(7), *OUT
    ),
    "conv": Node("ConvInteger", u8(2, 3, 7, 6), Fixed(u8(4, 3, 3, 3)), u8(), u8(), pads=[1] * 4),
    "conv, 1-D": Node("ConvInteger", u8(1, 4, 9), u8(6, 2, 2), group=2, dilations=[2]),
    "linear conv": linear_conv(activation(2, 5, 8, 7), i8(6, 5, 3, 3), pads=[1, 0, 1, 2]),
    "linear conv, per filter": linear_conv(
        activation(1, 8, 6, 6, dtype=np.int8), i8(12, 8, 1, 1), per_filter=True, strides=[2, 2]
    ),
    "linear conv, depthwise": linear_conv(
        activation(1, 8, 6, 6), i8(8, 1, 3, 3), per_filter=True, group=8, auto_pad="SAME_UPPER"
    ),
    "linear conv, channels last": linear_conv(
        activation(1, 6, 6, 4), i8(8, 4, 3, 3), make=microsoft, channels_last=1
    ),
    "gemm": microsoft(
        "QGemm",
        *activation(5, 16),
        *(Fixed(i8(7, 16)), scales(7), i8(7)),
        integers(np.int32, 7, low=-999, high=999),
        *OUT,
        transB=1,
    ),
    "gemm to float": microsoft(
        "QGemm", *activation(16, 5), *activation(16, 7), transA=1, alpha=0.5
    ),
    "to float": microsoft(
        "MatMulIntegerToFloat",
        u8(2, 5, 16),
        i8(16, 7),
        scales(1),
        scales(7),
        u8(),
        i8(7),
        normal(7),
    ),
    "dynamic matmul": microsoft(
        "DynamicQuantizeMatMul", normal(2, 5, 16), Fixed(i8(16, 7)), scales(7), None, normal(7)
    ),
}

# ONNX Runtime rearranges this arithmetic or reads it from tables, so a result may round apart.
LINEAR = {
    "add": microsoft("QLinearAdd", *activation(3, 1, 5), *activation(4, 5), *OUT),
    "add, no zero points": microsoft(
        "QLinearAdd", i8(9), f32(0.1), None, i8(9), f32(0.2), None, f32(0.17)
    ).equals(lambda a, _, __, b, *___: np.int8(np.rint((a * 0.1 + b * 0.2) / 0.17))),
    "mul": microsoft("QLinearMul", *activation(3, 5), *activation(5), *OUT),
    "sigmoid": microsoft("QLinearSigmoid", *activation(64), *parameters(1 / 256, 0)),
    "leaky relu": microsoft("QLinearLeakyRelu", *activation(64), *OUT, alpha=0.2),
    "pool": microsoft(
        "QLinearAveragePool", *activation(1, 3, 7, 7), *OUT, kernel_shape=[3, 3], pads=[1] * 4
    ),
    "pool, channels last": microsoft(
        "QLinearAveragePool",
        *activation(1, 7, 3),
        *OUT,
        kernel_shape=[3],
        pads=[1, 1],
        count_include_pad=1,
        channels_last=1,
    ),
    "global pool": microsoft("QLinearGlobalAveragePool", *activation(2, 3, 4, 5), *OUT),
    "global pool, channels last": microsoft(
        "QLinearGlobalAveragePool", *activation(2, 3, 4, 5), *OUT, channels_last=1
    ),
    "concat": microsoft("QLinearConcat", *OUT, *activation(2, 3), u8(2, 5), *OUT, axis=1),
    "softmax": microsoft("QLinearSoftmax", *activation(2, 6, 3), *parameters(1 / 256, 0), axis=1),
    "where": microsoft("QLinearWhere", normal(3, 5) > 0, *activation(3, 5), u8(5), *OUT, *OUT),
}
LINEAR["softmax"].attributes["opset"] = 13


def n_bits(bits=4, block=32, depth=96, columns=10, *, zeros=None, bias=False, dtype=f32, **more):
    blocks = -(-depth // block)
    zero_points = {
        None: None,
        "packed": Fixed(u8(columns, -(-blocks * bits // 8))),
        "float": Fixed(normal(columns, blocks, dtype=dtype) + 8),
    }[zeros]
    groups = more.pop("groups", None)
    return microsoft(
        "MatMulNBits",
        normal(2, 3, depth, dtype=dtype),
        Fixed(u8(columns, blocks, block * bits // 8)),
        Fixed(scales(columns * blocks, dtype=dtype)),
        zero_points,
        groups,
        Fixed(normal(columns, dtype=dtype)) if bias else None,
        **{"K": depth, "N": columns, "bits": bits, "block_size": block} | more,
    )


def gather_blocks(data, scale_shape, zeros=None, dtype=f32, **attributes):
    indices = np.array([[0, -1, 2], [1, 1, 3]])
    table_scales = Fixed(scales(*scale_shape, dtype=dtype))
    inputs = Fixed(data), indices, table_scales, None if zeros is None else Fixed(zeros)
    return microsoft("GatherBlockQuantized", *inputs, block_size=16, **attributes)


def fields(packed, bits):
    parts = packed[..., None] >> np.arange(0, 8, bits) & (1 << bits) - 1
    return parts.reshape(len(packed), -1).astype(f32)


def by_group_indices(a, weights, block_scales, zeros, groups, _bias):
    centered = fields(weights, 4) - fields(zeros, 4)[:, groups]
    return a @ (centered * block_scales.reshape(len(weights), -1)[:, groups]).T


def rows_of_two_bits(data, indices, block_scales, zeros):
    centered = fields(data, 2) - fields(zeros, 2).repeat(16, 1)
    return (centered * block_scales.repeat(16, 1))[indices]


GROUPS = Fixed(np.arange(96, dtype=np.int32) % 3)


def bnb4(kind, depth, columns):
    count = depth * columns
    weights = Fixed(u8(-(-count // 2))), Fixed(scales(-(-count // 16)))
    settings = {"K": depth, "N": columns, "block_size": 16, "quant_type": kind}
    return microsoft("MatMulBnb4", normal(3, depth), *weights, **settings)


BLOCKS = {
    **{f"{bits} bits": n_bits(bits) for bits in (2, 4, 8)},
    **{f"{bits} bits, zero points": n_bits(bits, zeros="packed") for bits in (2, 4, 8)},
    "float zero points": n_bits(zeros="float"),
    "ragged, with bias": n_bits(block=16, depth=37, zeros="packed", bias=True),
    "one block": n_bits(block=128, depth=100),
    "float16": n_bits(dtype=f16, zeros="packed", bias=True),
    "accuracy level": n_bits(accuracy_level=1),
    "group indices": n_bits(groups=GROUPS),
    "group indices, zero points": n_bits(zeros="packed", groups=GROUPS).equals(by_group_indices),
    "too large to fold": n_bits(depth=512, columns=640, zeros="packed"),
    "gather 2 bits": gather_blocks(u8(5, 16), (5, 4), u8(5, 1), bits=2).equals(rows_of_two_bits),
    "gather 4 bits": gather_blocks(u8(5, 16), (5, 2)),
    "gather 4 bits, zero points": gather_blocks(u8(5, 32), (5, 4), u8(5, 2), dtype=f16),
    "gather 8 bits": gather_blocks(u8(5, 32), (5, 2), u8(5, 2), bits=8),
    "gather int4": gather_blocks(nibbles(5, 40), (5, 3), nibbles(5, 3)),
    "gather uint4 along its blocks": gather_blocks(
        nibbles(3, 40, signed=False), (3, 3), gather_axis=1
    ),
    "gather after the blocks": gather_blocks(
        nibbles(32, 5), (2, 5), gather_axis=1, quantize_axis=0
    ),
    "fp4": bnb4(0, 32, 6),
    "nf4": bnb4(1, 21, 5),
}


@table(CONVERSIONS | BLOCKS)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


@table(PRODUCTS)
def test_products_are_exact(row, any_provider, open_session):
    row.check(open_session(row.model(), any_provider))


@table(LINEAR)
def test_agrees_to_one_step(row, provider, open_session):
    row.within(1).check(open_session(row.model(), provider))


def test_wide_weights_are_dequantised_in_parts(open_session):
    node = n_bits(depth=2048, columns=4200)
    node.check(open_session(node.model(), "cpu"))


@pytest.mark.parametrize("per_column", [False, True])
def test_dynamic_lstm_is_the_lstm_of_its_weights(per_column, provider, open_session):
    shape = (2, 16) if per_column else (2,)
    x, bias = normal(5, 3, 6), Fixed(normal(2, 32))
    stored = [(i8(2, rows, 16), scales(*shape), i8(*shape) // 8) for rows in (6, 4)]
    real = [
        Fixed(((w - zero.reshape(2, 1, -1).astype(f32)) * scale.reshape(2, 1, -1)).swapaxes(1, 2))
        for w, scale, zero in stored
    ]
    settings = {"outputs": 3, "hidden_size": 4, "direction": "bidirectional"}
    (w, *w_parameters), (r, *r_parameters) = ([Fixed(part) for part in one] for one in stored)
    inputs = x, w, r, bias, *[None] * 4, *w_parameters, *r_parameters
    node = microsoft("DynamicQuantizeLSTM", *inputs, **settings)
    node.equals(lambda *_: Node("LSTM", x, *real, bias, opset=21, **settings).expected())
    node.check(open_session(node.model(), provider))


@table(
    {
        "scales": (Node("QuantizeLinear", normal(2, 3), scales(4)), r"shape \[3\]"),
        "axis": (Node("DequantizeLinear", u8(2, 3), scales(3), axis=2), "axis 2 is out of range"),
        "blocks": (Node("DequantizeLinear", u8(2, 8), scales(2, 3), block_size=4), r"\[2, 2\]"),
        "block size": (Node("DequantizeLinear", u8(2, 8), scales(8), block_size=-1), "block_size"),
        "zero's type": (Node("DequantizeLinear", u8(3), f32(1), i8()), "should be uint8"),
        "floats": (Node("MatMulInteger", normal(2, 3), normal(3, 2)), "uint8 or int8"),
        "depth": (Node("MatMulInteger", u8(2, 3), u8(4, 2)), "3 and 4 differ"),
        "conv zero": (Node("ConvInteger", u8(1, 2, 3), u8(1, 2, 1), u8(2)), "one element"),
        "bits": (n_bits(bits=3), "bits should be 2, 4 or 8"),
        "columns": (n_bits(N=11), "the weights should have the shape"),
        "no block": (n_bits(block_size=0), "block_size should be positive"),
        "deep": (n_bits(K=2**31 - 1, N=2**31 - 1), "last axis should have 2147483647 elements"),
        "wide": (n_bits(N=2**31 - 1), "the weights should have the shape"),
        "table": (gather_blocks(u8(5, 16), (5, 3)), "the scales should have the shape"),
        "row": (gather_blocks(u8(3, 16), (3, 2)), "out of range"),
        "float table": (gather_blocks(normal(5, 16), (5, 1)), "does not take float32"),
        "code book": (bnb4(2, 16, 2), "quant_type"),
    }
)
def test_says_what_is_wrong(row, open_session):
    node, message = row
    with pytest.raises(sanderling.Error, match=message):
        open_session(node.model(), "cpu").run(None, node.feeds)
