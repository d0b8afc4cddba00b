"""Writes each case's model, an input, and ORT's answer to it.

Usage: python -m bench.export FOLDER [NAME...]
"""

import multiprocessing
import os
import shutil
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import torch
from onnxruntime.quantization import QuantType, quantize_static
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.agreement import Array
from bench.export_llama import export_llama
from bench.published import PUBLISHED
from bench.recipes import recipe_for, trace
from bench.suite import CASES, CHECKED_LENGTHS, Case, cut_to, open_axes


def write_model(case: Case, path: Path) -> dict[str, Array]:
    """In float32. Returns its input."""
    if case.architecture in PUBLISHED:
        model, inputs = PUBLISHED[case.architecture]()
        shutil.copyfile(model, path)
        return inputs
    recipe = recipe_for(case)
    inputs = {name: tensor.numpy() for name, tensor in recipe.inputs.items()}
    varying = {name: {1: "tokens"} for name in inputs} if case.varies else None
    trace(recipe, path, open_axes(inputs) if case.is_open else varying)
    return inputs


def halved(array: Array) -> Array:
    return array.astype(np.float16) if array.dtype == np.float32 else array


def quantize(path: Path, inputs: dict[str, Array]) -> None:
    """With weights of 7 bits, as ONNX Runtime's products saturate otherwise without VNNI."""
    samples = iter([inputs])
    reader = SimpleNamespace(get_next=lambda: next(samples, None))
    quantize_static(
        onnx.load(path, "protobuf"),
        path,
        reader,
        per_channel=True,
        reduce_range=True,
        activation_type=QuantType.QUInt8,
    )


def export(case: Case, folder: Path) -> None:
    if case.llama:
        return export_llama(case, case.llama, folder)
    unfinished = case.model(folder).with_suffix(".part")
    try:
        write_case(case, folder, unfinished)
        unfinished.rename(case.model(folder))
    finally:
        unfinished.unlink(missing_ok=True)


def write_case(case: Case, folder: Path, unfinished: Path) -> None:
    inputs = write_model(case, unfinished)
    if case.qdq:
        quantize(unfinished, inputs)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    oracle = onnxruntime.InferenceSession(unfinished, options)
    feeds = [cut_to(length, inputs) for length in CHECKED_LENGTHS] if case.varies else [inputs]
    outputs = [output for feed in feeds for output in oracle.run(None, feed)]
    if case.float16:
        with warnings.catch_warnings(action="ignore"):
            onnx.save(convert_float_to_float16(onnx.load(unfinished)), unfinished)
        inputs, outputs = {name: halved(x) for name, x in inputs.items()}, [*map(halved, outputs)]
    np.savez(case.inputs(folder), allow_pickle=False, **inputs)
    np.savez(case.outputs(folder), *outputs)


def main() -> None:
    folder, *names = sys.argv[1:]
    cases = [CASES[name] for name in names or CASES]
    Path(folder).mkdir(parents=True, exist_ok=True)
    cores = os.cpu_count() or 1
    workers = min(len(cases), max(1, cores // 2))
    # Forked workers share the imports above, which take longer than most exports.
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), torch.set_num_threads, (cores // workers,)
    ) as pool:
        list(pool.map(partial(export, folder=Path(folder)), cases))


if __name__ == "__main__":
    main()
