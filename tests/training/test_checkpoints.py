from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

import sanderling
from bench import trainees
from sanderling.training import SGD, AdamW, TrainingSession
from tests.training.loops import train

RELEASED = Path(__file__).parent / "released"


def noisy():
    """It has every kind of state: BatchNorm's statistics, and Dropout's stream."""
    net = trainees.Network(TensorProto.FLOAT, 1, 4, 4)
    x = net.op("Flatten", net.op("Relu", net.conv("x", 1, 2, norm=True)))
    net.dense(net.op("Dropout", x, net.constant(np.array(0.25, np.float32))), 32, 3)
    return net.model(3)


@pytest.mark.parametrize("optimizer", [AdamW(weight_decay=0.1), SGD(momentum=0.9), SGD()], ids=repr)
@pytest.mark.parametrize("mid_step", [False, True])
def test_going_on_equals_never_stopping(open_training, tmp_path, optimizer, mid_step):
    batches = trainees.batches(noisy(), 8)
    first = open_training(noisy(), optimizer=optimizer, seed=5)
    first.learning_rate = 0.02
    train(first, batches[:3])
    if mid_step:
        first.train_step(batches[3])
    first.save_checkpoint(tmp_path / "étape 3")
    second = open_training(noisy(), optimizer=optimizer, checkpoint=tmp_path / "étape 3")
    assert train(second, batches[4:]) == train(first, batches[4:])
    assert second.checkpoint() == first.checkpoint()


@pytest.mark.parametrize(
    "path", sorted(RELEASED.rglob("*.checkpoint")), ids=lambda path: str(path.relative_to(RELEASED))
)
def test_a_released_checkpoint_opens_whole(open_training, path):
    """Each was saved between a train step and its optimizer step. Never write one again.

    The one in `constants` trains what is no weight by default now: a mean, a deviation, a mask, a
    scale and a buffer. It also has two norms' scales as the one that the exporter made of them.
    """
    expected = np.load(path.with_suffix(".npz"))
    session = open_training(path.parent / "model.onnx", checkpoint=path)
    assert np.array_equal(session.get_parameters(False), expected["parameters"])
    assert session.learning_rate == pytest.approx(0.02)
    batches = [
        {"x": x, "labels": y} for x, y in zip(expected["x"], expected["labels"], strict=True)
    ]
    np.testing.assert_allclose(train(session, batches), expected["losses"], atol=1e-5)


def test_any_damage_is_refused_by_name(tmp_path):
    model, path = noisy().SerializeToString(), tmp_path / "saved"
    session = TrainingSession(model, "cross_entropy")
    train(session, trainees.batches(noisy(), 1))
    whole, random = session.checkpoint(), np.random.default_rng(0)
    damaged = [whole[:length] for length in (0, 7, 100, len(whole) - 1)] + [whole + b"\0"]
    for at in random.integers(64, len(whole), 100):
        damaged.append(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
    for contents in damaged:
        path.write_bytes(contents)
        with pytest.raises(sanderling.InvalidModel, match=r"cannot read the checkpoint '.*saved'"):
            TrainingSession(model, "cross_entropy", checkpoint=path)


def test_a_save_that_fails_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    session = TrainingSession(noisy().SerializeToString(), "cross_entropy")
    path = tmp_path / "saved"
    path.write_bytes(b"the old one")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(sanderling.Error, match=r"cannot write '.*saved': File too large"):
            session.save_checkpoint(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"the old one"


def test_what_was_trained_stays_when_other_weights_train():
    model, batches = trainees.mlp().SerializeToString(), trainees.batches(trainees.mlp(), 2)
    first = TrainingSession(model, "cross_entropy", trainable=["w0"])
    train(first, batches)
    same = TrainingSession(model, "cross_entropy", checkpoint=first.checkpoint())
    assert [weight.name for weight in same.get_parameter_infos()] == ["w0"]
    other = TrainingSession(model, "cross_entropy", trainable=["w4"], checkpoint=first.checkpoint())
    assert other.eval_step(batches[0])[0] == pytest.approx(first.eval_step(batches[0])[0])
    assert [weight.name for weight in other.get_parameter_infos(False)] == ["w0", "w4"]


def test_one_that_does_not_fit_is_refused():
    model = trainees.mlp().SerializeToString()
    session = TrainingSession(model, "cross_entropy")
    train(session, trainees.batches(trainees.mlp(), 1))
    wider = trainees.mlp(width=20).SerializeToString()
    with pytest.raises(sanderling.InvalidArgument, match=r"'w0'.*\[16, 12\].*\[20, 12\]"):
        TrainingSession(wider, "cross_entropy", checkpoint=session.checkpoint())
    with pytest.raises(sanderling.InvalidArgument, match="another kind of optimizer"):
        TrainingSession(model, "cross_entropy", optimizer=SGD(), checkpoint=session.checkpoint())
