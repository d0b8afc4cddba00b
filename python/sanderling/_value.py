"""A tensor, sequence or empty optional that stays on its device."""

from __future__ import annotations

import ctypes
import math
import weakref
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

# WebGPU memory has no address, so `data_ptr` gives out handles that `from_pointer` takes back.
_handles: weakref.WeakValueDictionary[int, OrtValue] = weakref.WeakValueDictionary()


def device_named(device_type: str, device_id: int) -> _core.Device:
    kinds = _core.DeviceKind.__members__
    if device_type.lower() not in kinds:
        raise InvalidArgument(f"unknown device type '{device_type}'; there are {', '.join(kinds)}")
    return _core.Device(kinds[device_type.lower()], device_id)


class OrtValue:
    """An input or output of a model. Make one with `ortvalue_from_numpy`."""

    def __init__(self, value: _core.AnyValue) -> None:
        self._value = value
        self._writeable = True
        self._is_settled = False

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Shares a contiguous array's memory on the CPU; copies it to any other device."""
        value = cls._copied(_arrays.to_tensor(numpy_obj), device_named(device_type, device_id))
        value._writeable = numpy_obj.flags.writeable or value.device_name() != "cpu"
        return value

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
        """Shares the memory of another library's tensor, on the CPU or on CUDA."""
        if data.__dlpack_device__()[0] == _DLPACK_CUDA:
            return cls(_core.from_dlpack(data.__dlpack__(stream=_DEFAULT_STREAM)))
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    @classmethod
    def _copied(cls, tensor: _core.Tensor, device: _core.Device) -> OrtValue:
        value = cls(tensor.to(device))
        value._is_settled = True
        return value

    @property
    def _tensor(self) -> _core.Tensor:
        if not isinstance(self._value, _core.Tensor):
            raise InvalidArgument("this OrtValue does not hold a tensor")
        return self._value

    def _settled(self) -> _core.Tensor:
        """The tensor, in memory that it keeps. On a GPU, a cache that can grow has none."""
        if not self._is_settled and self.device_name() == "cuda":
            self._value = _core.settled(self._tensor)
        elif not self._is_settled:
            self._value = self._tensor.to(CPU).to(self._tensor.device)
        self._is_settled = True
        return self._tensor

    def to(self, device_type: str, device_id: int = 0) -> OrtValue:
        """This value if it is on that device already, else a copy there."""
        device = device_named(device_type, device_id)
        if (device.kind, device.index) == (self._tensor.device.kind, self._tensor.device.index):
            return self
        return self._copied(self._tensor, device)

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
        if isinstance(self._value, list):
            return _arrays.type_name(self._value[0].dtype if self._value else 0, sequence=True)
        return _arrays.type_name(self._tensor.dtype)

    def device_name(self) -> str:
        return self._tensor.device.kind.name

    def tensor_size_in_bytes(self) -> int:
        return math.prod(self.shape()) * _arrays.BY_NUMBER[self.element_type()].dtype.itemsize

    def data_ptr(self) -> int:
        """An address, or on WebGPU a handle that only `IOBinding` understands."""
        if self.device_name() == "cpu":
            return int(self.numpy().ctypes.data)
        if self.device_name() == "cuda":
            return _core.address_of(self._settled())
        _handles[id(self)] = self
        return id(self)

    def numpy(self) -> Array:
        """The tensor's own memory if it is on the CPU, else a copy."""
        array = _arrays.to_array(self._tensor.to(CPU))
        array.flags.writeable = self._writeable
        return array

    def update_inplace(self, data: Array | OrtValue) -> None:
        """Replaces the elements with others of the same type and shape."""
        new = data._tensor if isinstance(data, OrtValue) else _arrays.to_tensor(data)
        old = self._tensor
        if (new.dtype, new.shape) != (old.dtype, old.shape):
            raise InvalidArgument(f"cannot store {_describe(new)} in {_describe(old)}")
        if old.dtype == _arrays.STRING.number:
            self._value = new
        elif self.device_name() == "cpu":
            np.copyto(self.numpy(), _arrays.to_array(new.to(CPU)))
        else:
            self._settled().assign(new)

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
        return _core.to_dlpack(self._settled())

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device_name() == "cuda":
            return (_DLPACK_CUDA, self._tensor.device.index)
        return (_DLPACK_CPU, 0)  # WebGPU's elements are exported from there.


def _describe(tensor: _core.Tensor) -> str:
    return f"{_arrays.type_name(tensor.dtype)} of shape {tensor.shape}"


def from_pointer(
    device: _core.Device, kind: int | npt.DTypeLike, shape: Sequence[int], pointer: int
) -> OrtValue:
    """The value at an address, or behind a handle from `OrtValue.data_ptr`."""
    element = _arrays.element_type(kind)
    if device.kind is _core.DeviceKind.cuda:
        return OrtValue(_core.tensor_at(element.number, shape, device, pointer))
    if device.kind is _core.DeviceKind.webgpu:
        value = _handles.get(pointer)
        if value is None or (value.element_type(), value.shape()) != (element.number, list(shape)):
            raise InvalidArgument("a GPU pointer must be data_ptr() of a live, matching OrtValue")
        return value
    size = math.prod(shape) * element.dtype.itemsize
    if element is _arrays.STRING or (size and not pointer):
        raise InvalidArgument("only numeric tensors at a valid address can be bound by pointer")
    memory = (ctypes.c_char * size).from_address(pointer)
    return OrtValue(_core.Tensor.view_of(element.number, shape, memory))
