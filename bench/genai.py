"""Races ONNX Runtime GenAI on our library and on its own, on WebGPU: python -m bench.genai"""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from bench import agreement
from bench.exporters import ROOT, export_missing, export_python
from bench.meters import milliseconds
from bench.report import number, table, times
from bench.suite import CASES, CHECKED_PLACES, DECODED_TOKENS, FIRST_TOKENS, PROMPT_TOKENS, Case
from bench.trial import ORT_UNCHECKED

FOLDER = ROOT / "build/bench"
MODELS = ["llama135m-q4f16-b1", "llama1b-q4f16-b1"]
ORT_SETTINGS = [ORT_UNCHECKED, ORT_UNCHECKED | {"enableGraphCapture": "1"}]


def lay_out(case: Case, options: dict[str, str], folder: Path) -> None:
    """As GenAI's builder does."""
    assert case.llama
    llama, captures = case.llama, "enableGraphCapture" in options
    model = case.capturable_model(FOLDER) if captures else case.model(FOLDER)
    for file in model, model.with_suffix(".data"):
        (folder / file.name).hardlink_to(file)
    decoder = {
        "filename": model.name,
        "session_options": {"provider_options": [{"webgpu": options}]},
        "head_size": llama.head_size,
        "hidden_size": llama.hidden,
        "num_attention_heads": llama.heads,
        "num_key_value_heads": llama.kv_heads,
        "num_hidden_layers": llama.layers,
    }
    sizes = {"context_length": PROMPT_TOKENS, "vocab_size": llama.vocabulary}
    config = {
        "model": {"type": "llama", "decoder": decoder, "eos_token_id": 0, "pad_token_id": 0}
        | sizes,
        "search": {"past_present_share_buffer": True, "max_length": PROMPT_TOKENS},
    }
    (folder / "genai_config.json").write_text(json.dumps(config))


def token_milliseconds(case: Case, folder: str) -> float:
    import onnxruntime_genai as og

    # Importing it has set this to the library that it found.
    if not os.environ["ORT_LIB_PATH"].startswith(folder):
        import onnxruntime_ep_webgpu

        ctypes.CDLL("libvulkan.so.1")
        os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
        plugin = onnxruntime_ep_webgpu.get_library_path()
        og.register_execution_provider_library("WebGpuExecutionProvider", plugin)
    model = og.Model(folder)
    if model.device_type != "WebGPU":
        sys.exit(f"it runs on {model.device_type}")
    prompt = np.load(case.inputs(FOLDER))["input_ids"][0, :FIRST_TOKENS]
    right = np.load(case.outputs(FOLDER))["logits"][CHECKED_PLACES.index(FIRST_TOKENS - 1)]

    def generate() -> float:
        parameters = og.GeneratorParams(model)
        parameters.set_search_options(min_length=PROMPT_TOKENS, do_sample=False)
        generator = og.Generator(model, parameters)
        generator.append_tokens(prompt)
        difference = agreement.difference(generator.get_logits().ravel(), right.astype(np.float32))
        if difference >= case.tolerance:
            sys.exit(f"it differs from ORT's CPU by {difference:.1e}")
        return sum(milliseconds(generator.generate_next_token) for _ in range(DECODED_TOKENS))

    generate()
    return min(generate(), generate()) / DECODED_TOKENS


def run(case: Case, options: dict[str, str], library: str | None = None) -> float:
    """In a process of its own. One that fails gives infinity."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        lay_out(case, options, Path(folder))
        command = [export_python(), "-m", "bench.genai", case.name, folder]
        if library:  # GenAI looks for it in whichever package of that name comes first.
            Path(folder, "onnxruntime/capi").mkdir(parents=True)
            Path(folder, "onnxruntime/__init__.py").touch()
            Path(folder, "onnxruntime/capi/libonnxruntime.so").symlink_to(library)
        path = os.pathsep.join([folder, os.environ.get("PYTHONPATH", "")])
        done = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": path}, stdout=subprocess.PIPE
        )
    return np.inf if done.returncode else float(done.stdout.splitlines()[-1])


def main() -> None:
    import sanderling

    export_missing(MODELS, FOLDER)
    rows = [["GenAI (ms a token)", "On our library", "On ORT", "Gain"]]
    for case in map(CASES.__getitem__, MODELS):
        ours = run(case, {}, sanderling.ort_library_path())
        theirs = min(run(case, options) for options in ORT_SETTINGS)
        rows.append([case.title, number(ours), number(theirs), times(theirs / ours)])
    print(table(rows, markdown=True))


if __name__ == "__main__":
    if sys.argv[1:]:
        print(token_milliseconds(CASES[sys.argv[1]], sys.argv[2]))
    else:
        main()
