"""Small networks to train, with random weights. They need only `onnx`, in any version."""

from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import TensorProto, helper, numpy_helper


class Network:
    """Builds a graph from the input `x` to the output `y`."""

    def __init__(self, element: int, *shape: int) -> None:
        self.input = helper.make_tensor_value_info("x", element, ["batch", *shape])
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def op(self, kind: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        name = f"{kind.lower()}{len(self.nodes)}"
        results = [name, *(f"{name}_{i}" for i in range(1, outputs))]
        self.nodes.append(helper.make_node(kind, inputs, results, name, **attributes))
        return name

    def constant(self, array: npt.NDArray[Any]) -> str:
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape: int, fan_in: int) -> str:
        normal = self.random.standard_normal(shape) / np.sqrt(fan_in)
        return self.constant(normal.astype(np.float32))

    def filled(self, length: int, value: float) -> str:
        return self.constant(np.full(length, value, np.float32))

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        weight = self.weight(outputs, inputs, fan_in=inputs)
        return self.op("Gemm", x, weight, self.filled(outputs, 0), transB=1)

    def project(self, x: str, inputs: int, outputs: int) -> str:
        product = self.op("MatMul", x, self.weight(inputs, outputs, fan_in=inputs))
        return self.op("Add", product, self.filled(outputs, 0))

    def conv(self, x: str, inputs: int, outputs: int, norm: bool) -> str:
        weight = self.weight(outputs, inputs, 3, 3, fan_in=9 * inputs)
        bias = [] if norm else [self.filled(outputs, 0)]
        y = self.op("Conv", x, weight, *bias, kernel_shape=[3, 3], pads=[1] * 4)
        if not norm:
            return y
        settings = (self.filled(outputs, value) for value in (1, 0, 0, 1))
        return self.op("BatchNormalization", y, *settings, outputs=3, training_mode=1)

    def layer_norm(self, x: str, width: int) -> str:
        # ONNX Runtime's generator needs the mean and the deviation.
        scale, bias = self.filled(width, 1), self.filled(width, 0)
        return self.op("LayerNormalization", x, scale, bias, outputs=3)

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, self.constant(np.array(shape, np.int64)))

    def model(self, outputs: int) -> onnx.ModelProto:
        self.nodes[-1].output[0] = "y"
        y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["batch", outputs])
        graph = helper.make_graph(self.nodes, "network", [self.input], [y], self.weights)
        return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])


def mlp(inputs: int = 12, width: int = 16, classes: int = 4) -> onnx.ModelProto:
    net = Network(TensorProto.FLOAT, inputs)
    x = net.op("Relu", net.dense("x", inputs, width))
    net.dense(net.op("Tanh", net.dense(x, width, width)), width, classes)
    return net.model(classes)


def cnn(
    side: int = 8, width: int = 4, classes: int = 4, colours: int = 3, norm: bool = True
) -> onnx.ModelProto:
    net = Network(TensorProto.FLOAT, colours, side, side)
    x = "x"
    for inputs, outputs in (colours, width), (width, 2 * width):
        x = net.op("Relu", net.conv(x, inputs, outputs, norm))
        x = net.op("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    net.dense(net.op("Flatten", x), 2 * width * (side // 4) ** 2, classes)
    return net.model(classes)


def transformer(
    length: int = 6, width: int = 8, layers: int = 1, words: int = 20, classes: int = 4
) -> onnx.ModelProto:
    net, heads = Network(TensorProto.INT64, length), max(2, width // 32)

    def by_head(x: str, *order: int) -> str:
        split = net.reshape(net.project(x, width, width), 0, 0, heads, width // heads)
        return net.op("Transpose", split, perm=order)

    def number(value: float) -> str:
        return net.constant(np.array(value, np.float32))

    x = net.op("Gather", net.weight(words, width, fan_in=1), "x")
    x = net.op("Add", x, net.weight(length, width, fan_in=10))
    for _ in range(layers):
        scores = net.op("MatMul", by_head(x, 0, 2, 1, 3), by_head(x, 0, 2, 3, 1))
        weights = net.op("Softmax", net.op("Div", scores, number(np.sqrt(width / heads))))
        mixed = net.op("MatMul", weights, by_head(x, 0, 2, 1, 3))
        joined = net.reshape(net.op("Transpose", mixed, perm=[0, 2, 1, 3]), 0, 0, width)
        x = net.layer_norm(net.op("Add", x, net.project(joined, width, width)), width)
        wide = net.project(x, width, 4 * width)
        gate = net.op("Add", net.op("Erf", net.op("Div", wide, number(np.sqrt(2)))), number(1))
        gelu = net.op("Mul", net.op("Mul", wide, gate), number(0.5))
        x = net.layer_norm(net.op("Add", x, net.project(gelu, 4 * width, width)), width)
    net.dense(net.op("ReduceMean", x, axes=[1], keepdims=0), width, classes)
    return net.model(classes)


def batches(
    model: onnx.ModelProto, count: int, size: int = 8, loss: str = "cross_entropy"
) -> list[dict[str, npt.NDArray[Any]]]:
    """Random inputs, with targets for the loss."""
    random, declared = np.random.default_rng(1), model.graph.input[0].type.tensor_type
    shape = [size, *(axis.dim_value for axis in declared.shape.dim[1:])]
    classes = model.graph.output[0].type.tensor_type.shape.dim[1].dim_value

    def batch() -> dict[str, npt.NDArray[Any]]:
        if declared.elem_type == TensorProto.INT64:
            x: npt.NDArray[Any] = random.integers(model.graph.initializer[0].dims[0], size=shape)
        else:
            x = random.standard_normal(shape, np.float32)
        if loss == "cross_entropy":
            return {"x": x, "labels": random.integers(classes, size=size)}
        return {"x": x, "target": random.random((size, classes), np.float32)}

    return [batch() for _ in range(count)]
