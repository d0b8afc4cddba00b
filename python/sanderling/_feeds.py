"""What a caller passes as inputs, as the library takes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from sanderling import _arrays, _core, _maps
from sanderling._errors import InvalidArgument
from sanderling._value import OrtValue


def inputs_of(
    feed: Mapping[str, Any], declared: Mapping[str, _core.ValueInfo]
) -> dict[str, _core.AnyValue]:
    return {name: _input(name, value, declared.get(name)) for name, value in feed.items()}


def _input(name: str, value: Any, declared: _core.ValueInfo | None) -> _core.AnyValue:
    if isinstance(value, OrtValue):
        return value._value
    if value is None:
        return None
    try:
        if declared and declared.key_dtype:
            return _maps.from_python(value, declared)
        if declared and declared.sequence and isinstance(value, list | tuple):
            return [_tensor(item, declared) for item in value]
        return _tensor(value, declared)
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgument(f"input '{name}': {error}") from None


def _tensor(value: Any, declared: _core.ValueInfo | None) -> _core.Tensor:
    """Arrays keep their type; plain Python values take the one that the model declares."""
    if type(value) is np.ndarray:
        return _arrays.to_tensor(value)
    if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        value = np.from_dlpack(value)
    if not isinstance(value, np.ndarray):
        typed = hasattr(value, "dtype")
        element = _arrays.BY_NUMBER.get(declared.dtype) if declared and not typed else None
        value = np.asarray(value, element.dtype if element else None)
    return _arrays.to_tensor(value)
