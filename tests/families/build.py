"""Writes FOLDER/FAMILY/BUILD/*.onnx with ORT GenAI's model builder: build.py FOLDER [FAMILY...]"""

import contextlib
import io
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

from tests.families.builds import FAMILIES, builds_of
from tests.families.networks import make_network

# The builder is a script, which imports its parts from beside itself.
sys.path.insert(0, str(Path(find_spec("onnxruntime_genai").origin).parent / "models"))
import builder
import builders


def kinds_of(base):
    return [base, *(kind for child in base.__subclasses__() for kind in kinds_of(child))]


def experts_of(model, layer, decode):
    experts = model.weights.model.layers[layer].mlp.experts
    return experts.gate_up_proj.mT, experts.down_proj.mT


def build(family, settings, folder):
    """The builder gets the network from memory, and writes no tokenizer or configuration."""
    network = make_network(family)
    details = {"extra_kwargs": {}, "hf_name": family, "hf_config": network.config}
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(mock.patch.object(builder, "get_hf_details", return_value=details))
        results = {"load_weights": network, "make_genai_config": None, "save_processing": None}
        for kind in kinds_of(builders.Model):
            for name in results.keys() & vars(kind).keys():
                stack.enter_context(mock.patch.object(kind, name, return_value=results[name]))
        # It would read these again from the checkpoint's files.
        stack.enter_context(
            mock.patch.object(builders.GPTOSSModel, "load_mxfp4_experts", experts_of)
        )
        arguments = family, scratch, str(folder), settings.precision, settings.target, scratch
        options = builder.parse_extra_options(*arguments, list(settings.options))
        builder.create_model(*arguments, **options)


if __name__ == "__main__":
    for family in sys.argv[2:] or FAMILIES:
        for name, settings in builds_of(family).items():
            build(family, settings, Path(sys.argv[1], family, name))
