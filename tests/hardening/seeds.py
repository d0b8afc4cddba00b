"""Writes first inputs for the fuzzers: python -m tests.hardening.seeds FOLDER"""

import sys
from pathlib import Path

import onnx
from onnx_cases import CASES
from random_graphs import sample

from bench import trainees
from tests.training.test_checkpoints import RELEASED
from tests.web.fixtures import SMALL, parse

LARGEST = 16 << 10
RANDOM_GRAPHS = 200


def with_inputs_inside(model, folder):
    """All but the first, so that axes, pads and indices can be mutated."""
    for i, declared in list(enumerate(model.graph.input))[:0:-1]:
        path = folder / f"input_{i}.pb"
        if declared.type.HasField("tensor_type") and path.exists():
            model.graph.initializer.append(onnx.load_tensor(path))
            model.graph.initializer[-1].name = declared.name
            del model.graph.input[i]
    return model


def models():
    for name, case in CASES.items():
        if "expanded" not in name:
            model = onnx.load(Path(case.model_dir, "model.onnx"))
            yield with_inputs_inside(model, Path(case.model_dir, "test_data_set_0"))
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
