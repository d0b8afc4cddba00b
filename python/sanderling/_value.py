"""A tensor, sequence or empty optional that stays on its device."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from sanderling import _arrays, _core
from sanderling._arrays import CPU, Array
from sanderling._errors import InvalidArgument

_DLPACK_CPU, _DLPACK_CUDA = 1, 2
# DLPack's name for CUDA's default stream, with which the provider's own keeps order.
_DEFAULT_STREAM = 1


def device_named(device_type: str, device_id: int) -> _core.Device:
    kinds = _core.DeviceKind.__members__
    if device_type.lower() not in kinds:
        raise InvalidArgument(f"unknown device type '{device_type}'; there are {', '.join(kinds)}")
    return _core.Device(kinds[device_type.lower()], device_id)


class OrtValue:
    """An input or output of a model. Make one with `ortvalue_from_numpy`."""

    def __init__(self, native: _core.SharedValue) -> None:
        self._native = native

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Shares a contiguous array's memory on the CPU; copies it to any other device."""
        tensor = _arrays.to_tensor(numpy_obj).to(device_named(device_type, device_id))
        is_shared = tensor.device.kind is CPU.kind and tensor.dtype != _arrays.STRING.number
        return cls(_core.SharedValue.of(tensor, is_shared and not numpy_obj.flags.writeable))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: Array, /, onnx_element_type: int) -> OrtValue:
        """Reads the array's bits as another type of the same width."""
        element = _arrays.element_type(onnx_element_type)
        if element is _arrays.STRING or element.dtype.itemsize != data.itemsize:
            raise InvalidArgument(f"cannot read {data.dtype} elements as {element.onnx_name}")
        return cls.ortvalue_from_numpy(data.view(element.dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: int | npt.DTypeLike,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        """A tensor of zeros."""
        zeros = np.zeros(shape, _arrays.element_type(element_type).dtype)
        return cls.ortvalue_from_numpy(zeros, device_type, device_id)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        """Shares the memory of another library's tensor or capsule, on the CPU or on CUDA."""
        if not hasattr(data, "__dlpack_device__"):
            if type(data).__name__ != "PyCapsule":
                raise InvalidArgument(f"a {type(data).__name__} is no DLPack tensor or capsule")
            return cls(_core.SharedValue.of(_core.from_dlpack(data)))
        if data.__dlpack_device__()[0] == _DLPACK_CUDA:
            tensor = _core.from_dlpack(data.__dlpack__(stream=_DEFAULT_STREAM))
            return cls(_core.SharedValue.of(tensor))
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    @property
    def _value(self) -> _core.AnyValue:
        return self._native.get()

    @property
    def _tensor(self) -> _core.Tensor:
        return self._native.tensor()

    def to(self, device_type: str, device_id: int = 0) -> OrtValue:
        """This value if it is on that device already, else a copy there."""
        device = device_named(device_type, device_id)
        if (device.kind, device.index) == (self._tensor.device.kind, self._tensor.device.index):
            return self
        return OrtValue(_core.SharedValue.of(self._tensor.to(device)))

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, _core.Tensor)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list)

    def is_sparse_tensor(self) -> bool:
        return False

    def shape(self) -> list[int]:
        return self._tensor.shape

    def element_type(self) -> int:
        """The type's number in ONNX."""
        return self._tensor.dtype

    def data_type(self) -> str:
        if isinstance(value := self._value, list):
            return _arrays.type_name(value[0].dtype if value else 0, sequence=True)
        return _arrays.type_name(self._tensor.dtype)

    def device_name(self) -> str:
        return self._tensor.device.kind.name

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * _arrays.BY_NUMBER[self.element_type()].dtype.itemsize

    def data_ptr(self) -> int:
        """An address, or on WebGPU a handle that only `IOBinding` understands."""
        return self._native.address()

    def numpy(self) -> Array:
        """The tensor's own memory if it is on the CPU, else a copy."""
        array = _arrays.to_array(self._tensor.to(CPU))
        array.flags.writeable = not self._native.read_only()
        return array

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Replaces the elements with others of the same type and shape."""
        self._native.assign(data._tensor if isinstance(data, OrtValue) else _arrays.to_tensor(data))

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype) if copy else np.asarray(self.numpy(), dtype)

    def __dlpack__(self, **options: Any) -> Any:
        if self.device_name() != "cuda":
            return self.numpy().__dlpack__(**options)
        if options.get("dl_device") == (_DLPACK_CPU, 0) and options.get("copy") is not False:
            return self.numpy().__dlpack__(max_version=options.get("max_version"))
        if options.get("dl_device") not in (None, self.__dlpack_device__()):
            raise BufferError("the tensor is on another device")
        if options.get("copy"):
            return _core.to_dlpack(self._tensor.to(CPU).to(self._tensor.device))
        # The elements are computed already, so the caller's stream has nothing to wait for.
        return _core.to_dlpack(self._native.settled())

    def to_dlpack(self) -> Any:
        """A capsule."""
        return self.__dlpack__()

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device_name() == "cuda":
            return (_DLPACK_CUDA, self._tensor.device.index)
        return (_DLPACK_CPU, 0)  # WebGPU's elements are exported from there.


def from_pointer(
    device: _core.Device, kind: int | npt.DTypeLike, shape: Sequence[int], pointer: int
) -> OrtValue:
    """The value at an address, or behind a handle from `OrtValue.data_ptr`."""
    return OrtValue(_core.SharedValue.at(_arrays.element_type(kind).number, shape, device, pointer))
