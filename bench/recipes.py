"""The networks that are raced, with seeded random weights, and an input for each."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
import transformers
from transformers import (
    BertConfig,
    BertModel,
    DynamicCache,
    GPT2Config,
    GPT2LMHeadModel,
    ViTConfig,
    ViTForImageClassification,
    Wav2Vec2Config,
    Wav2Vec2Model,
    WhisperConfig,
    WhisperModel,
)

from bench.networks import Detector, Upscaler
from bench.suite import Case

TOKENS = 128
# The default attention exports an IsNaN, which ORT's WebGPU provider lacks: it would fall back to
# the CPU in every layer, and could not capture its graph.
PLAIN = {"attn_implementation": "eager"}


@dataclass
class Recipe:
    network: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]
    # Takes the inputs in order and returns the outputs. By default, the network itself.
    call: Callable[..., Any] | None = None


class Traced(torch.nn.Module):  # type: ignore[misc]  # PyTorch is not there to be checked.
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.network = recipe.network
        self.call = recipe.call or recipe.network.__call__

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.call(*inputs)


def images(batch: int, size: int = 224) -> torch.Tensor:
    return torch.randn(batch, 3, size, size)


def calibrated(network: torch.nn.Module) -> torch.nn.Module:
    """Gives each BatchNorm measured statistics, which keep activations near unit size.

    With the initial ones they vanish or explode, and agreement on them would mean nothing.
    """
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.uniform_(module.weight, 0.3, 0.7)
            torch.nn.init.uniform_(module.bias, 0.0, 0.5)
    network.train()(images(2))
    return network


def convolutional(build: Callable[[], torch.nn.Module], batch: int) -> Recipe:
    return Recipe(calibrated(build()), {"images": images(batch)}, ["logits"])


def detector(batch: int) -> Recipe:
    return Recipe(calibrated(Detector()), {"images": images(batch, 640)}, ["detections"])


def upscaler(batch: int) -> Recipe:
    return Recipe(Upscaler(), {"images": images(batch, 256)}, ["upscaled"])


def segmenter(batch: int) -> Recipe:
    build = torchvision.models.segmentation.lraspp_mobilenet_v3_large
    network = calibrated(build(weights_backbone=None, num_classes=1))
    inputs = {"images": images(batch, 256)}
    return Recipe(network, inputs, ["mask"], lambda x: network(x)["out"].sigmoid())


def vit(batch: int) -> Recipe:
    network = ViTForImageClassification(ViTConfig(num_labels=1000, **PLAIN))
    return Recipe(network, {"images": images(batch)}, ["logits"], lambda x: network(x).logits)


def bert(batch: int, layers: int = 12, width: int = 768) -> Recipe:
    config = BertConfig(
        hidden_size=width, num_hidden_layers=layers, intermediate_size=4 * width, **PLAIN
    )
    network = BertModel(config, add_pooling_layer=False)
    lengths = torch.randint(TOKENS // 2, TOKENS, (batch, 1))
    inputs = {
        "input_ids": torch.randint(config.vocab_size, (batch, TOKENS)),
        "attention_mask": (torch.arange(TOKENS) < lengths).long(),
        "token_type_ids": torch.zeros(batch, TOKENS, dtype=torch.int64),
    }
    return Recipe(network, inputs, ["last_hidden_state"], lambda *x: network(*x).last_hidden_state)


def minilm(batch: int) -> Recipe:
    return bert(batch, layers=6, width=384)


def gpt2(batch: int) -> Recipe:
    config = GPT2Config(**PLAIN)
    network = GPT2LMHeadModel(config)
    slots = [f"{layer}.{part}" for layer in range(config.n_layer) for part in ("key", "value")]
    past_shape = (batch, config.n_head, TOKENS - 1, config.n_embd // config.n_head)
    inputs = {"input_ids": torch.randint(config.vocab_size, (batch, 1))}
    inputs |= {f"past.{slot}": torch.randn(past_shape) for slot in slots}

    def step(token: torch.Tensor, *past: torch.Tensor) -> list[torch.Tensor]:
        cache = DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(token, past_key_values=cache, use_cache=True).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    return Recipe(network, inputs, ["logits", *(f"present.{slot}" for slot in slots)], step)


def wav2vec2(batch: int) -> Recipe:
    network = Wav2Vec2Model(Wav2Vec2Config(**PLAIN))
    inputs = {"input_values": torch.randn(batch, 48_000)}
    return Recipe(network, inputs, ["last_hidden_state"], lambda x: network(x).last_hidden_state)


def whisper(batch: int) -> Recipe:
    network = WhisperModel(WhisperConfig(**PLAIN)).encoder  # The defaults are Whisper-tiny's.
    inputs = {"input_features": torch.randn(batch, 80, 3000)}
    return Recipe(network, inputs, ["last_hidden_state"], lambda x: network(x).last_hidden_state)


def vae(batch: int, latent_size: int = 64) -> Recipe:
    """Stable Diffusion 1.5's."""
    from diffusers import AutoencoderKL

    network = AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    )
    network.set_default_attn_processor()  # As with PLAIN.
    inputs = {"latent_sample": torch.randn(batch, 4, latent_size, latent_size)}
    return Recipe(network, inputs, ["sample"], lambda x: network.decode(x).sample)


def detr(batch: int) -> Recipe:
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, **PLAIN)
    network = transformers.DetrForObjectDetection(config)
    # Its norms are frozen at the identity, so only smaller weights keep the features in range.
    for parameter in network.model.backbone.parameters():
        parameter *= 0.6
    inputs = {"images": torch.randn(batch, 3, 480, 640)}
    return Recipe(network, inputs, ["logits", "boxes"], lambda x: network(x).to_tuple()[:2])


def hifigan(batch: int) -> Recipe:
    network = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig())
    return Recipe(network, {"spectrogram": torch.randn(batch, 188, 80)}, ["waveform"])


def encodec(batch: int) -> Recipe:
    network = transformers.EncodecModel(transformers.EncodecConfig()).decoder
    return Recipe(network, {"embeddings": torch.randn(batch, 128, 225)}, ["waveform"])


def depth(batch: int) -> Recipe:
    config = transformers.DepthAnythingConfig(**PLAIN)
    network = transformers.DepthAnythingForDepthEstimation(config)
    inputs = {"images": images(batch, 518)}
    return Recipe(network, inputs, ["depth"], lambda x: network(x).predicted_depth)


def modernbert(batch: int) -> Recipe:
    config = transformers.ModernBertConfig(num_hidden_layers=6, **PLAIN)
    network = transformers.ModernBertModel(config)
    tokens = torch.randint(config.vocab_size, (batch, 2048))
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    return Recipe(network, inputs, ["last_hidden_state"], lambda *x: network(*x).last_hidden_state)


def lstm(batch: int) -> Recipe:
    network = torch.nn.LSTM(80, 256, num_layers=2, batch_first=True, bidirectional=True)
    return Recipe(
        network, {"frames": torch.randn(batch, 400, 80)}, ["states"], lambda x: network(x)[0]
    )


RECIPES: dict[str, Callable[[int], Recipe]] = {
    "resnet50": partial(convolutional, torchvision.models.resnet50),
    "mobilenetv2": partial(convolutional, torchvision.models.mobilenet_v2),
    "minilm": minilm,
    "bert": bert,
    "vit": vit,
    "gpt2": gpt2,
    "convnext": partial(convolutional, partial(torchvision.models.convnext_tiny, layer_scale=0.3)),
    "efficientnet": partial(convolutional, torchvision.models.efficientnet_b0),
    "shufflenet": partial(convolutional, torchvision.models.shufflenet_v2_x1_0),
    "swin": partial(convolutional, torchvision.models.swin_t),
    "wav2vec2": wav2vec2,
    "whisper": whisper,
    "vae": vae,
    "detector": detector,
    "upscaler": upscaler,
    "segmenter": segmenter,
    "detr": detr,
    "hifigan": hifigan,
    "encodec": encodec,
    "depth": depth,
    "modernbert": modernbert,
    "lstm": lstm,
}


def with_varied_vectors(recipe: Recipe) -> Recipe:
    """Biases start as zeros and scales as ones, which the exporter would merge or drop."""
    for parameter in recipe.network.parameters():
        if parameter.ndim == 1:
            parameter += 0.02 * torch.randn_like(parameter)
    return recipe


def recipe_for(case: Case) -> Recipe:
    torch.manual_seed(0)
    with torch.no_grad():
        return with_varied_vectors(RECIPES[case.architecture](case.batch))


def trace(
    recipe: Recipe, path: Path, dynamic_axes: dict[str, dict[int, str]] | None = None
) -> None:
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            Traced(recipe).eval(),
            tuple(recipe.inputs.values()),
            str(path),
            input_names=list(recipe.inputs),
            output_names=recipe.outputs,
            dynamic_axes=dynamic_axes,
            opset_version=17,
            dynamo=False,
        )
