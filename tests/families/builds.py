"""How each family is built."""

from typing import NamedTuple

# By the name of the architecture, then after a dash what tells it from another of that name.
FAMILIES = [
    "ChatGLMModel",
    "Ernie4_5ForCausalLM",
    "GemmaForCausalLM",
    "Gemma2ForCausalLM",
    "Gemma3ForCausalLM",
    "Gemma3ForConditionalGeneration",
    "Gemma4ForConditionalGeneration",
    "Gemma4UnifiedForConditionalGeneration",
    "GptOssForCausalLM",
    "GraniteForCausalLM",
    "GraniteMoeHybridForCausalLM",
    "HunYuanDenseV1ForCausalLM",
    "InternLM2ForCausalLM",
    "Lfm2ForCausalLM",
    "Lfm2MoeForCausalLM",
    "Lfm2VlForConditionalGeneration",
    "Lfm2AudioForConditionalGeneration",
    "LlamaForCausalLM",
    "MistralForCausalLM",
    "Mistral3ForConditionalGeneration",
    "NemotronForCausalLM",
    "OlmoForCausalLM",
    "PhiForCausalLM",
    "Phi3ForCausalLM",
    "Phi3ForCausalLM-long",
    "Phi3SmallForCausalLM",
    "Phi3VForCausalLM",
    "Phi4MMForCausalLM",
    "Qwen2ForCausalLM",
    "Qwen2_5_VLForConditionalGeneration",
    "Qwen3ForCausalLM",
    "Qwen3VLForConditionalGeneration",
    "Qwen3_5ForConditionalGeneration",
    "Qwen3_5MoeForConditionalGeneration",
    "SmolLM3ForCausalLM",
    "VideoChatFlashQwenForCausalLM",
    "WhisperForConditionalGeneration",
]


class Build(NamedTuple):
    target: str
    precision: str
    options: tuple[str, ...] = ()
    # The build with the same weights that ONNX Runtime's CPU can run.
    oracle: str = "halves"


# At the default accuracy, ONNX Runtime's CPU rounds activations to 8 bits, and would be no oracle.
EXACT = "accuracy_level=1"
PLAIN = EXACT, "fuse_qk_norm_gqa=false"
EVERY_FAMILY = {
    "float32": Build("cpu", "fp32", oracle="float32"),
    "cpu": Build("cpu", "int4", (EXACT,), "cpu"),
    "halves": Build("webgpu", "int4", PLAIN),
    "webgpu": Build("webgpu", "int4", (EXACT,)),
    "cuda": Build("cuda", "int4", (EXACT,)),
}
BYTES = *PLAIN, "moe_quant_type=int8"
OTHERS = {
    "Qwen3ForCausalLM": {
        "last logits": Build("webgpu", "int4", (EXACT, "prune_lm_head=true")),
        "captured": Build("webgpu", "int4", (EXACT, "enable_webgpu_graph=true")),
    },
    "Qwen3_5ForConditionalGeneration": {
        "delta net": Build("cuda", "int4", (EXACT, "linear_attn_op=gated_delta_net")),
    },
    "Lfm2MoeForCausalLM": {
        "bytes": Build("webgpu", "int4", BYTES, "bytes"),
        "cuda bytes": Build("cuda", "int4", BYTES, "bytes"),
    },
}


def builds_of(family):
    return EVERY_FAMILY | OTHERS.get(family, {})
