"""Inputs and outputs that are named once and then stay where they are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy.typing as npt

from sanderling import _arrays, _core
from sanderling._errors import InvalidArgument
from sanderling._options import RunOptions
from sanderling._value import OrtValue, device_named, from_pointer

if TYPE_CHECKING:
    from sanderling._session import InferenceSession


class IOBinding:
    """The arguments of `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: InferenceSession) -> None:
        self._device = session._native.device().device
        self._inputs: dict[str, OrtValue] = {}
        # Where each output goes, and for some the caller's value to fill.
        self._devices: dict[str, _core.Device] = {}
        self._targets: dict[str, OrtValue] = {}
        self._results: list[OrtValue] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: _arrays.Array) -> None:
        self._inputs[name] = OrtValue(_arrays.to_tensor(arr_on_cpu))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: int | npt.DTypeLike,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        device = device_named(device_type, device_id)
        self._inputs[name] = from_pointer(device, element_type, shape, buffer_ptr)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: int | npt.DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Asks for an output on a device: in new memory, or at `buffer_ptr`."""
        device = device_named(device_type, device_id)
        if buffer_ptr is None:
            self._devices[name] = device
            self._targets.pop(name, None)
        elif element_type is None or shape is None:
            raise InvalidArgument("an output bound by pointer needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, from_pointer(device, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._devices[name] = ortvalue._tensor.device
        self._targets[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """The results of the latest run, in the order in which they were bound."""
        if self._results is None:
            raise InvalidArgument("there are no outputs until run_with_iobinding has succeeded")
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [_copy_to_cpu(result._value) for result in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._devices.clear()
        self._targets.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        """Waits for CUDA, where another library's stream may still be writing an input."""
        self._synchronize(self._inputs.values())

    def synchronize_outputs(self) -> None:
        """Waits for CUDA, where another library's stream may still be using an output."""
        self._synchronize(self._targets.values())

    def _synchronize(self, values: Iterable[OrtValue]) -> None:
        devices = [self._device, *(value._tensor.device for value in values if value.is_tensor())]
        for kind, index in {(device.kind, device.index) for device in devices}:
            _core.synchronize(_core.Device(kind, index))

    def _run(self, session: InferenceSession, run_options: RunOptions | None) -> None:
        if not self._devices:
            raise InvalidArgument("no output is bound")
        self._results = None
        names = list(self._devices)
        tensors = {}
        for name, target in self._targets.items():
            if not target._writeable:
                raise InvalidArgument(f"output '{name}' is bound to a read-only array")
            if target.element_type() != _arrays.STRING.number:
                tensors[name] = target._settled()
        values = session._run(names, self._inputs, run_options, self._devices, tensors)
        self._results = [
            self._targets[name] if name in tensors else self._result(name, OrtValue(value))
            for name, value in zip(names, values, strict=True)
        ]

    def _result(self, name: str, result: OrtValue) -> OrtValue:
        """Strings cannot be overwritten, so a target for them takes the result's instead."""
        if name not in self._targets:
            return result
        try:
            self._targets[name].update_inplace(result)
        except InvalidArgument as error:
            raise InvalidArgument(f"output '{name}': {error}") from None
        return self._targets[name]


def _copy_to_cpu(value: _core.AnyValue) -> Any:
    if isinstance(value, list):
        return [_copy_to_cpu(tensor) for tensor in value]
    if value is None:
        return None
    array = OrtValue(value).numpy()
    return array.copy() if value.device.kind is _core.DeviceKind.cpu else array
