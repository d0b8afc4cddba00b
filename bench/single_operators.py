"""Models of one operator, at the sizes that networks give it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.agreement import Array

RANDOM = np.random.default_rng(0)
# An image's features with the channels first and last, a sequence's, and a matrix.
FIRST, LAST, TOKENS, MATRIX = (1, 64, 56, 56), (1, 56, 56, 64), (4, 128, 384), (512, 384)
FLOATS = "float32", "float16"
NUMBERS = *FLOATS, "float64", "int32", "int64"
INTEGERS = "uint8", "int32", "int64"


@dataclass(frozen=True)
class Fed:
    """An input that comes with each run. All others are the model's own."""

    array: Array


class Single:
    """A type that starts with a dot is one of ONNX Runtime's."""

    def __init__(self, op: str, *inputs: Any, results: int = 1, **attributes: Any) -> None:
        names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
        given = {name: x for name, x in zip(names, inputs, strict=True) if name}
        self.op = op.lstrip(".")
        self.feed = {name: x.array for name, x in given.items() if isinstance(x, Fed)}
        self.weights = {name: np.asarray(x) for name, x in given.items() if name not in self.feed}
        outputs = [f"y{i}" for i in range(results)]
        domain = "com.microsoft" if op.startswith(".") else ""
        self.node = helper.make_node(self.op, names, outputs, domain=domain, **attributes)
        parts = [f"{x.dtype}{list(x.shape)}" for x in self.feed.values()]
        parts += [str(x.tolist()) if x.size <= 8 else str(x.shape) for x in self.weights.values()]
        parts += [f"{key}={value}" for key, value in attributes.items()]
        self.title = " ".join([self.op, *parts]).replace(", ", ",")

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.node.output]
        weights = [numpy_helper.from_array(x, name) for name, x in self.weights.items()]
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph([self.node], self.op, inputs, outputs, weights)
        return helper.make_model(graph, opset_imports=opsets, ir_version=11)


def own(shape: tuple[int, ...], dtype: str = "float32", low: float = -1, high: float = 1) -> Array:
    if dtype == "bool":
        return RANDOM.random(shape) < 0.5
    if "int" in dtype and (low, high) == (-1, 1):
        low, high = 1, 100
    return RANDOM.uniform(low, high, shape).astype(dtype)


def fed(shape: tuple[int, ...], dtype: str = "float32", low: float = -1, high: float = 1) -> Fed:
    return Fed(own(shape, dtype, low, high))


def pointwise() -> Iterator[Single]:
    anywhere = """Acos Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid
        HardSwish IsInf IsNaN LeakyRelu Mish Relu Round Selu Shrink Sigmoid Sin Sinh Softplus
        Softsign Tan Tanh ThresholdedRelu .FastGelu .QuickGelu"""
    for dtype in FLOATS:
        yield from (Single(op, fed(FIRST, dtype, -0.9, 0.9)) for op in anywhere.split())
        for op in "Acosh", "Log", "Reciprocal", "Sqrt":
            yield Single(op, fed(FIRST, dtype, 1, 9))
        for exponent in 2, 0.5, 1.7:
            yield Single("Pow", fed(FIRST, dtype, 1, 9), np.array(exponent, dtype))
        yield Single("PRelu", fed(FIRST, dtype), own((64, 1, 1), dtype))
        yield Single("Mod", fed(FIRST, dtype), fed(FIRST, dtype, 1, 2), fmod=1)
        yield from (Single(op, *[fed(FIRST, dtype)] * 3) for op in ("Mean", "Sum"))
    binary = "Add Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mul Sub"
    for dtype in NUMBERS:
        yield from (Single(op, fed(FIRST, dtype)) for op in ("Abs", "Neg", "Sign"))
        for op in binary.split():
            yield Single(op, fed(FIRST, dtype), fed(FIRST, dtype, 1, 9))
        yield Single("Add", fed(FIRST, dtype), own((64, 1, 1), dtype))
        yield Single("Mul", fed(LAST, dtype), own((64,), dtype))
        yield Single("Mul", fed((1, 224, 224, 3), dtype), own((3,), dtype))
        yield Single("Clip", fed(FIRST, dtype), np.array(0, dtype), np.array(6, dtype))
        yield Single("Where", fed(FIRST, "bool"), fed(FIRST, dtype), fed(FIRST, dtype))
    for dtype in INTEGERS:
        for op in "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Mod":
            yield Single(op, fed(FIRST, dtype), fed(FIRST, dtype))
        yield Single("BitwiseNot", fed(FIRST, dtype))
    yield Single("BitShift", fed(FIRST, "uint8"), fed(FIRST, "uint8", 0, 8), direction="LEFT")
    yield from (Single(op, fed(FIRST, "bool"), fed(FIRST, "bool")) for op in ("And", "Or", "Xor"))
    yield Single("Not", fed(FIRST, "bool"))
    for other in "float16", "float64", "int32", "int64", "uint8", "bool":
        for source, target in ("float32", other), (other, "float32"):
            to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
            yield Single("Cast", fed(FIRST, source, 0, 99), to=to)


def movement() -> Iterator[Single]:
    for dtype in *FLOATS, "uint8", "int64":
        x, picture = fed(FIRST, dtype), fed((1, 224, 224, 3), dtype)
        yield Single("Transpose", x, perm=[0, 2, 3, 1])
        yield Single("Transpose", picture, perm=[0, 3, 1, 2])
        yield Single("Transpose", fed((1, 3, 224, 224), dtype), perm=[0, 2, 3, 1])
        yield Single("Transpose", fed((4, 128, 12, 32), dtype), perm=[0, 2, 1, 3])
        yield Single("DepthToSpace", x, blocksize=2, mode="CRD")
        yield Single("SpaceToDepth", x, blocksize=2)
        yield Single("Expand", fed((1, 64, 1, 1), dtype), FIRST)
        yield Single("Tile", x, [1, 1, 2, 2])
        yield Single("Trilu", fed((512, 512), dtype))
        for axis in 1, 3:
            yield Single("Concat", x, x, axis=axis)
            yield Single("Split", x, axis=axis, num_outputs=2, results=2)
            yield Single("Slice", x, [0], [56], [axis], [2])
            yield Single("Gather", x, fed((40,), "int64", 0, 56), axis=axis)
            places = Fed(RANDOM.permuted(np.indices(FIRST)[axis], axis=axis))
            yield Single("GatherElements", x, places, axis=axis)
            yield Single("ScatterElements", x, places, x, axis=axis)
        for mode in "constant", "reflect", "edge":
            yield Single("Pad", x, [0, 0, 1, 1] * 2, mode=mode)
        rows = Fed(RANDOM.permutation(512)[:256, None])
        yield Single("GatherND", fed(MATRIX, dtype), rows)
        yield Single("ScatterND", fed(MATRIX, dtype), rows, fed((256, 384), dtype))
        yield Single("Compress", fed(MATRIX, dtype), fed((512,), "bool"), axis=0)
    yield Single("CenterCropPad", fed(FIRST), [48, 64], axes=[2, 3])
    yield Single("OneHot", fed((512,), "int64", 0, 384), 384, np.array([0, 1], np.float32))
    yield Single("ReverseSequence", fed(TOKENS), fed((128,), "int64", 1, 4))
    yield Single("NonZero", fed(MATRIX, "bool"))
    yield Single("Unique", fed((50_000,), "int64"), results=4)
    yield Single("Col2Im", fed((1, 144, 54 * 54)), [56, 56], [3, 3])


def reductions() -> Iterator[Single]:
    for dtype in NUMBERS:
        x = fed(FIRST, dtype)
        for axes in [1], [3], [2, 3]:
            yield from (Single(f"Reduce{op}", x, axes) for op in ("Max", "Mean", "Min", "Sum"))
        for axis in 1, 3:
            yield from (Single(op, x, axis=axis) for op in ("ArgMax", "ArgMin"))
            yield Single("CumSum", x, axis)
        yield Single("TopK", fed((4, 50_000), dtype, 0, 2000), [50], results=2)
    for dtype in FLOATS:
        x, gains = fed(FIRST, dtype, 0.5, 1.5), own((64,), dtype, 0.5, 2)
        for axis in 1, 3:
            for op in "L1", "L2", "LogSum", "LogSumExp", "Prod", "SumSquare":
                yield Single(f"Reduce{op}", x, [axis])
            for op in "Hardmax", "LogSoftmax", "LpNormalization", "Softmax":
                yield Single(op, x, axis=axis)
        yield Single("BatchNormalization", x, gains, gains, gains, gains)
        yield Single("GroupNormalization", x, gains, gains, num_groups=8)
        yield Single("InstanceNormalization", x, gains, gains)
        yield Single("LRN", x, size=5)
        yield Single("MeanVarianceNormalization", x)
        tokens, gains = fed(TOKENS, dtype), own((384,), dtype)
        yield Single("LayerNormalization", tokens, gains, gains)
        yield Single("RMSNormalization", tokens, gains)
        yield Single(".SkipLayerNormalization", tokens, tokens, gains, gains)
    for op in "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss":
        yield Single(op, fed(MATRIX, low=0), fed((512,), "int64", 0, 384))


def windows() -> Iterator[Single]:
    for dtype in FLOATS:
        x = fed(FIRST, dtype)
        for size, stride in (1, 1), (3, 1), (3, 2):
            how: dict[str, Any] = {"pads": [size // 2] * 4, "strides": [stride] * 2}
            for groups in 1, 8, 64:
                weights = own((64, 64 // groups, size, size), dtype)
                yield Single("Conv", x, weights, group=groups, **how)
            for op in ("AveragePool", "LpPool", "MaxPool") if size > 1 else ():
                yield Single(op, x, kernel_shape=[size] * 2, **how)
        yield Single("Conv", fed((1, 64, 4000), dtype), own((64, 64, 7), dtype), dilations=[3])
        yield Single("Conv", fed((1, 8, 16, 28, 28), dtype), own((16, 8, 3, 3, 3), dtype))
        yield Single("ConvTranspose", x, own((64, 32, 2, 2), dtype), strides=[2, 2])
        yield Single("ConvTranspose", x, own((64, 1, 4, 4), dtype), strides=[2, 2], group=64)
        yield from (Single(f"Global{op}Pool", x) for op in ("Average", "Lp", "Max"))
        yield Single("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], results=2)
        for mode in "nearest", "linear", "cubic":
            yield Single("Resize", x, None, np.array([1, 1, 2, 2], np.float32), mode=mode)
            yield Single("GridSample", x, fed((1, 56, 56, 2), dtype), mode=mode)
    for dtype in "float32", "uint8":
        picture = fed((1, 480, 640, 3), dtype)
        yield Single("Resize", picture, None, None, [1, 224, 224, 3], mode="linear")
    corners = np.sort(own((100, 2, 2), low=0, high=56), 1).reshape(100, 4)
    images = np.zeros(100, np.int64)
    yield Single("RoiAlign", fed(FIRST), Fed(corners), images, output_height=7, output_width=7)
    yield Single("AffineGrid", fed((1, 2, 3)), [1, 3, 224, 224])
    boxes, scores = fed((1, 8400, 4), low=0, high=640), fed((1, 4, 8400), low=0)
    yield Single("NonMaxSuppression", boxes, scores, [100], *np.array([[0.5], [0.9]], "float32"))


def products() -> Iterator[Single]:
    for dtype in NUMBERS:
        for rows in 1, 128:
            yield Single("MatMul", fed((rows, 768), dtype), own((768, 768), dtype))
    for dtype in FLOATS:
        heads = fed((1, 12, 128, 64), dtype)
        yield Single("MatMul", heads, fed((1, 12, 64, 128), dtype))
        yield Single("MatMul", fed((1, 768), dtype), fed((768, 768), dtype))
        yield Single("MatMul", fed((768, 768), dtype), fed((768, 1), dtype))
        yield Single("Gemm", fed(MATRIX, dtype), own(MATRIX, dtype), own((512,), dtype), transB=1)
        yield Single("Einsum", heads, heads, equation="bhid,bhjd->bhij")
        yield Single("Attention", heads, heads, heads, is_causal=1)
        angles = own((1, 128, 32), dtype)
        yield Single("RotaryEmbedding", heads, angles, angles)
        for op, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
            weights = own((1, gates * 128, 128), dtype, -0.1, 0.1)
            yield Single(op, fed((100, 1, 128), dtype), weights, weights, hidden_size=128)
    yield Single("Det", fed((1000, 4, 4)))
    yield Single("DFT", fed((100, 512, 1)), onesided=1)
    yield Single("STFT", fed((1, 16_000, 1)), 160, own((400,)), 400)


def quantized() -> Iterator[Single]:
    step, middle, zero = np.float32(0.05), np.uint8(128), np.int8(0)
    coarse = np.float32(20)
    x = fed(FIRST, "uint8", 0, 255)
    for scale, point in (step, middle), (own((64,), low=0.1), own((64,), "uint8")):
        yield Single("QuantizeLinear", fed(FIRST), scale, point)
        yield Single("DequantizeLinear", x, scale, point)
    yield Single("DynamicQuantizeLinear", fed(FIRST), results=3)
    for groups in 1, 64:
        weights = own((64, 64 // groups, 3, 3), "int8", -64, 64)
        yield Single("ConvInteger", x, weights, middle, group=groups)
        yield Single(
            "QLinearConv", x, step, middle, weights, step, zero, step * 40, middle, group=groups
        )
    weights = own((768, 768), "int8", -64, 64)
    codes, scales = own((768, 24, 16), "uint8", 0, 255), own((768, 24))
    for rows in 1, 128:
        a = fed((rows, 768), "uint8", 0, 255)
        yield Single("MatMulInteger", a, weights, middle)
        yield Single("QLinearMatMul", a, step, middle, weights, step, zero, coarse, middle)
        yield Single(".DynamicQuantizeMatMul", fed((rows, 768)), weights, step)
        for level in 0, 4:
            form = {"K": 768, "N": 768, "block_size": 32, "accuracy_level": level}
            yield Single(".MatMulNBits", fed((rows, 768)), codes, scales, **form)
    for op in ".QLinearAdd", ".QLinearMul":
        yield Single(op, x, step, middle, x, step, middle, step * 4, middle)
    for op in ".QLinearGlobalAveragePool", ".QLinearLeakyRelu", ".QLinearSigmoid":
        yield Single(op, x, step, middle, step, middle)
    yield Single("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2])


def every_case() -> Iterator[Single]:
    for kind in pointwise, movement, reductions, windows, products, quantized:
        yield from kind()
