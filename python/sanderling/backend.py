"""Sanderling as an ONNX backend, for `onnx.backend.test` and others. It needs the `onnx` package.

The device is "CPU", "WEBGPU" or "CUDA". `providers` and `sess_options` go on to the session.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from sanderling import _providers
from sanderling._errors import InvalidArgument
from sanderling._session import InferenceSession

__all__ = [
    "Backend",
    "BackendRep",
    "is_compatible",
    "prepare",
    "run",
    "run_model",
    "run_node",
    "supports_device",
]


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    values = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(values) != len(names):
        raise InvalidArgument(f"the model takes {len(names)} inputs, but {len(values)} were given")
    return dict(zip(names, values, strict=True))


def _declare(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        kind = onnx.helper.np_dtype_to_tensor_dtype(np.asarray(value[0] if value else []).dtype)
        return onnx.helper.make_tensor_sequence_value_info(name, kind, None)
    array = np.asarray(value)
    kind = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    return onnx.helper.make_tensor_value_info(name, kind, array.shape)


class BackendRep(base.BackendRep):
    """A prepared model."""

    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a list in the model's order, a dict, or the only input."""
        names = [value.name for value in self.session.get_inputs()]
        return tuple(self.session.run(None, _by_name(names, inputs)))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        provider = _providers.ORT_NAMES.get(device.partition(":")[0].lower())
        return provider == _providers.CPU or provider in _providers.get_available_providers()

    @classmethod
    def prepare(
        cls,
        model: onnx.ModelProto | bytes | str | os.PathLike[str],
        device: str = "CPU",
        **kwargs: Any,
    ) -> BackendRep:
        source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
        providers = kwargs.get("providers") or [device.partition(":")[0].lower()]
        return BackendRep(InferenceSession(source, kwargs.get("sess_options"), providers))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: object = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Runs one node, by default in the newest opset."""
        feed = _by_name([name for name in node.input if name], inputs)
        graph = onnx.helper.make_graph(
            [node],
            node.op_type,
            [_declare(name, value) for name, value in feed.items()],
            [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        newest = 1 if node.domain else onnx.defs.get_schema(node.op_type).since_version
        opset = onnx.helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        model = onnx.helper.make_model(graph, opset_imports=[opset])
        return cls.prepare(model, device, **kwargs).run(feed)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run = run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
