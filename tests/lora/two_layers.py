"""y = tanh(x W0) W1, with its weights stored in each of the ways that tools have."""

import ml_dtypes
import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

BLOCK = 32
STORAGES = [
    *("matmul", "gemm", "transposed", "cast", "int8"),
    *("nbits4", "nbits8", "nbits_zeros", "blocks", "blocks_transposed", "bnb4"),
]


class TwoLayers:
    def __init__(self, storage="matmul", dtype="float32", widths=(64, 96, 32)):
        self.dtype, self.widths = np.dtype(dtype), widths
        self.element = helper.np_dtype_to_tensor_dtype(self.dtype)
        self.random = np.random.default_rng(0)
        self.nodes, self.constants = [], []
        store = getattr(self, storage)
        self.matrices = [store("x", "first", *widths[:2])]
        self.node("Tanh", ["first"], "hidden")
        self.matrices.append(store("hidden", "y", *widths[1:]))
        x, y = (
            helper.make_tensor_value_info(name, self.element, ["batch", width])
            for name, width in (("x", widths[0]), ("y", widths[2]))
        )
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        graph = helper.make_graph(self.nodes, "two layers", [x], [y], self.constants)
        self.model = helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def batch(self, rows=5):
        x, target = (self.random.standard_normal((rows, n)) for n in self.widths[::2])
        return {"x": x.astype(self.dtype), "target": target.astype(self.dtype)}

    def constant(self, array):
        self.constants.append(numpy_helper.from_array(array, f"w{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, op, inputs, output=None, **settings):
        output = output or f"value{len(self.nodes)}"
        domain, _, op = op.rpartition(":")
        name = f"/{'last' if output == 'y' else output}/{op}"
        self.nodes.append(helper.make_node(op, inputs, [output], name, domain=domain, **settings))
        return output

    # Each adds a layer, and returns its weights as [depth, columns].

    def floats(self, depth, columns):
        return (self.random.standard_normal((depth, columns)) / np.sqrt(depth)).astype(self.dtype)

    def scales(self, depth, *shape, bits=4):
        size = 2.0 ** (2 - bits) / np.sqrt(depth)
        return (self.random.uniform(0.5, 1, shape) * size).astype(self.dtype)

    def matmul(self, x, y, depth, columns):
        weights = self.floats(depth, columns)
        self.node("MatMul", [x, self.constant(weights)], y)
        return weights

    def gemm(self, x, y, depth, columns):
        weights = self.floats(depth, columns)
        self.node("Gemm", [x, self.constant(weights.T * 2)], y, transB=1, alpha=0.5)
        return weights

    def transposed(self, x, y, depth, columns):
        weights = self.floats(depth, columns)
        self.node("MatMul", [x, self.node("Transpose", [self.constant(weights.T)])], y)
        return weights

    def cast(self, x, y, depth, columns):
        weights = self.floats(depth, columns).astype(np.float16)
        self.node("MatMul", [x, self.node("Cast", [self.constant(weights)], to=self.element)], y)
        return weights

    def int8(self, x, y, depth, columns):
        codes = self.random.integers(-128, 128, (depth, columns), np.int8)
        scales = self.scales(depth, columns, bits=8)
        inputs = [self.constant(codes), self.constant(scales)]
        self.node("MatMul", [x, self.node("DequantizeLinear", inputs, axis=1)], y)
        return codes * scales.astype(float)

    def blocks(self, x, y, depth, columns, axis=0):
        codes = self.random.integers(-8, 8, (depth, columns))
        scales = self.scales(depth, depth // BLOCK, columns)
        stored = [np.moveaxis(part, 0, axis) for part in (codes.astype(ml_dtypes.int4), scales)]
        inputs = [self.constant(np.ascontiguousarray(part)) for part in stored]
        weights = self.node("DequantizeLinear", inputs, axis=axis, block_size=BLOCK)
        self.node("MatMul", [x, self.node("Transpose", [weights]) if axis else weights], y)
        return codes * scales.astype(float).repeat(BLOCK, 0)

    def blocks_transposed(self, *layer):
        return self.blocks(*layer, axis=1)

    def nbits4(self, x, y, depth, columns, bits=4, with_zeros=False):
        def packed(codes):
            codes = np.pad(codes, [(0, 0), (0, codes.shape[1] % 2)])
            return codes[:, ::2] | codes[:, 1::2] << 4 if bits == 4 else codes

        blocks = depth // BLOCK
        codes = self.random.integers(0, 1 << bits, (columns, depth), np.uint8)
        scales = self.scales(depth, columns, blocks, bits=bits)
        inputs = [x, self.constant(packed(codes).reshape(columns, blocks, -1))]
        inputs.append(self.constant(scales))
        zeros = np.full(scales.shape, 1 << (bits - 1))
        if with_zeros:
            zeros = self.random.integers(6, 10, scales.shape, np.uint8)
            inputs.append(self.constant(packed(zeros)))
        how = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK}
        self.node("com.microsoft:MatMulNBits", inputs, y, **how)
        return ((codes.astype(float) - zeros.repeat(BLOCK, 1)) * scales.repeat(BLOCK, 1)).T

    def nbits8(self, *layer):
        return self.nbits4(*layer, bits=8)

    def nbits_zeros(self, *layer):
        return self.nbits4(*layer, with_zeros=True)

    def bnb4(self, x, y, depth, columns):
        twelfths = np.array([0, 0.0625, 8, 12, 4, 6, 2, 3])
        codes = self.random.integers(0, 16, depth * columns, np.uint8)
        largest = self.scales(depth, codes.size // BLOCK, bits=1)
        inputs = [x, self.constant(codes[::2] << 4 | codes[1::2]), self.constant(largest)]
        how = {"K": depth, "N": columns, "block_size": BLOCK, "quant_type": 0}
        self.node("com.microsoft:MatMulBnb4", inputs, y, **how)
        levels = np.concatenate([twelfths, -twelfths])[codes] / 12
        return (levels * largest.repeat(BLOCK)).reshape(columns, depth).T


def run_in_onnxruntime(model, feed, adapter_path=None):
    """The first output."""
    options, adapter = onnxruntime.RunOptions(), onnxruntime.LoraAdapter()
    if adapter_path:
        adapter.Load(str(adapter_path))
        options.add_active_adapter(adapter)
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3
    # It would else round the activations that meet dequantised weights to 8 bits.
    settings.add_session_config_entry("session.disable_quant_qdq", "1")
    session = onnxruntime.InferenceSession(model, settings)
    return session.run(None, {x.name: feed[x.name] for x in session.get_inputs()}, options)[0]
