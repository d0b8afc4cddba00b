"""Recipes for language and diffusion models. Each takes the path of the model to write."""

import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import onnxruntime_genai
import torch
import transformers
from diffusers import UNet2DConditionModel
from huggingface_hub import hf_hub_download
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.onnx_model import OnnxModel
from onnxruntime.transformers.optimizer import optimize_model

from bench import recipes
from bench.recipes import Recipe, trace
from bench.suite import SMALL
from bench.zoo import SMOLLM2


def save(model, path):
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}_data")


def smollm2(path):
    """Built by ONNX Runtime's own tools, and laid out as a repository on the Hub is."""
    builder = Path(onnxruntime_genai.__file__).parent / "models/builder.py"
    for name, precision, provider in [
        ("model", "fp32", "cpu"),
        ("model_q4", "int4", "cpu"),
        ("model_q4f16", "int4", "webgpu"),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            arguments = ["-m", SMOLLM2, "-p", precision, "-e", provider, "-o", scratch]
            arguments += ["-c", path.parent / "download", "--extra_options", "hf_token=false"]
            subprocess.run([sys.executable, builder, *arguments], check=True)
            model = onnx.load(f"{scratch}/model.onnx")
        # At level 4 ONNX Runtime rounds activations to 8 bits, which moves these logits by 3 to
        # 11%, so that it would be no oracle.
        for node in model.graph.node:
            for attribute in node.attribute:
                if attribute.name == "accuracy_level":
                    attribute.i = 0
        # transformers.js reads the size of a head here, where the builder leaves it open.
        for past in model.graph.input[2:]:
            past.type.tensor_type.shape.dim[3].dim_value = SMALL.head_size
        save(model, path.parent / f"onnx/{name}.onnx")
    shutil.rmtree(path.parent / "download", ignore_errors=True)
    for file in "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json":
        shutil.copyfile(hf_hub_download(SMOLLM2, file), path.parent / file)


def llama_in_pieces(path):
    """A small one, with its norms, rotations, repeated heads and attention all written out."""
    config = transformers.LlamaConfig(
        vocab_size=64,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.15,
    )
    network = transformers.LlamaForCausalLM(config)
    slots = [f"{layer}.{part}" for layer in range(2) for part in ("key", "value")]

    def step(tokens, mask, positions, *past):
        cache = transformers.DynamicCache()
        for layer in range(2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = network(tokens, mask, positions, cache, use_cache=True).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    inputs = {
        "input_ids": torch.ones(2, 3, dtype=torch.int64),
        "attention_mask": torch.tensor([[1] * 8, [0] + [1] * 7]),
        "position_ids": torch.arange(5, 8).repeat(2, 1),
    } | {f"past_key_values.{slot}": torch.randn(2, 2, 5, 16) for slot in slots}
    axes = {name: [0, 2 if "past" in name else 1] for name in inputs}
    outputs = ["logits", *(f"present.{slot}" for slot in slots)]
    trace(Recipe(network, inputs, outputs, step), path, axes)


def trace_and_answer(make_recipe, path):
    """The answer is the plain model's in float32, as ORT's CPU lacks the optimised operators."""
    recipe = recipes.with_varied_vectors(make_recipe())
    trace(recipe, path)
    inputs = {name: tensor.numpy() for name, tensor in recipe.inputs.items()}
    np.savez(path.parent.with_name("inputs.npz"), **inputs)
    np.save(
        path.parent.with_name("answer.npy"), *onnxruntime.InferenceSession(path).run(None, inputs)
    )


def convert(traced, kind, halves, path):
    """With a `kind`, through ONNX Runtime's optimiser for that."""
    if kind:
        options = FusionOptions(kind)
        options.enable_shape_inference = False  # It would copy the weights several times.
        model = optimize_model(str(traced), kind, optimization_options=options, opt_level=0)
    else:
        model = OnnxModel(onnx.load(traced))
    if halves:
        model.convert_float_to_float16(keep_io_types=True)
    model.topological_sort()
    save(model.model, path)


def plain_and_optimised(make_recipe, kind, path, *, halves=False):
    """Each step has a process of its own, to give its memory back."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        traced = Path(scratch) / "model.onnx"
        for step, *arguments in [
            (trace_and_answer, make_recipe, traced),
            (convert, traced, None, halves, path),
            (convert, traced, kind, halves, path.with_stem("optimised")),
        ]:
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
                pool.submit(step, *arguments).result()


def unet_recipe():
    """Stable Diffusion 1.5's, on the latents of a 128x128 picture."""
    network = UNet2DConditionModel(cross_attention_dim=768)
    inputs = {
        "sample": torch.randn(1, 4, 16, 16),
        "timestep": torch.tensor([500.0]),
        "encoder_hidden_states": torch.randn(1, 77, 768),
    }
    return Recipe(network, inputs, ["out_sample"], lambda *x: network(*x).sample)


def unet(path):
    plain_and_optimised(unet_recipe, "unet", path)


def vae(path):
    plain_and_optimised(partial(recipes.vae, 1, latent_size=8), "vae", path, halves=True)


RECIPES = smollm2, llama_in_pieces, unet, vae
