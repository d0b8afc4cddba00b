"""Writes a Llama of llama.py for llama.cpp, whose Q4_0 holds the very same weights."""

from pathlib import Path

import gguf
import numpy as np
import onnx
from onnx import numpy_helper

from bench.agreement import Array
from bench.llama import BLOCK, POSITIONS
from bench.suite import Llama


def q4_0(codes: Array, scales: Array) -> Array:
    """A block is its scale, and then bytes that each hold a code from either half."""
    spread = np.stack([codes & 15, codes >> 4], -1).reshape(*scales.shape, 2, BLOCK // 2)
    scale_bytes = scales.astype(np.float16)[..., None].view(np.uint8)
    blocks = np.concatenate([scale_bytes, spread[..., 0, :] | spread[..., 1, :] << 4], -1)
    return blocks.reshape(len(scales), -1)


def tensors_of(model: onnx.ModelProto, llama: Llama) -> dict[str, Array]:
    weights = {weight.name: numpy_helper.to_array(weight) for weight in model.graph.initializer}
    nodes = model.graph.node
    matrices = (
        q4_0(*(weights[name] for name in node.input[1:]))
        for node in nodes
        if node.op_type == "MatMulNBits"
    )
    gains = (weights[node.input[-1]].astype(np.float32) for node in nodes if "Norm" in node.op_type)

    def in_pairs(rows: Array) -> Array:
        """llama.cpp rotates neighbours, where the model rotates a head's two halves."""
        halves = rows.reshape(-1, 2, llama.head_size // 2, rows.shape[1])
        return halves.swapaxes(1, 2).reshape(rows.shape)

    tensors: dict[str, Array] = {}
    for layer in range(llama.layers):
        ends = np.cumsum([llama.heads, llama.kv_heads]) * llama.head_size
        q, k, v = np.split(next(matrices), ends)
        parts = {"attn_q": in_pairs(q), "attn_k": in_pairs(k), "attn_v": v}
        parts |= {
            name: next(matrices) for name in ("attn_output", "ffn_gate", "ffn_up", "ffn_down")
        }
        parts |= {name: next(gains) for name in ("attn_norm", "ffn_norm")}
        tensors |= {f"blk.{layer}.{name}": tensor for name, tensor in parts.items()}
    return tensors | {"output_norm": next(gains), "token_embd": next(matrices)}


def save_gguf(model: onnx.ModelProto, llama: Llama, tokens: Array, path: Path) -> None:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(POSITIONS)
    writer.add_embedding_length(llama.hidden)
    writer.add_block_count(llama.layers)
    writer.add_feed_forward_length(llama.intermediate)
    writer.add_head_count(llama.heads)
    writer.add_head_count_kv(llama.kv_heads)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(1e5)
    # A prompt spells token 7 as <7>. Such words are slow to look for, so only those in use are any.
    kinds = np.full(llama.vocabulary, gguf.TokenType.NORMAL)
    kinds[tokens] = gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("llama")
    writer.add_token_list([f"<{token}>" for token in range(llama.vocabulary)])
    writer.add_token_types(kinds.tolist())
    writer.add_add_space_prefix(False)
    writer.add_add_bos_token(False)
    for name, tensor in tensors_of(model, llama).items():
        kind = gguf.GGMLQuantizationType.Q4_0 if tensor.dtype == np.uint8 else None
        writer.add_tensor(f"{name}.weight", tensor, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
