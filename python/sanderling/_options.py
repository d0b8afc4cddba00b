"""Options of sessions and runs, under ONNX Runtime's names."""

from __future__ import annotations

import enum
import os
from collections.abc import Sequence, Sized
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sanderling import _core
from sanderling._adapters import LoraAdapter
from sanderling._arrays import Array, to_tensor
from sanderling._devices import OrtEpDevice
from sanderling._errors import InvalidArgument
from sanderling._providers import CPU, Choice, Options, choices
from sanderling._value import OrtValue

_default_severity = 2


class GraphOptimizationLevel(enum.IntEnum):
    """`ORT_DISABLE_ALL` turns fusion off. The other levels are one and the same."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def checked_severity(severity: int) -> int:
    if not 0 <= severity <= 4:
        raise InvalidArgument(f"a log severity is 0 (verbose) to 4 (fatal), not {severity}")
    return severity


def set_default_logger_severity(severity: int) -> None:
    """Sets the log level of later sessions whose options name none."""
    global _default_severity
    _default_severity = checked_severity(severity)


def _entry(config: dict[str, str], key: str) -> str:
    if key not in config:
        raise InvalidArgument(f"there is no config entry '{key}'")
    return config[key]


def _array_of(value: OrtValue) -> Array:
    if not isinstance(value, OrtValue):
        raise InvalidArgument(f"expected an OrtValue, not {type(value).__name__}")
    return value.numpy()


def _add_once(arrays: dict[str, Array], name: str, array: Array) -> None:
    if name in arrays:
        raise InvalidArgument(f"'{name}' has been added already")
    arrays[name] = array


def _require_as_many(*lists: Sized) -> None:
    if len({len(each) for each in lists}) > 1:
        raise InvalidArgument("the lists must have the same length")


def _copies(arrays: dict[str, Array]) -> dict[str, _core.Tensor]:
    return {name: to_tensor(array.copy()) for name, array in arrays.items()}


@dataclass(slots=True, eq=False)
class SessionOptions:
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    log_severity_level: int = -1
    enable_profiling: bool = False
    profile_file_prefix: str = "sanderling_profile"
    memory_limit: int = 0
    """The most bytes that tensors may take, on the host and the GPU. Zero: all that we may use."""
    use_deterministic_compute: bool = False

    # These tune ONNX Runtime's interpreter, and have no effect on a compiled plan.
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_per_session_threads: bool = True
    log_verbosity_level: int = 0
    logid: str = ""

    optimized_model_filepath: str = ""
    """Where a session writes its model: as it was loaded, since a plan is no ONNX graph."""

    _config: dict[str, str] = field(default_factory=dict, init=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False)
    _initializers: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    _external_initializers: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    _external_files: dict[str, Array] = field(default_factory=dict, init=False, repr=False)
    _libraries: list[bytes] = field(default_factory=list, init=False)
    _providers: list[Choice] = field(default_factory=list, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._config, key)

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        self._dimensions[dim_name] = dim_value

    def add_free_dimension_override_by_denotation(self, denotation: str, dim_value: int) -> None:
        """Has no effect: the dimension stays free."""

    def add_initializer(self, name: str, ort_value: OrtValue) -> None:
        """Sessions use its memory, which must not change, for any initializer of that name."""
        _add_once(self._initializers, name, _array_of(ort_value))

    def add_external_initializers(
        self, names: Sequence[str], ort_values: Sequence[OrtValue]
    ) -> None:
        """Each session copies these, and its model must have them all."""
        _require_as_many(names, ort_values)
        for name, value in zip(names, ort_values, strict=True):
            _add_once(self._external_initializers, name, _array_of(value))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Each session copies these contents of its external data files."""
        _require_as_many(names, buffers, lengths)
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            contents = np.frombuffer(buffer, np.uint8)
            if not 0 <= length <= len(contents):
                raise InvalidArgument(f"the buffer for '{name}' does not have {length} bytes")
            _add_once(self._external_files, name, contents[:length])

    def register_custom_ops_library(self, library_name: str | os.PathLike[str]) -> None:
        """Loads a library that was built for ONNX Runtime. Its operators run on the CPU."""
        path = os.fsencode(library_name)
        if os.path.dirname(path):
            path = os.path.abspath(path)
        self._general([]).add_custom_operators([path])
        self._libraries.append(path)

    def add_provider(self, provider_name: str, provider_options: Options) -> None:
        """For sessions that are given no `providers`."""
        self._providers += choices([(provider_name, provider_options)], None)

    def add_provider_for_devices(
        self, ep_devices: Sequence[OrtEpDevice], ep_options: Options
    ) -> None:
        """The same, with devices from `get_ep_devices`."""
        if not ep_devices:
            raise InvalidArgument("no device is given")
        for device in ep_devices:
            self.add_provider(*device._choice(ep_options))

    def has_providers(self) -> bool:
        return bool(self._providers)

    def _native(self, providers: list[Choice]) -> _core.SessionOptions:
        native = self._general(providers)
        native.initializers = {name: to_tensor(each) for name, each in self._initializers.items()}
        native.external_initializers = _copies(self._external_initializers)
        native.external_files = _copies(self._external_files)
        native.add_custom_operators(self._libraries)
        native.save_model_as(os.fsencode(self.optimized_model_filepath))
        return native

    def _default_providers(self) -> list[Choice]:
        """As in ONNX Runtime, the CPU comes after those that were added."""
        if not self._providers or self._config.get("session.disable_cpu_ep_fallback") == "1":
            return list(self._providers)
        return [*self._providers, (CPU, {})]

    def _general(self, providers: list[Choice]) -> _core.SessionOptions:
        severity = self.log_severity_level
        config = dict(self._config)
        if self.use_deterministic_compute:
            config["session.use_deterministic_compute"] = "1"
        return _core.SessionOptions.of(
            providers=providers,
            threads=max(self.intra_op_num_threads, 0),
            optimize=self.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
            dimensions=self._dimensions,
            config=config,
            log_level=_default_severity if severity == -1 else checked_severity(severity),
            memory_limit=self.memory_limit,
        )


@dataclass(slots=True, eq=False)
class RunOptions:
    """`terminate`, adapters and `disable_synchronize_execution_providers` have an effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    _config: dict[str, str] = field(default_factory=dict, init=False)
    _cancel: _core.CancelFlag = field(default_factory=_core.CancelFlag, init=False, repr=False)
    _adapters: list[LoraAdapter] = field(default_factory=list, init=False, repr=False)

    @property
    def terminate(self) -> bool:
        """Set from any thread, it ends every run that uses these options with `Cancelled`."""
        return self._cancel.value

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._cancel.value = bool(value)

    def add_active_adapter(self, adapter: LoraAdapter) -> None:
        """Its parameters become inputs of the runs that use these options."""
        if not isinstance(adapter, LoraAdapter):
            raise InvalidArgument(f"expected a LoraAdapter, not {type(adapter).__name__}")
        if adapter not in self._adapters:
            self._adapters.append(adapter)

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._config[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._config, key)

    def _native_adapters(self) -> list[_core.LoraAdapter]:
        return [adapter._loaded() for adapter in self._adapters]

    def _waits(self) -> bool:
        return self._config.get("disable_synchronize_execution_providers") != "1"
