"""Writes a Llama from the Hugging Face Hub as a quantised ONNX model, and prints its folder."""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import numpy.typing as npt
import onnx
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

Array = npt.NDArray[Any]
DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BLOCK = 32
TABLE_BITS = 8  # The output layer suffers most from rounding.
TYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}
SETTINGS = "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"


def read_safetensors(path: str) -> dict[str, Array]:
    data = np.memmap(path, mode="r")
    start = 8 + int(data[:8].view("<u8")[0])
    return {
        name: data[start:][slice(*at["data_offsets"])].view(TYPES[at["dtype"]]).reshape(at["shape"])
        for name, at in json.loads(data[8:start].tobytes()).items()
        if name != "__metadata__"
    }


def quantize(weights: Array, bits: int) -> tuple[Array, Array]:
    """Codes and scales for MatMulNBits. The largest weight of each block gets the code zero."""
    blocks = weights.astype(np.float32).reshape(len(weights), -1, BLOCK)
    middle = 1 << (bits - 1)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(2, keepdims=True), 2) / -middle
    steps = np.rint(blocks / np.where(scales == 0, 1, scales))
    codes = np.minimum(steps + middle, 2 * middle - 1).astype(np.uint8)
    return (codes[..., ::2] | codes[..., 1::2] << 4 if bits == 4 else codes), scales[..., 0]


class Llama:
    """Nodes are named after the checkpoint's modules, such as model.layers.0.self_attn.q_proj."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Array], bits: int) -> None:
        has_biases = any(name.endswith(".bias") for name in weights)
        if config["model_type"] != "llama" or config.get("rope_scaling") or has_biases:
            raise ValueError("only a Llama without biases or rope_scaling can be converted")
        self.config, self.weights, self.bits = config, weights, bits
        self.heads = config["num_attention_heads"]
        self.kv_heads = config.get("num_key_value_heads", self.heads)
        self.head_size = config.get("head_dim") or config["hidden_size"] // self.heads
        self.graph = onnx.GraphProto(name="llama")

    def constant(self, name: str, array: Array) -> str:
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op: str, name: str, *inputs: str, more: tuple[str, ...] = (), **how: Any) -> str:
        """Its first output has its name, and `more` follow."""
        domain, _, op = op.rpartition(":")
        self.graph.node.append(helper.make_node(op, inputs, [name, *more], name, "", domain, **how))
        return name

    def quantized(self, module: str, bits: int) -> tuple[str, str]:
        codes, scales = quantize(self.weights[f"{module}.weight"], bits)
        return self.constant(f"{module}.codes", codes), self.constant(f"{module}.scales", scales)

    def product(self, name: str, x: str, module: str, weights: tuple[str, str], bits: int) -> str:
        columns, depth = self.weights[f"{module}.weight"].shape
        how: dict[str, Any] = {"K": depth, "N": columns, "bits": bits, "block_size": BLOCK}
        return self.node("com.microsoft:MatMulNBits", name, x, *weights, **how)

    def linear(self, module: str, x: str) -> str:
        return self.product(module, x, module, self.quantized(module, self.bits), self.bits)

    def norm(self, module: str, x: str) -> str:
        gains = self.constant(f"{module}.gains", self.weights[f"{module}.weight"].astype("float32"))
        return self.node("RMSNormalization", module, x, gains, epsilon=self.config["rms_norm_eps"])

    def places(self) -> list[str]:
        """Each row's last position, the total length, and the tables of the rotary embedding."""
        one = self.constant("one", np.array([1]))
        lengths = self.node("ReduceSum", "lengths", "attention_mask", one, keepdims=0)
        last = self.node("Sub", "last", lengths, one)
        total = self.node("Squeeze", "total", self.node("Shape", "size", "attention_mask", start=1))
        rates = self.config["rope_theta"] ** (-np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(self.config["max_position_embeddings"]), rates)
        return [
            *(self.node("Cast", f"{x}32", x, to=TensorProto.INT32) for x in (last, total)),
            *(self.constant(f.__name__, f(angles).astype(np.float32)) for f in (np.cos, np.sin)),
        ]

    def attention(self, layer: int, x: str, places: list[str]) -> str:
        module = f"model.layers.{layer}.self_attn"
        pasts = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
        presents = tuple(f"present.{layer}.{part}" for part in ("key", "value"))
        for past, present in zip(pasts, presents, strict=True):
            self.graph.input.append(floats(past, "batch", self.kv_heads, "past", self.head_size))
            self.graph.output.append(floats(present, "batch", self.kv_heads, "all", self.head_size))
        attended = self.node(
            "com.microsoft:GroupQueryAttention",
            module,
            *(self.linear(f"{module}.{part}_proj", x) for part in "qkv"),
            *pasts,
            *places,
            more=presents,
            num_heads=self.heads,
            kv_num_heads=self.kv_heads,
            do_rotary=1,
        )
        return self.linear(f"{module}.o_proj", attended)

    def feed_forward(self, module: str, x: str) -> str:
        gate, up = self.linear(f"{module}.gate_proj", x), self.linear(f"{module}.up_proj", x)
        gate = self.node("Mul", f"{module}.act_fn", gate, self.node("Sigmoid", f"{gate}.on", gate))
        return self.linear(f"{module}.down_proj", self.node("Mul", module, gate, up))

    def model(self) -> onnx.ModelProto:
        for name, length in ("input_ids", "new"), ("attention_mask", "all"):
            declared = helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", length])
            self.graph.input.append(declared)
        self.graph.output.append(floats("logits", "batch", "new", self.config["vocab_size"]))
        places = self.places()
        head = "model.embed_tokens"
        table = self.quantized(head, TABLE_BITS)
        rows = self.node("Reshape", "rows", table[0], self.constant("flat", np.array([0, -1])))
        how: dict[str, Any] = {"bits": TABLE_BITS, "block_size": BLOCK}
        x = self.node(
            "com.microsoft:GatherBlockQuantized", head, rows, "input_ids", table[1], **how
        )
        for layer in range(self.config["num_hidden_layers"]):
            name = f"model.layers.{layer}"
            update = self.attention(layer, self.norm(f"{name}.input_layernorm", x), places)
            x = self.node("Add", f"{name}.attended", x, update)
            normalized = self.norm(f"{name}.post_attention_layernorm", x)
            x = self.node("Add", name, x, self.feed_forward(f"{name}.mlp", normalized))
        if "lm_head.weight" in self.weights:
            head, table = "lm_head", self.quantized("lm_head", TABLE_BITS)
        self.product("logits", self.norm("model.norm", x), head, table, TABLE_BITS)
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=11)


def floats(name: str, *shape: str | int) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def converted(name: str = DEFAULT_MODEL, bits: int = 4) -> tuple[Path, str]:
    """A folder that is laid out like a repository, and the model's file in it. It is made once."""
    folder, file = Path.home() / ".cache/sanderling/converted" / name, f"onnx/model_q{bits}.onnx"
    if not (folder / file).exists():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        for settings in SETTINGS:
            shutil.copyfile(hf_hub_download(name, settings), folder / settings)
        config = json.loads((folder / "config.json").read_bytes())
        weights = read_safetensors(hf_hub_download(name, "model.safetensors"))
        unfinished = folder / f"{file}.part"
        unfinished.write_bytes(Llama(config, weights, bits).model().SerializeToString())
        unfinished.replace(folder / file)
    return folder, file


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--bits", type=int, choices=[4, 8], default=4)
    args = parser.parse_args()
    print(converted(args.model, args.bits)[0])
