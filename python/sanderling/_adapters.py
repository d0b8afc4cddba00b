"""LoRA adapters and their `.onnx_adapter` files, under ONNX Runtime's names."""

from __future__ import annotations

import os
from collections.abc import Mapping

from sanderling import _core
from sanderling._arrays import CPU
from sanderling._errors import InvalidArgument
from sanderling._value import OrtValue


class LoraAdapter:
    """Weights for `RunOptions.add_active_adapter`. Any sessions and threads may share them."""

    def __init__(self) -> None:
        self._native: _core.LoraAdapter | None = None

    def Load(self, file: str | os.PathLike[str] | bytes, /) -> None:
        """Takes a path or a file's contents, and keeps its own copy."""
        if isinstance(file, bytes | bytearray | memoryview):
            self._native = _core.LoraAdapter.from_bytes(bytes(file))
        else:
            self._native = _core.LoraAdapter.from_path(os.fsencode(file))

    def _loaded(self) -> _core.LoraAdapter:
        if self._native is None:
            raise InvalidArgument("an adapter is empty: call its Load first")
        return self._native


class AdapterFormat:
    """The contents of an adapter's file, to read or to write."""

    def __init__(self, adapter: _core.AdapterFile | None = None) -> None:
        self._native = adapter or _core.AdapterFile()

    @staticmethod
    def read_adapter(file_path: str | os.PathLike[str]) -> AdapterFormat:
        return AdapterFormat(_core.AdapterFile.read(os.fsencode(file_path)))

    def export_adapter(self, file_path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or leaves it as it was."""
        self._native.save(os.fsencode(file_path))

    def get_format_version(self) -> int:
        return _core.AdapterFile.format_version

    def get_adapter_version(self) -> int:
        return self._native.adapter_version

    def set_adapter_version(self, adapter_version: int) -> None:
        self._native.adapter_version = adapter_version

    def get_model_version(self) -> int:
        return self._native.model_version

    def set_model_version(self, model_version: int) -> None:
        self._native.model_version = model_version

    def get_parameters(self) -> dict[str, OrtValue]:
        tensors = self._native.parameters
        return {name: OrtValue(_core.SharedValue.of(tensor)) for name, tensor in tensors.items()}

    def set_parameters(self, params: Mapping[str, OrtValue]) -> None:
        for name, value in params.items():
            if not isinstance(value, OrtValue):
                raise InvalidArgument(f"'{name}' should be an OrtValue, not {type(value).__name__}")
        self._native.parameters = {name: value._tensor.to(CPU) for name, value in params.items()}
