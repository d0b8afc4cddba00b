"""Options of sessions and runs, under ONNX Runtime's names."""

from __future__ import annotations

import enum
import warnings
from dataclasses import dataclass, field
from typing import NoReturn

from sanderling import _core
from sanderling._adapters import LoraAdapter
from sanderling._errors import InvalidArgument, Unsupported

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

    _config: dict[str, str] = field(default_factory=dict, init=False)
    _dimensions: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._config[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._config, key)

    def add_free_dimension_override_by_name(self, dim_name: str, dim_value: int) -> None:
        self._dimensions[dim_name] = dim_value

    def add_free_dimension_override_by_denotation(self, denotation: str, dim_value: int) -> None:
        """Has no effect: the dimension stays free."""

    # Ignoring the next four would change a model's results, so they refuse.
    def add_initializer(self, name: str, ort_value: object) -> NoReturn:
        raise Unsupported("initializers cannot be replaced; feed overridable ones as inputs")

    def add_external_initializers(self, names: object, ort_values: object) -> NoReturn:
        raise Unsupported("external data is read only from files in the model's folder")

    def add_external_initializers_from_files_in_memory(
        self, names: object, buffers: object, lengths: object
    ) -> NoReturn:
        raise Unsupported("external data is read only from files in the model's folder")

    def register_custom_ops_library(self, library_name: str) -> NoReturn:
        raise Unsupported("ONNX Runtime's custom operator libraries cannot be loaded")

    def _native(self, providers: list[tuple[str, dict[str, str]]]) -> _core.SessionOptions:
        if self.optimized_model_filepath:
            warnings.warn("optimized_model_filepath is ignored: no file is written", stacklevel=4)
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
