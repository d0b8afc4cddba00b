"""Runs ONNX models on any GPU or CPU, behind ONNX Runtime's API."""

from sanderling import _command, _core  # noqa: F401 (the first lets Windows load the second)
from sanderling._adapters import AdapterFormat, LoraAdapter
from sanderling._binding import IOBinding
from sanderling._devices import (
    OrtDevice,
    OrtEpDevice,
    OrtHardwareDevice,
    OrtHardwareDeviceType,
    get_ep_devices,
)
from sanderling._errors import (
    Cancelled,
    DeviceFailure,
    Error,
    InvalidArgument,
    InvalidModel,
    NoSuchFile,
    OutOfMemory,
    ProviderUnavailable,
    Unsupported,
)
from sanderling._info import ModelMetadata, NodeArg, Statistics, Step
from sanderling._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
    set_default_logger_severity,
)
from sanderling._process import (
    LiveSession,
    disable_telemetry_events,
    enable_telemetry_events,
    get_build_info,
    get_live_sessions,
    get_version_string,
    ort_library_path,
    preload_dlls,
    replace_onnxruntime,
    set_default_logger_verbosity,
    set_log_severity,
    set_seed,
)
from sanderling._providers import get_all_providers, get_available_providers, get_device
from sanderling._session import InferenceSession
from sanderling._value import OrtValue

__version__ = _core.version()

__all__ = [
    "AdapterFormat",
    "Cancelled",
    "DeviceFailure",
    "Error",
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "InvalidArgument",
    "InvalidModel",
    "LiveSession",
    "LoraAdapter",
    "ModelMetadata",
    "NoSuchFile",
    "NodeArg",
    "OrtDevice",
    "OrtEpDevice",
    "OrtHardwareDevice",
    "OrtHardwareDeviceType",
    "OrtValue",
    "OutOfMemory",
    "ProviderUnavailable",
    "RunOptions",
    "SessionOptions",
    "Statistics",
    "Step",
    "Unsupported",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_ep_devices",
    "get_live_sessions",
    "get_version_string",
    "ort_library_path",
    "preload_dlls",
    "replace_onnxruntime",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_log_severity",
    "set_seed",
]
