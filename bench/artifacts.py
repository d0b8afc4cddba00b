"""Writes ONNX Runtime's training artifacts. It runs in the environment that has version 1.19.

python -m bench.artifacts MODEL FOLDER LOSS OPTIMIZER
"""

import sys
from pathlib import Path
from types import ModuleType

import onnx

# These import PyTorch, which nothing here needs.
for unused in ("amp", "optim"):
    sys.modules[f"onnxruntime.training.{unused}"] = ModuleType(unused)

import onnxruntime  # noqa: E402
from onnxruntime.training import artifacts, onnxblock  # noqa: E402

onnxruntime.set_default_logger_severity(3)

LOSSES = {
    "cross_entropy": artifacts.LossType.CrossEntropyLoss,
    "mse": artifacts.LossType.MSELoss,
    "bce_with_logits": artifacts.LossType.BCEWithLogitsLoss,
    "l1": artifacts.LossType.L1Loss,
}
OPTIMIZERS = {
    "adamw": artifacts.OptimType.AdamW,
    "sgd": artifacts.OptimType.SGD,
    "clipped_adamw": onnxblock.optim.AdamW(
        betas=(0.8, 0.99), weight_decay=0.1, clip_grad=onnxblock.optim.ClipGradNorm(0.5)
    ),
}


def generate(path: Path, folder: Path, loss: str, optimizer: str) -> None:
    """All float weights train, but for BatchNorm's statistics."""
    model = onnx.load(path)
    norms = [node for node in model.graph.node if node.op_type == "BatchNormalization"]
    frozen = [name for node in norms for name in node.input[3:]]
    floats = [w for w in model.graph.initializer if w.data_type == w.FLOAT and w.dims]
    folder.mkdir(parents=True, exist_ok=True)
    artifacts.generate_artifacts(
        model,
        requires_grad=[weight.name for weight in floats if weight.name not in frozen],
        frozen_params=frozen,
        loss=LOSSES[loss],
        optimizer=OPTIMIZERS[optimizer],
        artifact_directory=folder,
        nominal_checkpoint=True,
    )


if __name__ == "__main__":
    generate(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3], sys.argv[4])
