"""ONNX Runtime 1.19's artifacts and checkpoints, held to what it does with them."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import sanderling
from sanderling.training import AdamW, TrainingSession
from tests.training.loops import recorded_batches, run_module, train

NAMES = ["mlp", "mlp_mse", "mlp_l1", "mlp_bce", "cnn", "plain_cnn", "transformer"]
HALF = 6

# The runtimes sum in different orders. A loss near 2 has a last bit of 2.4e-7, and each of the 12
# steps may move it by one more.
LOSS = {"atol": 3e-6, "rtol": 0}
# The largest parameters are near 1, with a last bit of 1.2e-7. An update takes some four roundings.
PARAMETER = 6e-6
# Softmax ignores the bias of the transformer's keys, so its gradient is nothing but rounding, of
# about 1e-9. Adam multiplies that by up to rate / epsilon = 1e4 in each step.
KEY_BIAS = 1.2e-4


def ort(*arguments):
    return run_module("SANDERLING_ARTIFACTS_PYTHON", "tests.training.ort_runs", *arguments)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("artefacts été")
    ort("generate", folder)
    return folder


@pytest.fixture
def open_artifacts(generated, on_provider):
    def open_on(name, checkpoint="checkpoint"):
        folder = generated / name
        models = (folder / f"{part}_model.onnx" for part in ("training", "eval", "optimizer"))
        session = TrainingSession.from_artifacts(folder / checkpoint, *models, **on_provider)
        run = np.load(folder / "run.npz")
        return session, recorded_batches(session, run), run

    return open_on


@pytest.mark.parametrize("name", NAMES)
def test_losses_and_parameters(open_artifacts, name):
    session, batches, run = open_artifacts(name)
    assert session.learning_rate == pytest.approx(1e-3)
    session.learning_rate = 0.01
    np.testing.assert_allclose(train(session, batches), run["losses"], **LOSS)
    infos = session.get_parameter_infos(False)
    ends = np.cumsum([np.prod(info.shape) for info in infos])
    errors = np.split(session.get_parameters(False) - run["all"], ends[:-1])
    for info, error in zip(infos, errors, strict=True):
        is_key_bias = (name, info.name) == ("transformer", "w6")
        assert np.abs(error).max() <= (KEY_BIAS if is_key_bias else PARAMETER), info.name


@pytest.mark.parametrize("name", ["mlp", "cnn", "transformer"])
def test_the_model_itself_trains_like_its_artifacts(generated, open_training, name):
    optimizer = AdamW(learning_rate=0.01, epsilon=1e-6)
    session = open_training(generated / name / "model.onnx", optimizer=optimizer)
    run = np.load(generated / f"{name}_like_pytorch" / "run.npz")
    losses = train(session, recorded_batches(session, run))
    np.testing.assert_allclose(losses, run["losses"], **LOSS)


@pytest.mark.parametrize("name", ["mlp", "cnn"])
def test_each_goes_on_from_the_others_checkpoint(generated, open_artifacts, tmp_path, name):
    session, batches, run = open_artifacts(name, "half")
    session.learning_rate = 0.01
    session.save_checkpoint(tmp_path / "ours")
    np.testing.assert_allclose(train(session, batches[HALF:]), run["losses"][HALF:], **LOSS)

    theirs = json.loads(ort("resume", generated / name, tmp_path / "ours"))
    assert theirs["losses"] == run["losses"][HALF:].tolist()
    assert theirs["properties"] == {"epoch": 3, "note": "half-way"}


@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_the_export_gives_the_eval_steps_loss(open_artifacts, name):
    session, batches, _ = open_artifacts(name)
    train(session, batches[:3])
    with pytest.raises(sanderling.InvalidArgument, match="gives only its loss"):
        session.export_model()
    exported = session.export_model(["y"])
    onnx.checker.check_model(exported, full_check=True)
    [y] = onnxruntime.InferenceSession(exported).run(None, {"x": batches[0]["x"]})
    chances = np.exp(y) / np.exp(y).sum(1, keepdims=True)
    loss = -np.log(chances[np.arange(len(y)), batches[0]["labels"]]).mean()
    assert session.eval_step(batches[0])[0] == pytest.approx(loss, abs=LOSS["atol"])


def test_frozen_parameters_can_be_loaded(open_artifacts):
    session, batches, run = open_artifacts("cnn")
    before = session.eval_step(batches[0])
    session.load_parameters(run["all"], trainable_only=False)
    assert np.array_equal(session.get_parameters(False), run["all"])
    assert session.eval_step(batches[0]) != before
    assert session.get_parameters().size < run["all"].size


def test_a_nominal_checkpoint_waits_for_its_values(open_artifacts):
    session, batches, run = open_artifacts("cnn", "nominal_checkpoint")
    with pytest.raises(sanderling.InvalidArgument, match="nominal"):
        session.train_step(batches[0])
    session.load_parameters(open_artifacts("cnn")[0].get_parameters(False), False)
    assert session.train_step(batches[0])[0] == pytest.approx(run["losses"][0], abs=LOSS["atol"])


def test_missing_and_mixed_up_files_are_named(generated):
    mlp, cnn = generated / "mlp", generated / "cnn"
    session = TrainingSession.from_artifacts(mlp / "checkpoint", mlp / "training_model.onnx")
    with pytest.raises(sanderling.InvalidArgument, match="no optimizer model"):
        session.optimizer_step()
    with pytest.raises(sanderling.InvalidArgument, match="no eval model"):
        session.eval_step({})
    for files, message in [
        ((cnn / "checkpoint", mlp / "training_model.onnx"), "does not fit the model"),
        ((mlp / "checkpoint", mlp / "eval_model.onnx"), "accumulates no gradients"),
        ((mlp / "checkpoint", mlp / "checkpoint"), "training model '.*checkpoint'"),
        ((mlp / "eval_model.onnx", mlp / "training_model.onnx"), "checkpoint '.*eval_model.onnx'"),
        ((mlp / "checkpoint", mlp / "training_model.onnx", None, mlp / "model.onnx"), "Gemm"),
    ]:
        with pytest.raises(sanderling.Error, match=message):
            TrainingSession.from_artifacts(*files)
