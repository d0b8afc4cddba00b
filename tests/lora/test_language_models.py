"""Adapters for a 4-bit Llama, in each of the forms that exporters give it."""

from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from bench import agreement
from bench.llama import Writer
from sanderling.training import SGD, Lora
from tests.language.llamas import FORMS, TINY
from tests.lora.probing import active, loss_and_gradients, randomize
from tests.lora.two_layers import run_in_onnxruntime
from tests.training.loops import train


def batch_for(session, llama, lengths=(7, 4)):
    """Rows that are padded on the right, and empty caches."""
    tokens = np.random.default_rng(0).integers(
        0, llama.vocabulary, (len(lengths), max(lengths) + 1)
    )
    positions = np.tile(np.arange(max(lengths)), (len(lengths), 1))
    is_filled = positions < np.array(lengths)[:, None]
    offered = {
        "input_ids": tokens[:, :-1],
        "attention_mask": is_filled.astype(np.int64),
        "position_ids": positions,
        "labels": np.where(is_filled, tokens[:, 1:], -100),
    }
    return {x.name: offered.get(x.name, llama.cache(0, len(lengths))) for x in session.get_inputs()}


def cross_entropy(logits, labels):
    rows = logits[labels >= 0].astype(float)
    return np.mean(np.log(np.exp(rows).sum(1)) - rows[range(len(rows)), labels[labels >= 0]])


@pytest.mark.parametrize("form", FORMS)
def test_gradients_are_the_slopes_of_onnx_runtimes_loss(open_training, slow_on_gpu, form):
    slow_on_gpu()
    session = open_training(form(TINY).model(), lora=Lora(rank=4), optimizer=SGD())
    factors, batch = randomize(session), batch_for(session, TINY)
    loss, gradients = loss_and_gradients(session, batch)
    oracle = onnxruntime.InferenceSession(session.export_model(["logits"]))
    feed = {x.name: batch[x.name] for x in oracle.get_inputs()}

    def loss_with(changes):
        return cross_entropy(oracle.run(None, feed | factors | changes)[0], batch["labels"])

    assert loss == pytest.approx(loss_with({}), rel=1e-5)
    random, step = np.random.default_rng(0), 2e-3
    for name, gradient in gradients.items():
        # Along the gradient its size shows, and along a random direction all that it lacks.
        size = float(np.linalg.norm(gradient))
        noise = random.standard_normal(gradient.shape, np.float32)
        for direction in gradient / size, noise / np.linalg.norm(noise):
            ahead, behind = (
                loss_with({name: factors[name] + h * direction}) for h in (step, -step)
            )
            slope = (ahead - behind) / (2 * step)
            assert slope == pytest.approx(np.sum(gradient * direction), abs=size * 5e-3), name


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_it_learns_a_text(open_training, open_session, provider, slow_on_gpu, tmp_path, dtype):
    slow_on_gpu()
    llama = replace(TINY, dtype=dtype)
    session = open_training(Writer(llama).model(), lora=Lora(alpha=16))
    session.learning_rate = 0.01
    batch = batch_for(session, llama, [9])
    losses = train(session, [batch] * 30)
    assert losses[-1] < losses[0] / 20

    model, path = session.export_model(), tmp_path / "adapter"
    session.save_adapter(path)
    labels = batch.pop("labels")
    (logits,) = open_session(model, provider).run(["logits"], batch, active(path))
    assert np.array_equal(logits.argmax(2), labels)
    tolerance = agreement.FLOAT16 if dtype == "float16" else agreement.FLOAT32
    assert agreement.difference(logits, run_in_onnxruntime(model, batch, path)) < tolerance


def test_memory_stays_far_below_that_of_dequantised_weights(open_training, slow_on_gpu):
    slow_on_gpu()
    llama = replace(TINY, layers=4, head_size=64, intermediate=512, vocabulary=512)
    model = Writer(llama).model()
    session = open_training(model, lora=Lora(rank=2))
    train(session, [batch_for(session, llama, [4])])
    compiles = session.get_statistics().compiles
    train(session, [batch_for(session, llama, [5])])
    assert session.get_statistics().compiles == compiles

    stored, statistics = model.ByteSize(), session.get_statistics()
    assert statistics.weight_bytes < 1.1 * stored
    dequantised = 4 * sum(2 * len(x.raw_data) for x in model.graph.initializer if len(x.dims) == 3)
    assert statistics.plan_bytes < dequantised / 2
