"""Models with their search inside, by ONNX Runtime's tools: python search_recipes.py NAME PATH"""

import importlib
import subprocess
import sys
import tempfile
import types
from contextlib import chdir
from pathlib import Path

import torch  # It has to load its own C++ library before ONNX Runtime loads another.

# The tools pass caches as tuples, which newer versions no longer take.
OLDER = "transformers==4.52.3", "tokenizers==0.21.4", "huggingface_hub==0.36.0"
GENERATION = "convert_generation --output_sequences_scores"
COMMANDS = {
    "gpt2": f"{GENERATION} -m distilbert/distilgpt2 --output out/beamsearch.onnx",
    "t5": f"{GENERATION} -m google-t5/t5-small --model_type t5 --output out/beamsearch.onnx",
    "whisper": "models.whisper.convert_to_onnx -m openai/whisper-tiny --output out --optimize_onnx "
    "--use_external_data_format --use_forced_decoder_ids --use_logits_processor "
    "--output_sequence_scores",
}


def export(name, path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
    subprocess.run([*install, "--target", "older", *OLDER], check=True)
    sys.path.insert(0, str(Path("older").resolve()))
    # Without this, Whisper's tool installs the package for a check, which it can do without.
    datasets = sys.modules["datasets"] = types.ModuleType("datasets")
    datasets.__spec__, datasets.load_dataset = torch.__spec__, None
    from onnxruntime.transformers.models.t5 import convert_to_onnx as t5
    from transformers import GPT2PreTrainedModel

    GPT2PreTrainedModel._supports_sdpa = False  # The tool writes an opset that lacks it.
    # Once optimised, a T5 has RelativePositionBias, and ONNX Runtime's CPU could not be the oracle.
    export_t5 = t5.export_onnx_models
    t5.export_onnx_models = lambda *args, **how: export_t5(*args, **how | {"optimize_onnx": False})
    Path("out").mkdir()
    module, *arguments = COMMANDS[name].split()
    tool = importlib.import_module(f"onnxruntime.transformers.{module}")
    if name == "whisper":
        tool.main(arguments)
    else:  # Its main would go on to a test that needs more packages.
        tool.convert_generation_model(tool.parse_arguments(arguments))
    for file in Path("out").glob("*beamsearch.onnx*"):
        file.rename(path if file.suffix == ".onnx" else path.with_name(file.name))


if __name__ == "__main__":
    target = Path(sys.argv[2]).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch, chdir(scratch):
        export(sys.argv[1], target)
