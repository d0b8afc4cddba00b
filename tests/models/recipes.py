"""Makes the test models that nobody publishes as ONNX. It needs bench/environment.yml.

Usage: python -m tests.models.recipes RECIPE FILE
"""

import sys
from pathlib import Path

import onnx
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.recipes import calibrated
from tests.models import generative_recipes

BATCH = {0: "batch"}
ANY_IMAGES = {0: "batch", 2: "height", 3: "width"}


class Outputs(torch.nn.Module):
    """Keeps some fields of what a transformers model returns."""

    def __init__(self, network, *fields):
        super().__init__()
        self.network = network
        self.fields = fields

    def forward(self, images):
        result = self.network(images)
        return tuple(result[field] for field in self.fields)


# PyTorch's two exporters write the same layers quite differently, so the recipes use both.
def export(network, size, axes, path, *, dynamo):
    if dynamo:
        options = {"dynamic_shapes": (dict.fromkeys(axes, torch.export.Dim.DYNAMIC),)}
    else:
        options = {"dynamic_axes": {"images": axes}, "opset_version": 17}
    images = torch.randn(2, 3, size, size)
    torch.onnx.export(
        network.eval(), (images,), path, input_names=["images"], dynamo=dynamo, **options
    )


def resnet50(path):
    network = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    export(Outputs(network, "logits"), 224, ANY_IMAGES, path, dynamo=True)


def vit(path):
    network = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    export(Outputs(network, "logits"), 224, BATCH, path, dynamo=True)


def densenet(path):
    export(calibrated(torchvision.models.densenet121()), 64, ANY_IMAGES, path, dynamo=False)


def detr(path):
    network = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    export(Outputs(network, "logits", "pred_boxes"), 96, ANY_IMAGES, path, dynamo=False)


def sam_encoder(path):
    """Every kind of layer in SAM's encoder, padded windows too, sized for a software GPU."""
    config = transformers.SamVisionConfig(
        image_size=256,
        hidden_size=192,
        mlp_dim=768,
        num_attention_heads=3,
        num_hidden_layers=4,
        global_attn_indexes=[1, 3],
    )
    network = transformers.SamVisionModel(config)
    # Its own initial weights are all but zero, and its position tables are exactly so.
    for parameter in network.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    export(Outputs(network, "last_hidden_state"), 256, BATCH, path, dynamo=False)


def minilm():
    return onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def minilm_f16(path):
    onnx.save(convert_float_to_float16(minilm(), keep_io_types=True), path)


def minilm_q4(path):
    quantizer = MatMulNBitsQuantizer(minilm(), block_size=32, is_symmetric=True)
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


RECIPES = {
    recipe.__name__: recipe
    for recipe in (
        resnet50,
        vit,
        densenet,
        detr,
        sam_encoder,
        minilm_f16,
        minilm_q4,
        *generative_recipes.RECIPES,
    )
}

if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        RECIPES[sys.argv[1]](Path(sys.argv[2]))
