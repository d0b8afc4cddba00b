"""Writes first inputs for the fuzzers: python -m tests.hardening.seeds FOLDER"""

import sys
from pathlib import Path

from onnx import numpy_helper
from onnx_cases import CASES
from random_graphs import sample

from bench import trainees
from tests.training.test_checkpoints import RELEASED
from tests.web.fixtures import SMALL, parse

LARGEST = 16 << 10
RANDOM_GRAPHS = 200


def with_inputs_inside(case):
    """All but the first, so that axes, pads and indices can be mutated."""
    model = case.copy_of_model()
    for i, declared in list(enumerate(model.graph.input))[:0:-1]:
        if declared.type.HasField("tensor_type") and declared.name in case.inputs:
            tensor = numpy_helper.from_array(case.inputs[declared.name], declared.name)
            model.graph.initializer.append(tensor)
            del model.graph.input[i]
    return model


def models():
    yield from (with_inputs_inside(case) for name, case in CASES.items() if "expanded" not in name)
    yield from (sample(seed).model for seed in range(RANDOM_GRAPHS))
    yield from map(parse, SMALL.values())
    yield from (trainees.mlp(), trainees.cnn(), trainees.transformer())


def main(root):
    for kind in "model", "checkpoint":
        (root / kind).mkdir(parents=True, exist_ok=True)
    for number, model in enumerate(models()):
        if model.ByteSize() <= LARGEST:
            (root / f"model/seed-{number}").write_bytes(model.SerializeToString())
    for path in RELEASED.glob("*.checkpoint"):
        (root / f"checkpoint/{path.stem}").write_bytes(path.read_bytes())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
