"""Stable Diffusion 1.5's UNet and float16 VAE decoder, with random weights."""

import numpy as np
import onnx
import pytest

from bench import agreement

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("form", ["model", "optimised"])
@pytest.mark.parametrize(
    ("recipe", "tolerance"), [("unet", agreement.FLOAT32), ("vae", agreement.FLOAT16)]
)
def test_it_agrees_with_the_plain_model(zoo, open_session, provider, recipe, tolerance, form):
    path = zoo.exported(recipe).with_stem(form)
    nodes = onnx.load(path, load_external_data=False).graph.node
    assert ({"GroupNorm", "NhwcConv"} <= {node.op_type for node in nodes}) == (form == "optimised")

    session = open_session(path, provider)
    (answer,) = session.run(None, dict(np.load(path.with_name("inputs.npz"))))
    assert agreement.difference(answer, np.load(path.with_name("answer.npy"))) < tolerance
    assert not [step for step in session.get_steps() if "Softmax" in step.op]
