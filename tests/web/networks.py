"""Models for the web tests, with seeded weights. They need no PyTorch, and so CI has them."""

import numpy as np
import onnx
from onnx import numpy_helper


class Network:
    """Builds on the input x, whose open axes are named."""

    def __init__(self, *shape):
        self.shape = shape
        self.random = np.random.default_rng(0)
        self.nodes, self.weights = [], []

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(np.asarray(array), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def normal(self, *shape, scale=1.0):
        return self.constant(self.random.standard_normal(shape, np.float32) * np.float32(scale))

    def number(self, value):
        return self.constant(np.float32(value))

    def op(self, kind, *inputs, **attributes):
        name = f"{kind}{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def conv(self, x, inputs, outputs, size=1, stride=1, groups=1, gain=1.4):
        shape = (outputs, inputs // groups, size, size)
        weights = self.normal(*shape, scale=gain / np.sqrt(np.prod(shape[1:])))
        window = {"pads": [size // 2] * 4, "strides": [stride] * 2, "group": groups}
        return self.op("Conv", x, weights, self.normal(outputs, scale=0.1), **window)

    def linear(self, x, inputs, outputs):
        product = self.op("MatMul", x, self.normal(inputs, outputs, scale=inputs**-0.5))
        return self.op("Add", product, self.normal(outputs))

    def classify(self, x, channels):
        return self.linear(self.op("Flatten", self.op("GlobalAveragePool", x)), channels, 1000)

    def model(self):
        describe = onnx.helper.make_tensor_value_info
        ends = [describe("x", 1, self.shape)], [describe(self.nodes[-1].name, 1, None)]
        graph = onnx.helper.make_graph(self.nodes, "network", *ends, self.weights)
        opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, ir_version=10, opset_imports=opsets)


def resnet50():
    net = Network("n", 3, "h", "w")
    x, channels = net.op("Relu", net.conv("x", 3, 64, 7, 2)), 64
    x = net.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for width, blocks in (64, 3), (128, 4), (256, 6), (512, 3):
        for block in range(blocks):
            stride = 2 if block == 0 and width > 64 else 1
            y = net.op("Relu", net.conv(x, channels, width))
            y = net.op("Relu", net.conv(y, width, width, 3, stride))
            y = net.conv(y, width, 4 * width, gain=0.4)
            shortcut = net.conv(x, channels, 4 * width, 1, stride, gain=1) if block == 0 else x
            x, channels = net.op("Relu", net.op("Add", y, shortcut)), 4 * width
    net.classify(x, channels)
    return net


def mobilenetv2():
    net = Network("n", 3, "h", "w")

    def clipped(*layer):
        return net.op("Clip", net.conv(*layer), net.number(0), net.number(6))

    x, channels = clipped("x", 3, 32, 3, 2), 32
    stages = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)
    for width, blocks, stride in stages:
        for block in range(blocks):
            wide = channels if width == 16 else 6 * channels
            y = x if width == 16 else clipped(x, channels, wide)
            y = net.conv(
                clipped(y, wide, wide, 3, 1 if block else stride, wide), wide, width, gain=0.8
            )
            x, channels = net.op("Add", x, y) if block else y, width
    net.classify(clipped(x, channels, 1280), 1280)
    return net


def recurrent(kind, gates, **attributes):
    """Two layers, each in both directions."""
    net, x = Network("steps", "n", 32), "x"
    for _ in range(2):
        weights = (net.normal(2, gates * 16, *last, scale=0.3) for last in ([32], [16]))
        biases = net.normal(2, 2 * gates * 16, scale=0.3)
        x = net.op(
            kind, x, *weights, biases, hidden_size=16, direction="bidirectional", **attributes
        )
        x = net.op("Reshape", net.op("Transpose", x, perm=[0, 2, 1, 3]), net.constant([0, 0, 32]))
    net.linear(x, 32, 5)
    return net


def composites():
    net = Network("n", 4, "h", "w")
    x = net.op("InstanceNormalization", net.conv("x", 4, 8, 3), net.normal(8), net.normal(8))
    twice = net.constant(np.float32([1, 1, 2, 2]))
    x = net.op("Resize", net.op("HardSwish", x), "", twice, mode="linear")
    x = net.op("Resize", net.op("LeakyRelu", net.conv(x, 8, 8, 3, 2)), "", twice)
    x = net.op("ConvTranspose", x, net.normal(8, 8, 2, 2), net.normal(8), strides=[2, 2])
    x = net.op("AveragePool", net.op("HardSigmoid", x), kernel_shape=[3, 3], pads=[1] * 4)
    x = net.op("Transpose", x, perm=[0, 2, 3, 1])
    x = net.op("LayerNormalization", x, net.normal(8), net.normal(8))
    net.op("Softmax", net.op("Gelu", net.linear(x, 8, 6)))
    return net


def kernels_by_length():
    """One of each kernel whose variant is only a matter of speed."""
    net = Network(1, "length", 32)
    x = net.op("LayerNormalization", net.linear("x", 32, 32), net.normal(32), net.normal(32))
    scores = net.op("MatMul", x, net.op("Transpose", x, perm=[0, 2, 1]))
    x = net.op("MatMul", net.op("Softmax", net.op("Mul", scores, net.number(0.1))), x)
    along = net.constant([1])
    x = net.op("Sub", x, net.op("ReduceMean", x, along))
    sums = net.op("CumSum", net.op("Softmax", x, axis=1), net.constant(1))
    x = net.op("Transpose", net.op("Add", x, sums), perm=[0, 2, 1])
    net.conv(net.conv(net.op("Unsqueeze", x, net.constant([2])), 32, 32, 3, groups=32), 32, 8, 3)
    return net


def quantized():
    net = Network("n", 64)
    grid = net.number(0.037), net.constant(np.uint8(120))
    x = net.op("DequantizeLinear", net.op("QuantizeLinear", "x", *grid), *grid)
    # Larger ones would saturate ONNX Runtime's 16-bit sums on some processors.
    codes = net.constant(net.random.integers(-60, 60, (64, 512), np.int8))
    x = net.op("MatMul", x, net.op("DequantizeLinear", codes, net.normal(512, scale=0.01)))
    sizes = {"K": 512, "N": 512, "bits": 4, "block_size": 32, "domain": "com.microsoft"}
    for has_zeros in False, True:
        codes, zeros = (net.random.integers(0, 256, s, np.uint8) for s in [(512, 16, 16), (512, 8)])
        parts = [net.constant(codes), net.normal(512, 16, scale=0.01)]
        x = net.op("MatMulNBits", x, *parts, *([net.constant(zeros)] * has_zeros), **sizes)
    return net


IMAGES = [(1, 3, 64, 96), (2, 3, 75, 70)]
SEQUENCES = [(7, 1, 32), (12, 3, 32)]
NETWORKS = {
    "resnet50": (resnet50, IMAGES),
    "mobilenetv2": (mobilenetv2, IMAGES),
    "gru": (lambda: recurrent("GRU", 3, linear_before_reset=1), SEQUENCES),
    "lstm": (lambda: recurrent("LSTM", 4), SEQUENCES),
    "composites": (composites, [(1, 4, 6, 8), (2, 4, 9, 5)]),
    "quantized": (quantized, [(1, 64), (5, 64)]),
}
