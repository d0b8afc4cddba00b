"""Inputs and outputs that are named once and then stay where they are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Protocol

import numpy.typing as npt

from sanderling import _arrays, _core
from sanderling._errors import InvalidArgument
from sanderling._value import OrtValue, device_named, from_pointer


class _Session(Protocol):
    _native: _core.Session


class IOBinding:
    """The arguments of `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: _Session) -> None:
        self._native = _core.IoBinding(session._native)

    def bind_cpu_input(self, name: str, arr_on_cpu: _arrays.Array) -> None:
        self._native.bind_input(name, _core.SharedValue.of(_arrays.to_tensor(arr_on_cpu)))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._native.bind_input(name, ortvalue._native)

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
        self.bind_ortvalue_input(name, from_pointer(device, element_type, shape, buffer_ptr))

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
            self._native.bind_output(name, device)
        elif element_type is None or shape is None:
            raise InvalidArgument("an output bound by pointer needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, from_pointer(device, element_type, shape, buffer_ptr))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._native.bind_output(name, ortvalue._native)

    def get_outputs(self) -> list[OrtValue]:
        """The results of the latest run, in the order in which they were bound."""
        return list(map(OrtValue, self._native.outputs()))

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [_copy_to_cpu(result.get()) for result in self._native.outputs()]

    def clear_binding_inputs(self) -> None:
        self._native.clear_inputs()

    def clear_binding_outputs(self) -> None:
        self._native.clear_outputs()

    def synchronize_inputs(self) -> None:
        """Waits for CUDA, where another library's stream may still be writing an input."""
        self._native.synchronize_inputs()

    def synchronize_outputs(self) -> None:
        """Waits for a run that did not, and for other libraries' CUDA streams."""
        self._native.synchronize_outputs()


def _copy_to_cpu(value: _core.AnyValue) -> Any:
    if isinstance(value, list):
        return [_copy_to_cpu(tensor) for tensor in value]
    if value is None:
        return None
    array = _arrays.to_array(value.to(_arrays.CPU))
    return array.copy() if value.device.kind is _core.DeviceKind.cpu else array
