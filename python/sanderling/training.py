"""Trains an ONNX model, or ONNX Runtime's training artifacts, on the device at hand."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from sanderling import _arrays, _core, _info, _providers
from sanderling._errors import InvalidArgument
from sanderling._feeds import inputs_of
from sanderling._info import NodeArg, Statistics, Step
from sanderling._options import SessionOptions

__all__ = ["SGD", "AdamW", "Lora", "TrainingSession"]

_Path: TypeAlias = str | os.PathLike[str]
_File: TypeAlias = _Path | bytes


@dataclass(frozen=True, kw_only=True)
class _Optimizer:
    learning_rate: float = 1e-3
    weight_decay: float = 0
    max_gradient_norm: float = 0
    """If positive, the gradients are scaled down until the L2 norm of them all is no larger."""


@dataclass(frozen=True, kw_only=True)
class AdamW(_Optimizer):
    """Updates as PyTorch's does."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8


@dataclass(frozen=True, kw_only=True)
class SGD(_Optimizer):
    """Updates as PyTorch's does."""

    momentum: float = 0


@dataclass(frozen=True, kw_only=True)
class Lora:
    """Each target layer `x @ W` gains `x @ A @ B * alpha / rank`, and only A and B are trained."""

    rank: int = 8
    alpha: float | None = None
    """By default the rank."""
    targets: Sequence[str] | None = None
    """Linear layers, such as "q_proj". By default all but the output layers."""


def _native_lora(lora: Lora | Mapping[str, Any]) -> _core.Lora:
    if isinstance(lora, Mapping) and lora.keys() <= {setting.name for setting in fields(Lora)}:
        lora = Lora(**lora)
    if not isinstance(lora, Lora):
        raise InvalidArgument(f"lora has a rank, an alpha and targets, and is not {lora!r}")
    if not isinstance(lora.rank, int | np.integer) or abs(lora.rank) >= 2**31:
        raise InvalidArgument(f"the rank should be a small whole number, not {lora.rank!r}")
    alpha = None if lora.alpha is None else float(lora.alpha)
    return _core.Lora(int(lora.rank), alpha, None if lora.targets is None else _names(lora.targets))


def _native_optimizer(optimizer: AdamW | SGD) -> _core.Optimizer:
    if not isinstance(optimizer, AdamW | SGD):
        raise InvalidArgument(f"the optimizer is AdamW(...) or SGD(...), not {optimizer!r}")
    native = _core.Optimizer()
    if isinstance(optimizer, SGD):
        native.kind = _core.OptimizerKind.sgd
    for name, value in asdict(optimizer).items():
        setattr(native, name, float(value))
    return native


def _file(file: _File | None) -> tuple[bytes, bool] | None:
    if isinstance(file, bytes | bytearray | memoryview):
        return bytes(file), False
    return None if file is None else (os.fsencode(file), True)


def _names(names: Sequence[str] | None) -> list[str]:
    if isinstance(names, str):
        raise InvalidArgument(f"names must be in a list, such as ['{names}']")
    return list(names or ())


def _session_options(
    options: SessionOptions | None, providers: _providers.Providers | None
) -> _core.SessionOptions:
    return (options or SessionOptions())._native(_providers.choices(providers, None))


class TrainingSession:
    """The training state stays on the device. A failed call changes nothing."""

    def __init__(
        self,
        model: _File,
        loss: str,
        *,
        optimizer: AdamW | SGD | None = None,
        trainable: Sequence[str] | None = None,
        lora: Lora | Mapping[str, Any] | None = None,
        checkpoint: _File | None = None,
        prediction: str = "",
        target: str = "",
        class_axis: int | None = None,
        seed: int = 0,
        sess_options: SessionOptions | None = None,
        providers: _providers.Providers | None = None,
    ) -> None:
        """`loss` is cross_entropy, mse, bce_with_logits, l1, or one of the model's outputs.

        `trainable` has the names of weights, modules or nodes, or patterns with * and ?.
        With `lora`, an adapter is trained in their place.
        """
        names = [_core.TrainingOptions.default_weights] if trainable is None else _names(trainable)
        rule = _native_optimizer(optimizer or AdamW())
        adapter = None if lora is None else _native_lora(lora)
        training = _core.TrainingOptions(
            loss, names, rule, prediction, target, class_axis, seed % 2**64, adapter
        )
        self._native = _core.TrainingSession.from_model(
            _file(model), _file(checkpoint), training, _session_options(sess_options, providers)
        )

    @classmethod
    def from_artifacts(
        cls,
        checkpoint: _File,
        train_model: _File,
        eval_model: _File | None = None,
        optimizer_model: _File | None = None,
        *,
        sess_options: SessionOptions | None = None,
        providers: _providers.Providers | None = None,
    ) -> TrainingSession:
        """From the files that ONNX Runtime's `generate_artifacts` writes."""
        session = cls.__new__(cls)
        files = [_file(file) for file in (checkpoint, train_model, eval_model, optimizer_model)]
        options = _session_options(sess_options, providers)
        session._native = _core.TrainingSession.from_artifacts(files, options)
        return session

    def train_step(
        self, input_feed: Mapping[str, Any], output_names: Sequence[str] | None = None
    ) -> list[_arrays.Array]:
        """Returns the loss first, and adds its gradients to those since the last reset."""
        inputs = _tensors(input_feed, self._native.train_model())
        return [_arrays.to_array(y) for y in self._native.train_step(inputs, _names(output_names))]

    def eval_step(
        self, input_feed: Mapping[str, Any], output_names: Sequence[str] | None = None
    ) -> list[_arrays.Array]:
        """Returns the loss and the model's outputs, without Dropout and with running statistics."""
        inputs = _tensors(input_feed, self._native.eval_model())
        return [_arrays.to_array(y) for y in self._native.eval_step(inputs, _names(output_names))]

    def optimizer_step(self) -> None:
        self._native.optimizer_step()

    def reset_gradients(self) -> None:
        """The next train step starts the sums afresh."""
        self._native.reset_gradients()

    @property
    def learning_rate(self) -> float:
        return self._native.learning_rate()

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._native.set_learning_rate(float(rate))

    def get_parameter_infos(self, trainable_only: bool = True) -> list[NodeArg]:
        """The others are BatchNorm's statistics and a checkpoint's frozen parameters."""
        return [_info.node_arg(value) for value in self._native.parameter_infos(trainable_only)]

    def get_parameters(self, trainable_only: bool = True) -> npt.NDArray[np.float32]:
        """A copy of those, one after another."""
        return _arrays.to_array(self._native.parameters(trainable_only))

    def load_parameters(self, parameters: npt.ArrayLike, trainable_only: bool = True) -> None:
        floats = _arrays.to_tensor(np.asarray(parameters, np.float32))
        self._native.load_parameters(floats, trainable_only)

    def checkpoint(self) -> bytes:
        """In ONNX Runtime's format, with all that it takes to go on as if without a stop."""
        return self._native.checkpoint()

    def save_checkpoint(self, path: _Path) -> None:
        """Replaces the file whole, or leaves it as it was."""
        self._native.save_checkpoint(os.fsencode(path))

    def export_model(self, output_names: Sequence[str] | None = None) -> bytes:
        """Ordinary ONNX. By default it has the eval step's outputs that follow the loss.

        With `lora` it is the model as it was, with overridable initializers that take an adapter.
        """
        return self._native.export_model(_names(output_names))

    def save_model(self, path: _Path, output_names: Sequence[str] | None = None) -> None:
        """Exports to a file, as `save_checkpoint` writes one."""
        self._native.save_model(os.fsencode(path), _names(output_names))

    def export_adapter(self) -> bytes:
        """With `lora`, the contents of an `.onnx_adapter` file for the exported model."""
        return self._native.export_adapter()

    def save_adapter(self, path: _Path) -> None:
        """Exports it to a file, as `save_checkpoint` writes one."""
        self._native.save_adapter(os.fsencode(path))

    def get_inputs(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._native.train_model().inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._native.train_model().outputs]

    def get_eval_outputs(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._native.eval_model().outputs]

    def get_device_name(self) -> str:
        return self._native.device().name

    def get_steps(self) -> list[Step]:
        """The kernels of a train step."""
        return [_info.copy_fields(Step, step) for step in self._native.steps()]

    def get_statistics(self) -> Statistics:
        return _info.copy_fields(Statistics, self._native.statistics())


def _tensors(feed: Mapping[str, Any], model: _core.ModelInfo) -> dict[str, _core.Tensor]:
    tensors = {}
    for name, value in inputs_of(feed, {value.name: value for value in model.inputs}).items():
        if not isinstance(value, _core.Tensor):
            raise InvalidArgument(f"input '{name}' should be a tensor")
        tensors[name] = value
    return tensors
