"""Writes a small Llama as exporters do, and PyTorch's gradients for it: exports.py FOLDER"""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models
from transformers import DynamicCache, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

# The builder takes any layer that is as wide as the vocabulary for the output layer.
LAYERS, KV_HEADS, HEAD_SIZE, VOCABULARY, BLOCK = 2, 2, 16, 160, 32
BUILDS = {"fp32": "cpu", "fp16": "cuda", "int4": "webgpu"}


def network():
    """Four bits hold its weights exactly, so that every export computes the same."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 4 * HEAD_SIZE, "intermediate_size": 96, "vocab_size": VOCABULARY}
    heads = {"num_attention_heads": 4, "num_key_value_heads": KV_HEADS}
    config = LlamaConfig(num_hidden_layers=LAYERS, max_position_embeddings=64, **sizes, **heads)
    llama = LlamaForCausalLM(config).eval()
    for weights in llama.parameters():
        if weights.ndim == 2:
            codes = torch.randint(-8, 8, weights.shape)
            codes[:, ::BLOCK] = -8
            weights.data = codes / 32
    return llama


class WithFlatCaches(torch.nn.Module):
    """The inputs and outputs that Optimum gives a decoder."""

    def __init__(self, llama):
        super().__init__()
        self.model, self.lm_head = llama.model, llama.lm_head

    def forward(self, input_ids, attention_mask, position_ids, *pasts):
        cache = DynamicCache()
        for layer in range(LAYERS):
            cache.update(*pasts[2 * layer : 2 * layer + 2], layer)
        hidden = self.model(input_ids, attention_mask, position_ids, cache, use_cache=True)[0]
        return self.lm_head(hidden), *(x for kept in cache.layers for x in (kept.keys, kept.values))


def export_with_pytorch(llama, path):
    slots = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
    numbers = [torch.ones((2, length), dtype=torch.int64) for length in (3, 8, 3)]
    pasts = [torch.zeros((2, KV_HEADS, 5, HEAD_SIZE)) for _ in slots]
    axes = {
        name: {0: "batch", 1: "new"} for name in ("input_ids", "attention_mask", "position_ids")
    }
    axes["attention_mask"][1] = "all"
    axes |= {f"past_key_values.{slot}": {0: "batch", 2: "past"} for slot in slots}
    path.parent.mkdir()
    torch.onnx.export(
        WithFlatCaches(llama),
        (*numbers, *pasts),
        path,
        input_names=list(axes),
        output_names=["logits", *(f"present.{slot}" for slot in slots)],
        dynamic_axes=axes,
        opset_version=18,
        dynamo=False,
    )


def save_gradients(llama, path):
    ids, labels = torch.randint(VOCABULARY, (2, 2, 7))
    mask = (torch.arange(7) < torch.tensor([[7], [4]])).long()
    labels[mask == 0] = -100
    loss = torch.nn.functional.cross_entropy(llama(ids, mask).logits.transpose(1, 2), labels)
    loss.backward()
    gradients = {name: x.grad.T for name, x in llama.named_parameters() if x.ndim == 2}
    batch = {"input_ids": ids, "attention_mask": mask, "labels": labels}
    np.savez(path, loss=loss.item(), position_ids=torch.arange(7).tile(2, 1), **batch, **gradients)


def main(folder):
    llama, source = network(), folder / "source"
    save_gradients(llama, folder / "expected.npz")
    llama.save_pretrained(source)
    words = Tokenizer(models.WordLevel({"a": 0}, "a"))
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(source)
    export_with_pytorch(llama, folder / "pytorch/model.onnx")
    # The builder is a script, which imports its parts from beside itself.
    builder = Path(find_spec("onnxruntime_genai").origin).parent / "models/builder.py"
    sys.path.insert(0, str(builder.parent))
    for precision, target in BUILDS.items():
        places = ["-i", source, "-o", folder / precision, "-c", folder / "scratch"]
        how = ["-p", precision, "-e", target, "--extra_options", "hf_token=false"]
        sys.argv[1:] = [*map(str, places), *how]
        runpy.run_path(str(builder), run_name="__main__")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
