"""In what PyTorch exports, the weights are the module's parameters."""

import numpy as np
import pytest

from sanderling.training import TrainingSession
from tests.training.loops import run_module

pytestmark = pytest.mark.slow

NAMES = ["vision", "text", "series"]
WAYS = ["dynamo", "script", "unfolded"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    run_module("SANDERLING_EXPORT_PYTHON", "tests.training.torch_exports", folder)
    return folder


def open_export(path, **options):
    return TrainingSession(path, "mse", providers=["cpu"], **options)


def numbers_in(path, prefix=""):
    """Exporters turn and join matrices, but keep their numbers."""
    with np.load(path) as parameters:
        return {x for key in parameters if key.startswith(prefix) for x in parameters[key].flat}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", NAMES)
def test_the_default_is_the_parameters(exported, name, way):
    session = open_export(exported / f"{name}.{way}.onnx")
    assert set(session.get_parameters()) == numbers_in(exported / f"{name}.npz")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("name", "module"),
    [("vision", "norm"), ("text", "blocks.1"), ("text", "blocks.2.qkv.weight"), ("series", "lstm")],
)
def test_a_module_by_its_name(exported, name, module, way):
    session = open_export(exported / f"{name}.{way}.onnx", trainable=[module])
    assert set(session.get_parameters()) == numbers_in(exported / f"{name}.npz", module)


@pytest.mark.parametrize("way", WAYS)
def test_new_norms_are_equal_and_yet_apart(exported, way):
    session = open_export(exported / f"new_text.{way}.onnx", trainable=["*.norm"])
    assert {weight.name for weight in session.get_parameter_infos()} == {
        f"blocks.{i}.norm.{part}" for i in range(3) for part in ("weight", "bias")
    }
