"""What concerns the whole process."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from sanderling import _core, _info
from sanderling._errors import InvalidArgument
from sanderling._info import Statistics
from sanderling._options import checked_severity
from sanderling._providers import get_all_providers

_STAND_IN = Path(__file__).parent / "_stand_in"

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.after_fork)


def replace_onnxruntime() -> None:
    """Makes `import onnxruntime` give Sanderling, here and in processes from `multiprocessing`."""
    loaded = sys.modules.get("onnxruntime")
    if loaded and getattr(loaded, "replace_onnxruntime", None) is not replace_onnxruntime:
        raise InvalidArgument(
            "onnxruntime has been imported already: call replace_onnxruntime() before you import "
            "anything that uses it"
        )
    sys.path[:] = [str(_STAND_IN), *(entry for entry in sys.path if entry != str(_STAND_IN))]


def ort_library_path() -> str:
    """The library with ONNX Runtime's C API, for programs in other languages."""
    name = "bin/onnxruntime.dll" if sys.platform == "win32" else "lib/libonnxruntime.so.1"
    return str(Path(__file__).parent / name)


def set_seed(seed: int) -> None:
    """Seeds the random operators that name no seed, in the sessions that have yet to run."""
    _core.set_seed(seed % 2**64)


def get_version_string() -> str:
    return _core.version()


def get_build_info() -> str:
    return f"Sanderling {_core.version()}, with {', '.join(get_all_providers())}"


@dataclass(frozen=True)
class LiveSession:
    """`model` is a path, or the graph's name. The statistics are as its latest call left them."""

    id: int
    model: str
    device_name: str
    statistics: Statistics


def get_live_sessions() -> list[LiveSession]:
    """The sessions that exist now, the oldest first. It does not wait for running ones."""
    return [
        LiveSession(
            session.id,
            session.model.decode(errors="replace"),
            session.device.name,
            _info.copy_fields(Statistics, session.statistics),
        )
        for session in _core.live_sessions()
    ]


def set_log_severity(severity: int | None) -> None:
    """Takes the place of every session's own level, at once. None gives each its own again."""
    _core.set_log_level(None if severity is None else checked_severity(severity))


def disable_telemetry_events() -> None:
    """Has no effect: Sanderling sends nothing anywhere."""


def enable_telemetry_events() -> None:
    """Has no effect, like `disable_telemetry_events`."""


def preload_dlls(**ignored: object) -> None:
    """Has no effect: a provider loads what it needs when it starts."""


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect: severity 0 is as verbose as it gets."""
