"""A tiny network with random weights for each architecture that ORT GenAI's model builder takes.

Those whose code is not in transformers are made from the nearest that is, under the names by which
the builder looks for their parts. The builder itself fails on three that it lists: Phi-3.5-MoE,
Phi-3-small with long contexts, and SmolLM3's layers without rotation.
"""

import peft
import torch
import transformers as hf
from torch import nn

HIDDEN, HEAD, VOCABULARY, WINDOW = 128, 32, 96, 6
SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": HIDDEN,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXED = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": WINDOW}
LINEAR = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": HEAD,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
SHORT_CONV = {"layer_types": ["conv", "full_attention"], "block_auto_adjust_ff_dim": False}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
LOCAL_EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
GEMMA = MIXED | {"head_dim": HEAD, "hidden_activation": "gelu_pytorch_tanh", "rms_norm_eps": 1e-6}
GEMMA4 = MIXED | {"head_dim": HEAD, "global_head_dim": 2 * HEAD, "num_global_key_value_heads": 1}
GEMMA4 |= {"attention_k_eq_v": True, "hidden_size_per_layer_input": 0}


def sections(*lengths, **rest):
    rope = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": list(lengths)}
    return {"rope_parameters": rope | rest}


def long_rope():
    """The tests' sequences outgrow the short factors."""
    factors = {"short_factor": [1.0] * (HEAD // 2), "long_factor": [3.0] * (HEAD // 2)}
    rope = {"rope_type": "longrope", "type": "longrope", "rope_theta": 1e4}
    return {"original_max_position_embeddings": 10, "rope_parameters": rope | factors}


def plain(kind, **settings):
    return lambda: kind(kind.config_class(**SIZES | settings))


def nested(outer, kind, **settings):
    """Only the text part of a model that also sees or hears."""

    def make():
        network = kind(kind.config_class(**SIZES | settings))
        if not hasattr(network, "lm_head"):
            text, network = network, nn.Module()
            network.config, network.model = text.config, text
            network.lm_head = nn.Linear(HIDDEN, VOCABULARY, bias=False)
        network.config = outer(text_config=network.config.to_dict())
        return network

    return make


def changed(make, change):
    def make_and_change():
        network = make()
        for layer in network.model.layers:
            change(layer)
        return network

    return make_and_change


def with_packed_projection(layer):
    attention = layer.self_attn
    attention.query_key_value = nn.Linear(HIDDEN, 2 * HIDDEN)
    attention.dense = nn.Linear(HIDDEN, HIDDEN)
    del attention.q_proj, attention.k_proj, attention.v_proj, attention.o_proj
    layer.mlp.up_proj = nn.Linear(HIDDEN, 2 * SIZES["intermediate_size"])
    layer.mlp.down_proj = nn.Linear(SIZES["intermediate_size"], HIDDEN)
    layer.input_layernorm = nn.LayerNorm(HIDDEN)
    layer.post_attention_layernorm = nn.LayerNorm(HIDDEN)


def phi3_small(**settings):
    blocks = {"block_size": 16, "triton_kernel_block_size": 16, "num_local_blocks": 1}
    blocks |= {"vert_stride": 2, "homo_head_pattern": False}
    settings |= {f"blocksparse_{name}": value for name, value in blocks.items()}
    settings |= {"mup_embedding_multiplier": 2.0, "mup_width_multiplier": 2.0}
    settings |= {"mup_use_scaling": True, "mup_attn_multiplier": 4.0, "gegelu_limit": 2.0}

    def make():
        network = plain(hf.LlamaForCausalLM, dense_attention_every_n_layers=2, **settings)()
        network.model.norm = nn.LayerNorm(HIDDEN)
        return network

    return changed(make, with_packed_projection)


def phi4_multimodal():
    network = plain(hf.Phi3ForCausalLM, **long_rope())()
    adapter = peft.LoraConfig(
        r=32, target_modules=["qkv_proj", "o_proj", "gate_up_proj", "down_proj"]
    )
    return peft.inject_adapter_in_model(adapter, network, "vision")


def with_flat_config(make, **settings):
    """The builder reads Gemma's settings as its published files have them, and not as transformers
    rearranges them."""

    def make_and_flatten():
        network = make()
        network.config = hf.PretrainedConfig()
        vars(network.config).update(SIZES | GEMMA | settings)
        return network

    return make_and_flatten


def gemma3():
    make = plain(hf.Gemma3ForCausalLM, head_dim=HEAD, **MIXED)
    return with_flat_config(
        make, rope_theta=1e6, rope_local_base_freq=1e4, query_pre_attn_scalar=24
    )


def gemma4(kind, **settings):
    settings = GEMMA4 | settings
    rope = {
        "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
        "full_attention": {"rope_type": "proportional", "rope_theta": 1e6},
    }
    rope["full_attention"]["partial_rotary_factor"] = 0.25
    return with_flat_config(plain(kind, **settings), rope_parameters=rope, **settings)


def whisper():
    sizes = {"d_model": HIDDEN, "num_mel_bins": 8, "max_source_positions": 1500}
    for half in "encoder", "decoder":
        sizes |= {f"{half}_layers": 2, f"{half}_attention_heads": 4, f"{half}_ffn_dim": 192}
    tokens = {name: value for name, value in SIZES.items() if name.endswith("token_id")}
    config = hf.WhisperConfig(vocab_size=VOCABULARY, decoder_start_token_id=1, **sizes, **tokens)
    return hf.WhisperForConditionalGeneration(config)


SHORT = {"original_max_position_embeddings": SIZES["max_position_embeddings"]}
NETWORKS = {
    "ChatGLMModel": plain(hf.LlamaForCausalLM, attention_bias=True),
    "Ernie4_5ForCausalLM": plain(hf.Ernie4_5ForCausalLM, head_dim=HEAD),
    "GemmaForCausalLM": plain(hf.GemmaForCausalLM, head_dim=256),
    "Gemma2ForCausalLM": plain(hf.Gemma2ForCausalLM, head_dim=HEAD, **MIXED),
    "Gemma3ForCausalLM": gemma3(),
    "Gemma3ForConditionalGeneration": gemma3(),
    "Gemma4ForConditionalGeneration": gemma4(
        hf.Gemma4ForCausalLM, enable_moe_block=True, top_k_experts=2, **EXPERTS
    ),
    "Gemma4UnifiedForConditionalGeneration": gemma4(
        hf.Gemma4UnifiedForCausalLM, global_head_dim=512
    ),
    "GptOssForCausalLM": plain(hf.GptOssForCausalLM, head_dim=HEAD, **MIXED, **LOCAL_EXPERTS),
    "GraniteForCausalLM": plain(hf.GraniteForCausalLM, attention_multiplier=0.2),
    "GraniteMoeHybridForCausalLM": plain(
        hf.GraniteMoeHybridForCausalLM,
        **LOCAL_EXPERTS | {"layer_types": ["attention"] * 2, "shared_intermediate_size": 64},
        **{"position_embedding_type": "rope", "attention_multiplier": 0.2},
    ),
    "HunYuanDenseV1ForCausalLM": plain(hf.HunYuanDenseV1ForCausalLM, head_dim=HEAD),
    "InternLM2ForCausalLM": plain(hf.LlamaForCausalLM),
    "Lfm2ForCausalLM": plain(hf.Lfm2ForCausalLM, **SHORT_CONV),
    "Lfm2MoeForCausalLM": plain(hf.Lfm2MoeForCausalLM, num_dense_layers=0, **SHORT_CONV, **EXPERTS),
    "Lfm2VlForConditionalGeneration": nested(hf.Lfm2VlConfig, hf.Lfm2ForCausalLM, **SHORT_CONV),
    "Lfm2AudioForConditionalGeneration": plain(hf.Lfm2ForCausalLM, **SHORT_CONV),
    "LlamaForCausalLM": plain(hf.LlamaForCausalLM, tie_word_embeddings=True),
    "MistralForCausalLM": plain(hf.MistralForCausalLM, sliding_window=WINDOW),
    "Mistral3ForConditionalGeneration": nested(
        hf.Mistral3Config, hf.MistralForCausalLM, sliding_window=None
    ),
    "NemotronForCausalLM": plain(hf.NemotronForCausalLM),
    "OlmoForCausalLM": plain(hf.OlmoForCausalLM),
    "PhiForCausalLM": plain(hf.PhiForCausalLM),
    "Phi3ForCausalLM": plain(hf.Phi3ForCausalLM, **SHORT),
    "Phi3ForCausalLM-long": plain(hf.Phi3ForCausalLM, **long_rope()),
    "Phi3SmallForCausalLM": phi3_small(**SHORT),
    "Phi3VForCausalLM": plain(hf.Phi3ForCausalLM, **long_rope()),
    "Phi4MMForCausalLM": phi4_multimodal,
    "Qwen2ForCausalLM": plain(hf.Qwen2ForCausalLM),
    "Qwen2_5_VLForConditionalGeneration": nested(
        hf.Qwen2_5_VLConfig, hf.Qwen2_5_VLTextModel, **sections(4, 6, 6)
    ),
    "Qwen3ForCausalLM": plain(hf.Qwen3ForCausalLM, head_dim=HEAD),
    "Qwen3VLForConditionalGeneration": nested(
        hf.Qwen3VLConfig, hf.Qwen3VLTextModel, head_dim=HEAD, **sections(6, 5, 5)
    ),
    "Qwen3_5ForConditionalGeneration": nested(
        hf.Qwen3_5Config,
        hf.Qwen3_5ForCausalLM,
        **LINEAR | sections(2, 1, 1, partial_rotary_factor=0.25),
    ),
    "Qwen3_5MoeForConditionalGeneration": nested(
        hf.Qwen3_5MoeConfig,
        hf.Qwen3_5MoeForCausalLM,
        **LINEAR | EXPERTS | sections(2, 1, 1, partial_rotary_factor=0.25),
        shared_expert_intermediate_size=64,
    ),
    "SmolLM3ForCausalLM": plain(hf.SmolLM3ForCausalLM, no_rope_layers=[1, 1]),
    "VideoChatFlashQwenForCausalLM": plain(hf.Qwen2ForCausalLM),
    "WhisperForConditionalGeneration": whisper,
}


def make_network(family):
    """Every weight matters to the result, and is the same number in float16."""
    torch.manual_seed(0)
    network = NETWORKS[family]()
    network.config.architectures = [family.partition("-")[0]]
    for name, weights in network.named_parameters():
        if weights.ndim > 1:
            weights.data.normal_(0, 0.5 if "embed" in name else 0.7 * weights.shape[-1] ** -0.5)
        else:
            weights.data += 0.1 * torch.randn_like(weights)
        weights.data = weights.data.half().float()
    return network.eval()
