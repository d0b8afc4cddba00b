"""Writes models, with inputs and the right outputs, in the form that cases.mjs reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from bench.agreement import Array
from bench.suite import Case

JS_TYPES = {
    *("float16", "float32", "float64", "bool", "object"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (4, 8, 16, 32, 64)),
}


def bytes_of(array: Array) -> bytes:
    if not array.dtype.name.endswith("int4"):
        return array.tobytes()
    halves = np.append(array.astype(np.int8).ravel() & 15, [0] * (array.size % 2)).astype(np.uint8)
    return (halves[0::2] | halves[1::2] << 4).tobytes()


def link(place: Path, target: Path) -> None:
    place.parent.mkdir(parents=True, exist_ok=True)
    place.unlink(missing_ok=True)
    place.symlink_to(target.resolve())


class Cases:
    """A folder with cases.json, the tensors' elements in cases.bin, and links to the models."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cases: dict[str, Any] = {}
        self.elements = bytearray()

    def add(
        self,
        name: str,
        model: Path,
        inputs: dict[str, Array],
        outputs: dict[str, Array] | None = None,
        **notes: object,
    ) -> None:
        """Without `outputs`, ONNX Runtime's CPU gives them."""
        if outputs is None:
            import onnxruntime  # Not into the process that times Sanderling.

            options = onnxruntime.SessionOptions()
            options.log_severity_level = 3
            oracle = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
            names = [output.name for output in oracle.get_outputs()]
            outputs = dict(zip(names, oracle.run(None, inputs), strict=True))
        link(self.folder / f"{name}.onnx", model)
        self.cases[name] = {
            "inputs": {key: self.describe(array) for key, array in inputs.items()},
            "outputs": {key: self.describe(array) for key, array in outputs.items()},
            **notes,
        }

    def describe(self, array: Array) -> dict[str, object]:
        if array.dtype == object:
            return {"type": "string", "dims": array.shape, "strings": array.ravel().tolist()}
        start = len(self.elements)
        self.elements += bytes_of(array)
        return {"type": array.dtype.name, "dims": array.shape, "range": [start, len(self.elements)]}

    def save(self) -> None:
        (self.folder / "cases.json").write_text(json.dumps(self.cases))
        (self.folder / "cases.bin").write_bytes(self.elements)


def write_for_scripts(case: Case, folder: Path) -> Path:
    """Returns a folder with this one case. Its outputs are known by their order."""
    cases = Cases(folder / "scripts" / case.name)
    inputs, outputs = (dict(np.load(file)) for file in (case.inputs(folder), case.outputs(folder)))
    cases.add(case.name, case.model(folder), inputs, outputs, tolerance=case.tolerance)
    cases.save()
    return cases.folder
