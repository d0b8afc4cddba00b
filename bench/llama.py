"""Writes a Llama with random weights, in the form that ONNX Runtime's model builder gives one."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from bench.agreement import Array
from bench.suite import Llama

POSITIONS = 4096
BLOCK = 32


class Writer:
    """The weights have 4 bits, and the embedding table is the output layer."""

    def __init__(self, llama: Llama, seed: int = 0, positions: int = POSITIONS) -> None:
        self.llama = llama
        self.positions = positions
        self.random = np.random.default_rng(seed)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def constant(self, array: Array) -> str:
        self.weights.append(numpy_helper.from_array(array, f"weight{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, op: str, *inputs: str, outputs: list[str] | None = None, **settings: Any) -> str:
        """Returns its first output. A type that starts with a dot is one of ONNX Runtime's."""
        name = f"{op.lstrip('.')}{len(self.nodes)}"
        outputs = [output.replace("?", name) for output in outputs or ["?"]]
        domain = "com.microsoft" if op.startswith(".") else ""
        self.nodes.append(
            helper.make_node(op.lstrip("."), inputs, outputs, name, domain=domain, **settings)
        )
        return outputs[0]

    def blocks(
        self, depth: int, columns: int, gain: float = 1, experts: int = 0
    ) -> tuple[str, str]:
        """Codes and scales that make a product about `gain` times as large as its input."""
        shape = (*[experts] * bool(experts), columns, depth // BLOCK)
        codes = self.random.integers(0, 256, (*shape, BLOCK // 2), np.uint8)
        codes = codes.reshape(experts, columns, -1) if experts else codes
        # As the signs differ, the codes' mean of 7.5 against a zero point of 8 does not add up.
        scales = self.random.standard_normal(shape, np.float32) * gain / (4.6 * np.sqrt(depth))
        return self.constant(codes), self.constant(scales.astype(self.llama.dtype))

    def linear(
        self,
        x: str,
        depth: int,
        columns: int,
        weights: tuple[str, str] | None = None,
        to: str = "?",
    ) -> str:
        return self.node(
            ".MatMulNBits",
            x,
            *(weights or self.blocks(depth, columns)),
            outputs=[to],
            K=depth,
            N=columns,
            bits=4,
            block_size=BLOCK,
            accuracy_level=self.llama.accuracy_level,
        )

    def update(self, x: str, depth: int) -> str:
        """Together the updates are as large as an embedding, as in a network that trains well."""
        weights = self.blocks(depth, self.llama.hidden, 1 / np.sqrt(self.llama.layers))
        return self.linear(x, depth, self.llama.hidden, weights)

    def gains(self) -> str:
        gains = self.random.uniform(0.5, 1.5, self.llama.hidden)
        return self.constant(gains.astype(self.llama.dtype))

    def add_and_norm(self, residual: str, update: str) -> tuple[str, str]:
        """The sum, and the sum normalised."""
        op, outputs = ".SkipSimplifiedLayerNormalization", ["?", "", "", "?.sum"]
        normalized = self.node(op, residual, update, self.gains(), outputs=outputs, epsilon=1e-5)
        return f"{normalized}.sum", normalized

    def prepare_attention(self) -> None:
        size = self.llama.head_size
        angles = np.outer(np.arange(self.positions), 1e5 ** (-np.arange(0, size, 2) / size))
        self.rotary = [self.constant(f(angles).astype(self.llama.dtype)) for f in (np.cos, np.sin)]
        mask = self.node("Cast", "attention_mask", to=TensorProto.INT32)
        self.lengths = self.node("ReduceSum", mask, self.constant(np.array([1])), keepdims=0)
        self.last_places = self.node("Sub", self.lengths, self.constant(np.array([1], np.int32)))
        self.total = self.total_length()

    def total_length(self) -> str:
        shape = self.node("Shape", "attention_mask")
        length = self.node("Gather", shape, self.constant(np.array(1)))
        return self.node("Cast", length, to=TensorProto.INT32)

    def attention(self, x: str, layer: int) -> str:
        llama = self.llama
        qkv = self.linear(x, llama.hidden, (llama.heads + 2 * llama.kv_heads) * llama.head_size)
        past = [f"past_key_values.{layer}.key", f"past_key_values.{layer}.value"]
        return self.node(
            ".GroupQueryAttention",
            *(qkv, "", "", *past, self.last_places, self.total, *self.rotary),
            outputs=["?", f"present.{layer}.key", f"present.{layer}.value"],
            num_heads=llama.heads,
            kv_num_heads=llama.kv_heads,
            do_rotary=1,
        )

    def feed_forward(self, x: str) -> str:
        hidden, wide = self.llama.hidden, self.llama.intermediate
        gate, up = self.linear(x, hidden, wide), self.linear(x, hidden, wide)
        gated = self.node("Mul", self.node("Mul", gate, self.node("Sigmoid", gate)), up)
        return self.update(gated, wide)

    def mix_experts(self, x: str) -> str:
        llama = self.llama
        # With a sharp router, the last expert chosen weighs little, and rounding may swap it.
        router = (
            self.random.standard_normal((llama.hidden, llama.experts)) * 4 / np.sqrt(llama.hidden)
        )
        logits = self.node("MatMul", x, self.constant(router.astype(llama.dtype)))
        rows = self.node("Reshape", logits, self.constant(np.array([-1, llama.experts])))
        first = self.blocks(llama.hidden, 2 * llama.intermediate, experts=llama.experts)
        second = self.blocks(
            llama.intermediate, llama.hidden, 1 / np.sqrt(llama.layers), llama.experts
        )
        return self.node(
            ".QMoE",
            *(x, rows, *first, "", *second),
            k=llama.chosen,
            activation_type="swiglu",
            swiglu_fusion=1,
            normalize_routing_weights=1,
            expert_weight_bits=4,
            block_size=BLOCK,
        )

    def linear_attention(self, x: str, layer: int) -> str:
        """A gated delta network, as in Qwen3.5. Gives the layer's update."""
        llama = self.llama
        heads, size = llama.linear_heads, llama.linear_size
        width = heads * size

        def floats(values: Array, dtype: str = llama.dtype) -> str:
            return self.constant(values.astype(dtype))

        def reshaped(y: str, *lengths: int) -> str:
            return self.node("Reshape", y, self.constant(np.array([0, 0, *lengths])))

        def unit(y: str) -> str:
            gains = floats(np.full(size, size**-0.5))
            y = self.node("SimplifiedLayerNormalization", reshaped(y, heads, size), gains)
            return reshaped(y, width)

        mixed = self.node(
            ".CausalConvWithState",
            self.node("Transpose", self.linear(x, llama.hidden, 3 * width), perm=[0, 2, 1]),
            *(floats(self.random.normal(0, 0.5, (3 * width, 1, 4))), ""),
            f"past_key_values.{layer}.conv",
            outputs=["?", f"present.{layer}.conv"],
            activation="silu",
        )
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1])
        q = self.node("Split", mixed, outputs=["?", "?.k", "?.v"], axis=2, num_outputs=3)
        rates, strengths = (self.linear(x, llama.hidden, heads) for _ in range(2))
        constants = (floats(np.full(heads, value), "float32") for value in (-2, -0.5))
        decay = self.node(
            ".LinearAttentionGate", rates, *constants, strengths, outputs=["?", "?.b"]
        )
        y = self.node(
            ".LinearAttention",
            *(unit(q), unit(f"{q}.k"), f"{q}.v", f"past_key_values.{layer}.recurrent"),
            *(decay, f"{decay}.b"),
            outputs=["?", f"present.{layer}.recurrent"],
            q_num_heads=heads,
            kv_num_heads=heads,
        )
        gate = self.linear(x, llama.hidden, width)
        return self.update(self.node(".GatedRMSNorm", y, floats(np.ones(size)), gate), width)

    def model(self, last_row: bool = False) -> onnx.ModelProto:
        llama = self.llama
        self.prepare_attention()
        codes, scales = self.blocks(llama.hidden, llama.vocabulary, np.sqrt(llama.hidden))
        table = self.node("Reshape", codes, self.constant(np.array([llama.vocabulary, -1])))
        residual = self.node(".GatherBlockQuantized", table, "input_ids", scales, block_size=BLOCK)
        x = self.node("SimplifiedLayerNormalization", residual, self.gains(), epsilon=1e-5)
        for layer in range(llama.layers):
            if llama.is_linear(layer):
                attended = self.linear_attention(x, layer)
            else:
                attended = self.update(self.attention(x, layer), llama.hidden)
            residual, x = self.add_and_norm(residual, attended)
            residual, x = self.add_and_norm(
                residual, self.mix_experts(x) if llama.experts else self.feed_forward(x)
            )
        if last_row:
            x = self.node(
                "Slice", x, *(self.constant(np.array([n])) for n in (-1, self.positions, 1))
            )
        self.linear(x, llama.hidden, llama.vocabulary, (codes, scales), to="logits")

        graph = helper.make_graph(self.nodes, "llama", self.inputs(), self.outputs(), self.weights)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def floats(self, name: str, shape: list[str | int]) -> onnx.ValueInfoProto:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(self.llama.dtype))
        return helper.make_tensor_value_info(name, element, shape)

    def caches(self, prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape: list[str | int] = ["batch_size", self.llama.kv_heads, length, self.llama.head_size]
        shapes = dict.fromkeys(self.llama.slots, shape)
        shapes |= {slot: list(state.shape) for slot, state in self.llama.states().items()}
        return [self.floats(f"{prefix}.{slot}", lengths) for slot, lengths in shapes.items()]

    def inputs(self) -> list[onnx.ValueInfoProto]:
        lengths = {"input_ids": "sequence_length", "attention_mask": "total_sequence_length"}
        return [
            helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", length])
            for name, length in lengths.items()
        ] + self.caches("past_key_values", "past_sequence_length")

    def outputs(self) -> list[onnx.ValueInfoProto]:
        logits = self.floats("logits", ["batch_size", "rows", self.llama.vocabulary])
        return [logits, *self.caches("present", "present_sequence_length")]


class CapturableWriter(Writer):
    """Without a Shape, which would keep ONNX Runtime from capturing the graph."""

    def total_length(self) -> str:
        return self.node("ReduceMax", self.lengths, keepdims=0)
