"""Dicts, and lists of them, as the library holds maps: a tensor of keys and one of values."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from sanderling import _arrays, _core


def _tensor(elements: Iterable[Any], number: int) -> _arrays.Array:
    """NumPy alone would read a string as a number, and cut a fraction off."""
    element = _arrays.element_type(number)
    listed = list(elements)
    if element is not _arrays.STRING and listed:
        given = np.asarray(listed).dtype
        if not np.can_cast(given, element.dtype, "same_kind"):
            raise TypeError(f"the map should hold {element.onnx_name}, but holds {given.name}")
    return np.array(listed, element.dtype)


def from_python(value: Any, declared: _core.ValueInfo) -> list[_core.Tensor]:
    maps = value if declared.sequence else [value]
    if not isinstance(maps, list | tuple) or not all(isinstance(each, Mapping) for each in maps):
        raise TypeError(f"it should be a {'list of dicts' if declared.sequence else 'dict'}")
    keys = maps[0].keys() if maps else ()
    if any(each.keys() != keys for each in maps):
        raise ValueError("its dicts should all have the same keys")
    values = _tensor((each[key] for each in maps for key in keys), declared.dtype)
    if declared.sequence:
        values = values.reshape(len(maps), len(keys))
    return [_arrays.to_tensor(_tensor(keys, declared.key_dtype)), _arrays.to_tensor(values)]


def to_python(value: _core.AnyValue) -> Any:
    if not isinstance(value, list) or len(value) != 2:
        return _arrays.to_python(value)
    keys, values = _arrays.to_array(value[0]).tolist(), _arrays.to_array(value[1])
    if values.ndim == 1:
        return dict(zip(keys, values.tolist(), strict=True))
    # A keyword would slow each zip down by a third.
    return [dict(zip(keys, row)) for row in values.tolist()]  # noqa: B905
