"""Adapters for what PyTorch and ORT GenAI's model builder write, against PyTorch's gradients."""

import numpy as np
import pytest

from bench import agreement
from sanderling.training import SGD, Lora
from tests.lora.probing import active, loss_and_gradients, randomize
from tests.lora.two_layers import run_in_onnxruntime
from tests.training.loops import run_module

pytestmark = pytest.mark.slow

TOLERANCES = {
    "pytorch": agreement.FLOAT32,
    "fp32": agreement.FLOAT32,
    "fp16": agreement.FLOAT16,
    "int4": agreement.FOUR_BIT,
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llamas")
    run_module("SANDERLING_EXPORT_PYTHON", "tests.lora.exports", folder)
    return folder


def weights_gradient(expected, layer):
    """The builder renames the attention module, and may join Q, K and V."""
    module, _, last = layer.replace(".attn.", ".self_attn.").rpartition(".")
    parts = [f"{part}_proj" for part in "qkv"] if last == "qkv_proj" else [last]
    return np.hstack([expected[f"{module}.{part}.weight"] for part in parts])


@pytest.mark.parametrize("way", TOLERANCES)
def test_against_pytorch(exported, open_training, open_session, provider, tmp_path, way):
    expected, tolerance = dict(np.load(exported / "expected.npz")), TOLERANCES[way]
    session = open_training(exported / way / "model.onnx", lora=Lora(rank=4), optimizer=SGD())
    batch = {}
    for x in session.get_inputs():
        empty = np.zeros((2, 2, 0, 16), np.float16 if "16" in x.type else np.float32)
        batch[x.name] = expected.get(x.name, empty)

    # With one factor at zero the model is PyTorch's, and that factor's gradient follows from W's.
    factors = randomize(session)
    assert len(factors) in (2 * 2 * 7, 2 * 2 * 5)
    for zeroed, other in ("AB", "BA"):
        kept = [x.ravel() * (f"lora_{other}" in name) for name, x in factors.items()]
        session.load_parameters(np.concatenate(kept))
        loss, gradients = loss_and_gradients(session, batch)
        assert loss == pytest.approx(expected["loss"], rel=tolerance)
        for layer in {name.partition(".lora_")[0] for name in factors}:
            whole, factor = (
                weights_gradient(expected, layer),
                factors[f"{layer}.lora_{other}.weight"],
            )
            wanted = whole @ factor.T if zeroed == "A" else factor.T @ whole
            actual = gradients[f"{layer}.lora_{zeroed}.weight"]
            assert agreement.difference(actual, wanted) < tolerance, layer

    randomize(session)
    (trained,) = session.eval_step(batch, ["logits"])
    model, path, counted = session.export_model(), tmp_path / "adapter", batch.pop("labels") >= 0
    session.save_adapter(path)
    (ours,) = open_session(model, provider).run(["logits"], batch, active(path))
    for logits in ours, run_in_onnxruntime(model, batch, path):
        assert agreement.difference(logits[counted], trained[counted]) < tolerance
