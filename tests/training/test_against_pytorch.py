"""Models as PyTorch exports them follow its losses for 20 steps."""

import numpy as np
import pytest

from sanderling.training import SGD, AdamW, TrainingSession
from tests.training.loops import recorded_batches, run_module, train

pytestmark = pytest.mark.slow

ADAMW = {"learning_rate": 3e-3, "epsilon": 1e-6, "weight_decay": 0.05}
MOMENTUM = {"learning_rate": 0.05, "momentum": 0.9, "weight_decay": 0.01}
RUNS = {
    "mlp": ("cross_entropy", AdamW(**ADAMW)),
    "mlp_mse": ("mse", SGD(**MOMENTUM, max_gradient_norm=0.5)),
    "mlp_l1": ("l1", SGD(**MOMENTUM)),
    "mlp_bce": ("bce_with_logits", AdamW(**ADAMW, max_gradient_norm=0.1)),
    "cnn": ("cross_entropy", SGD(**MOMENTUM)),
    "transformer": ("cross_entropy", AdamW(**ADAMW, max_gradient_norm=1)),
    "recurrent": ("cross_entropy", AdamW(**ADAMW)),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    run_module("SANDERLING_EXPORT_PYTHON", "tests.training.torch_runs", folder)
    return folder


@pytest.fixture(scope="module")
def generated(exported):
    folder = exported / "artifacts"
    run_module(
        "SANDERLING_ARTIFACTS_PYTHON", "tests.training.ort_runs", "generate", folder, exported
    )
    return folder


@pytest.mark.parametrize("mode", ["", "_training"])
@pytest.mark.parametrize("name", RUNS)
def test_losses(exported, open_training, name, mode):
    loss, optimizer = RUNS[name]
    session = open_training(exported / f"{name}{mode}.onnx", loss, optimizer=optimizer)
    run = np.load(exported / f"{name}.npz")
    losses = train(session, recorded_batches(session, run))
    np.testing.assert_allclose(losses, run["losses"], atol=1e-4)


@pytest.mark.parametrize("name", ["mlp", "transformer"])
def test_artifacts_of_those_models(generated, on_provider, name):
    files = ("checkpoint", "training_model.onnx", "eval_model.onnx", "optimizer_model.onnx")
    session = TrainingSession.from_artifacts(*(generated / name / f for f in files), **on_provider)
    session.learning_rate = 0.01
    run = np.load(generated / name / "run.npz")
    losses = train(session, recorded_batches(session, run))
    np.testing.assert_allclose(losses, run["losses"], atol=1e-4)
