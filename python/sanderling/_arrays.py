"""NumPy arrays to tensors and back, in place wherever the layout allows."""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import ml_dtypes
import numpy as np
import numpy.typing as npt

from sanderling import _core
from sanderling._errors import InvalidArgument

Array: TypeAlias = npt.NDArray[Any]

CPU = _core.Device(_core.DeviceKind.cpu, 0)


class ElementType(NamedTuple):
    number: int
    onnx_name: str
    dtype: np.dtype[Any]


STRING = ElementType(8, "string", np.dtype(object))
_NUMERIC = [
    (1, "float", np.float32),
    (2, "uint8", np.uint8),
    (3, "int8", np.int8),
    (4, "uint16", np.uint16),
    (5, "int16", np.int16),
    (6, "int32", np.int32),
    (7, "int64", np.int64),
    (9, "bool", np.bool_),
    (10, "float16", np.float16),
    (11, "double", np.float64),
    (12, "uint32", np.uint32),
    (13, "uint64", np.uint64),
    (16, "bfloat16", ml_dtypes.bfloat16),
    (17, "float8e4m3fn", ml_dtypes.float8_e4m3fn),
    (18, "float8e4m3fnuz", ml_dtypes.float8_e4m3fnuz),
    (19, "float8e5m2", ml_dtypes.float8_e5m2),
    (20, "float8e5m2fnuz", ml_dtypes.float8_e5m2fnuz),
    (21, "uint4", ml_dtypes.uint4),
    (22, "int4", ml_dtypes.int4),
    (23, "float4e2m1", ml_dtypes.float4_e2m1fn),
    (24, "float8e8m0", ml_dtypes.float8_e8m0fnu),
    (25, "uint2", ml_dtypes.uint2),
    (26, "int2", ml_dtypes.int2),
    (27, "float6e2m3", ml_dtypes.float6_e2m3fn),
    (28, "float6e3m2", ml_dtypes.float6_e3m2fn),
]
_TYPES = [STRING, *(ElementType(number, name, np.dtype(kind)) for number, name, kind in _NUMERIC)]
BY_NUMBER = {element.number: element for element in _TYPES}
_BY_DTYPE = {element.dtype: element for element in _TYPES}


def element_type(kind: int | npt.DTypeLike) -> ElementType:
    """Looks a type up by its number in ONNX or by anything that names a NumPy dtype."""
    if isinstance(kind, int):
        found = BY_NUMBER.get(kind)
    else:
        dtype = np.dtype(kind)
        if dtype.kind in "SUT":
            return STRING
        found = _BY_DTYPE.get(dtype if dtype.isnative else dtype.newbyteorder())
    if found is None:
        raise InvalidArgument(f"tensors cannot have the element type {kind}")
    return found


def type_name(number: int, sequence: bool = False, optional: bool = False, key: int = 0) -> str:
    """A type as ONNX writes it, such as `seq(tensor(float))`."""
    name = f"tensor({BY_NUMBER[number].onnx_name if number in BY_NUMBER else 'undefined'})"
    if key:
        name = f"map({BY_NUMBER[key].onnx_name},{name})"
    if sequence:
        name = f"seq({name})"
    return f"optional({name})" if optional else name


def _text(element: object) -> str:
    if not isinstance(element, str | bytes):
        raise InvalidArgument(f"an array of strings holds a {type(element).__name__}")
    return element.decode() if isinstance(element, bytes) else str(element)


def to_tensor(array: Array) -> _core.Tensor:
    """Shares the array's memory unless it is strided, misaligned or byte-swapped."""
    element = _BY_DTYPE.get(array.dtype) or element_type(array.dtype)
    if element is STRING:
        return _core.Tensor([_text(item) for item in array.flat], array.shape)
    flags = array.flags
    if not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = np.array(array, element.dtype, order="C")
    return _core.Tensor.view_of(element.number, array.shape, array)


def to_array(tensor: _core.Tensor) -> Array:
    """Shares the memory of a numeric tensor, which must be on the CPU."""
    element = BY_NUMBER[tensor.dtype]
    if element is STRING:
        return np.array(tensor.strings(), object).reshape(tensor.shape)
    return np.ndarray(tensor.shape, element.dtype, tensor)


def to_python(value: _core.AnyValue) -> Any:
    """An output on the CPU as an array, a list of arrays, or None."""
    if isinstance(value, list):
        return [to_array(tensor) for tensor in value]
    return None if value is None else to_array(value)
