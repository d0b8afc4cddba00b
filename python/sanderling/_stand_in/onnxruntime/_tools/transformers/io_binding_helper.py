"""Optimum finds the types of a model's inputs through this."""

from __future__ import annotations

import importlib
from typing import Any

from sanderling import _arrays


def _element(ort_type: str) -> _arrays.ElementType:
    for element in _arrays.BY_NUMBER.values():
        if _arrays.type_name(element.number) == ort_type:
            return element
    raise ValueError(f"{ort_type} is not the type of a tensor")


class TypeHelper:
    """Each takes a name such as `tensor(float)`."""

    @staticmethod
    def ort_type_to_onnx_type(ort_type: str) -> int:
        return _element(ort_type).number

    @staticmethod
    def ort_type_to_numpy_type(ort_type: str) -> type:
        scalar: type = _element(ort_type).dtype.type
        return scalar

    @staticmethod
    def ort_type_to_torch_type(ort_type: str) -> Any:
        return getattr(importlib.import_module("torch"), _element(ort_type).dtype.name)
