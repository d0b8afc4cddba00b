"""Trains with ONNX Runtime 1.19, in the environment that has it.

python -m tests.training.ort_runs generate FOLDER [TORCH_FOLDER]: artifacts and their runs
python -m tests.training.ort_runs resume FOLDER CHECKPOINT: prints the losses from there on
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx

from bench import artifacts, trainees

STEPS, HALF = 12, 6
RATE = 0.01
# The network, the loss and the optimizer.
RUNS = {
    "mlp": (trainees.mlp, "cross_entropy", "adamw"),
    "mlp_mse": (trainees.mlp, "mse", "sgd"),
    "mlp_l1": (trainees.mlp, "l1", "sgd"),
    "mlp_bce": (trainees.mlp, "bce_with_logits", "clipped_adamw"),
    "cnn": (trainees.cnn, "cross_entropy", "adamw"),
    "plain_cnn": (lambda: trainees.cnn(norm=False), "cross_entropy", "sgd"),
    "transformer": (trainees.transformer, "cross_entropy", "adamw"),
}


def open_artifacts(folder, checkpoint):
    from onnxruntime.training import api

    state = api.CheckpointState.load_checkpoint(checkpoint)
    module = api.Module(folder / "training_model.onnx", state)
    optimizer = api.Optimizer(folder / "optimizer_model.onnx", module)
    optimizer.set_learning_rate(RATE)
    return state, module, optimizer


def train(module, optimizer, batches):
    losses = []
    for batch in batches:
        losses.append(float(module(*batch)))
        optimizer.step()
        module.lazy_reset_grad()
    return losses


def record(folder, batches):
    """Saves a checkpoint half-way, and at the end the losses and the parameters."""
    state, module, optimizer = open_artifacts(folder, folder / "checkpoint")
    losses = train(module, optimizer, batches[:HALF])
    state.properties["epoch"], state.properties["note"] = 3, "half-way"
    state.save_checkpoint(state, folder / "half", include_optimizer_state=True)
    losses += train(module, optimizer, batches[HALF:])
    inputs, targets = zip(*batches, strict=True)
    parameters = module.get_contiguous_parameters(trainable_only=False).numpy()
    np.savez(folder / "run.npz", inputs=inputs, targets=targets, losses=losses, all=parameters)
    for_javascript = {"losses": losses, "all": parameters.tolist(), "batches": []}
    for batch in batches:
        tensors = [[array.dtype.name, array.ravel().tolist(), array.shape] for array in batch]
        for_javascript["batches"].append(tensors)
    (folder / "run.json").write_text(json.dumps(for_javascript))


def with_pytorchs_adamw(folder):
    """Returns a copy of the artifacts. In the generator's own AdamW, epsilon enters elsewhere."""
    copy = shutil.copytree(
        folder, folder.with_name(f"{folder.name}_like_pytorch"), dirs_exist_ok=True
    )
    model = onnx.load(copy / "optimizer_model.onnx")
    [mode] = (each for each in model.graph.node[0].attribute if each.name == "adam_mode")
    mode.i = 0
    onnx.save(model, copy / "optimizer_model.onnx")
    return copy


def generate(root, exported=None):
    if exported:
        for name in "mlp", "transformer":  # it crashes on the CNN
            model = Path(exported, f"{name}_training.onnx")
            artifacts.generate(model, root / name, "cross_entropy", "adamw")
            run = np.load(Path(exported, f"{name}.npz"))
            record(root / name, list(zip(run["inputs"], run["targets"], strict=True))[:STEPS])
        return
    for name, (network, loss, optimizer) in RUNS.items():
        (root / name).mkdir(parents=True, exist_ok=True)
        onnx.save(network(), root / name / "model.onnx")
        artifacts.generate(root / name / "model.onnx", root / name, loss, optimizer)
        batches = trainees.batches(network(), STEPS, loss=loss)
        batches = [tuple(batch.values()) for batch in batches]
        record(root / name, batches)
        if optimizer == "adamw":
            record(with_pytorchs_adamw(root / name), batches)


def resume(folder, checkpoint):
    state, module, optimizer = open_artifacts(folder, checkpoint)
    run = np.load(folder / "run.npz")
    batches = list(zip(run["inputs"], run["targets"], strict=True))[HALF:]
    properties = dict(iter(state.properties))
    print(json.dumps({"losses": train(module, optimizer, batches), "properties": properties}))


if __name__ == "__main__":
    {"generate": generate, "resume": resume}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
