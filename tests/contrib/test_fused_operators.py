import math

import numpy as np
import pytest
from single_node import (
    Fixed,
    Node,
    i32,
    integers,
    microsoft,
    normal,
    scales,
    table,
    u8,
)

import sanderling

f16 = np.float16


def gelu(x):
    return x * (1 + np.vectorize(math.erf)(x / math.sqrt(2)).astype(x.dtype)) / 2


def fused_conv(activation, *parameters, residual=None):
    more = {"activation_params": list(parameters)} if parameters else {}
    inputs = normal(2, 3, 6, 5), Fixed(normal(4, 3, 3, 3)), Fixed(normal(4)), residual
    return microsoft("FusedConv", *inputs, pads=[1] * 4, activation=activation, **more)


def fused_gemm(activation, **parameters):
    more = {f"activation_{name}": value for name, value in parameters.items()}
    inputs = normal(3, 5), Fixed(normal(4, 5)), normal(4)
    return microsoft("FusedGemm", *inputs, transB=1, beta=0.5, activation=activation, **more)


def channels_last_conv(x, w, bias):
    conv = Node("Conv", np.moveaxis(x, 3, 1), np.moveaxis(w, 3, 1), bias, strides=[2, 1], opset=21)
    return np.moveaxis(conv.expected()[0], 1, 3)


def split_gelu(x, bias):
    left, right = np.split(x + bias, 2, axis=-1)
    return left * gelu(right)


LAYERS = {
    "gelu": microsoft("Gelu", normal(3, 7)),
    "fast gelu": microsoft("FastGelu", normal(3, 7) * 3),
    "fast gelu with bias": microsoft("FastGelu", normal(2, 3, 7), normal(7)),
    "bias gelu": microsoft("BiasGelu", normal(2, 3, 7), normal(7)),
    "quick gelu": microsoft("QuickGelu", normal(3, 7)),
    "quick gelu with alpha": microsoft("QuickGelu", normal(3, 7), alpha=1.0),
    "gemm fast gelu": microsoft("GemmFastGelu", normal(2, 3, 4), normal(4, 5), normal(5)).equals(
        lambda x, w, bias: microsoft("FastGelu", x @ w, bias).expected()
    ),
    "conv relu": fused_conv("Relu"),
    "conv clip": fused_conv("Clip", -1.0, 2.0),
    "conv leaky": fused_conv("LeakyRelu", 0.3),
    "conv hard sigmoid": fused_conv("HardSigmoid", 0.1, 0.4),
    "conv tanh of a sum": fused_conv("Tanh", residual=normal(2, 4, 6, 5)),
    "gemm relu": fused_gemm("Relu"),
    "gemm leaky": fused_gemm("LeakyRelu", alpha=0.2),
    "gemm scaled tanh": fused_gemm("ScaledTanh", alpha=2.0, beta=0.3),
    "gemm selu": fused_gemm("Selu", alpha=1.5, gamma=1.1),
    "gemm softplus": fused_gemm("ParametricSoftplus", alpha=2.0, beta=0.3),
    "matmul": microsoft(
        "FusedMatMul", normal(2, 5, 3), normal(4, 5), transA=1, transB=1, alpha=0.3
    ),
    "matmul of a vector": microsoft("FusedMatMul", normal(5), normal(5, 4), transA=1),
    "matmul, batches moved": microsoft(
        "FusedMatMul",
        normal(4, 2, 3, 5),
        normal(6, 2, 3, 5),
        transBatchA=1,
        transBatchB=1,
        transB=1,
    ),
    "channels-last conv": microsoft(
        "NhwcConv", normal(2, 7, 6, 3), Fixed(normal(4, 3, 2, 3)), normal(4), strides=[2, 1]
    ).equals(channels_last_conv),
    "bias add": microsoft("BiasAdd", normal(2, 3, 8), normal(8), normal(2, 3, 8)).equals(
        lambda x, bias, skip: x + bias + skip
    ),
    "split gelu": microsoft("BiasSplitGelu", normal(2, 3, 8), normal(8)).equals(split_gelu),
}


def group_norm(*skip_and_bias, activation=0, channels_last=1, dtype=np.float32):
    def reference(x, gamma, beta, skip=None, bias=0):
        x = x.astype(np.float64) if channels_last else np.moveaxis(x, 1, 3)
        if skip is not None:
            x = x + (skip[:, None, None] if skip.ndim == 2 else skip) + bias
        groups = x.reshape(2, -1, 2, 3)
        centered = groups - groups.mean((1, 3), keepdims=True)
        y = (centered / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape)
        y = y * gamma + beta
        y = (y / (1 + np.exp(-y)) if activation else y).astype(dtype)
        if skip is not None:
            return [y, x.astype(dtype)]
        return y if channels_last else np.moveaxis(y, 3, 1)

    x = normal(*((2, 4, 5, 6) if channels_last else (2, 6, 4, 5)), dtype=dtype)
    op, outputs = ("SkipGroupNorm", 2) if skip_and_bias else ("GroupNorm", 1)
    settings = {"groups": 2, "activation": activation, "channels_last": channels_last}
    inputs = x, Fixed(normal(6)), Fixed(normal(6)), *skip_and_bias
    return microsoft(op, *inputs, outputs=outputs, **settings).equals(reference)


def skip_norm(op, skip_shape, vectors, dtype=np.float32, **settings):
    inputs = [normal(2, 3, 8, dtype=dtype), normal(*skip_shape, dtype=dtype)]
    inputs += [Fixed(normal(8, dtype=dtype)) for _ in range(vectors)]
    return microsoft(op, *inputs, **settings)


def ids(high):
    return integers(np.int32, 2, 4, low=0, high=high)


def embed(*, segments=True, mask=None, places=None, outputs=2):
    tables = Fixed(normal(9, 8)), Fixed(normal(6, 8)), Fixed(normal(2, 8)) if segments else None
    inputs = ids(8), ids(1) if segments else None, *tables, normal(8), normal(8), mask, places
    return microsoft("EmbedLayerNormalization", *inputs, outputs=outputs)


MASK = i32([[1, 1, 1, 0], [1, 0, 0, 0]])
SKIP, SKIP_RMS = "SkipLayerNormalization", "SkipSimplifiedLayerNormalization"

NORMS = {
    "rms": Node("SimplifiedLayerNormalization", normal(2, 3, 8), normal(8), opset=21),
    "rms over two axes": Node(
        "SimplifiedLayerNormalization", normal(2, 3, 8), normal(3, 8), axis=1, epsilon=0.1, opset=21
    ),
    "rms with its inverse": Node(
        "SimplifiedLayerNormalization", normal(3, 8), normal(8), outputs=2, opset=21
    ),
    "skip": skip_norm(SKIP, (2, 3, 8), 1),
    "skip with the sum": skip_norm(SKIP, (2, 3, 8), 3, outputs=[0, 3], epsilon=0.1),
    "skip, shared": skip_norm(SKIP, (3, 8), 2),
    "skip, float16": skip_norm(SKIP, (1, 3, 8), 3, f16, outputs=[0, 3]),
    "skip rms": skip_norm(SKIP_RMS, (2, 3, 8), 1),
    "skip rms with the sum": skip_norm(SKIP_RMS, (2, 3, 8), 2, outputs=[0, 3]),
    "embed": embed(mask=MASK, outputs=3),
    "embed without segments": embed(segments=False),
    "embed at places": embed(places=ids(5)),
    "embed at shared places": embed(places=ids(5)[:1]),
    "embed, quantised": microsoft(
        "QEmbedLayerNormalization",
        *(ids(8), ids(1)),
        *(Fixed(u8(*shape)) for shape in [(9, 8), (6, 8), (2, 8), (8,), (8,)]),
        MASK,
        *(Fixed(scales()) for _ in range(5)),
        *(Fixed(u8()) for _ in range(5)),
        outputs=2,
    ),
    "group": group_norm(),
    "group, silu, float16": group_norm(activation=1, dtype=f16),
    "group, channels first": group_norm(channels_last=0),
    "group with a skip": group_norm(normal(2, 4, 5, 6), normal(6), activation=1),
    "group with a skip for each image": group_norm(normal(2, 6)),
}


@table(LAYERS | NORMS)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


@table(
    {
        "activation": (fused_conv("Swizzle"), "no activation 'Swizzle'"),
        "clip": (fused_conv("Clip", 1.0), "needs 2 activation_params"),
        "bias": (microsoft("BiasGelu", normal(3, 7), normal(6)), "does not broadcast"),
        "odd": (microsoft("BiasSplitGelu", normal(1, 2, 7), normal(7)), "split in two"),
        "skip": (skip_norm(SKIP, (2, 4, 8), 1), "does not broadcast"),
        "groups": (
            microsoft(
                "GroupNorm", normal(1, 2, 2, 6), normal(6), normal(6), groups=4, activation=0
            ),
            "6 channels do not make 4 groups",
        ),
        "place": (embed(places=ids(5) + 6), "out of range"),
    }
)
def test_says_what_is_wrong(row, open_session):
    node, message = row
    with pytest.raises(sanderling.Error, match=message):
        open_session(node.model(), "cpu").run(None, node.feeds)
