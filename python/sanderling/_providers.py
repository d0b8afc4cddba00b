"""Which providers there are, and the caller's choice among them."""

from __future__ import annotations

import functools
import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sanderling._command import COMMAND
from sanderling._errors import InvalidArgument

Options: TypeAlias = Mapping[str, object]
Providers: TypeAlias = Sequence[str | tuple[str, Options]]
Choice: TypeAlias = tuple[str, dict[str, str]]

CPU = "CPUExecutionProvider"
WEBGPU = "WebGpuExecutionProvider"
CUDA = "CUDAExecutionProvider"
ORT_NAMES = {"cpu": CPU, "webgpu": WEBGPU, "cuda": CUDA}

_SECONDS_TO_FIND_DEVICES = 60


@dataclass(frozen=True)
class FoundDevice:
    provider: str
    index: int
    name: str
    software: bool


@functools.cache
def found_devices() -> list[FoundDevice]:
    """Those on which a provider can start.

    The command finds out, because a driver that this process started would not survive a fork.
    """
    import subprocess  # Here, as it is slow to import.

    try:
        report = subprocess.run(
            [COMMAND, "devices", "--json"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS_TO_FIND_DEVICES,
            check=True,
        ).stdout.decode(errors="replace")
        # A driver may print too.
        devices = json.JSONDecoder().raw_decode(report, report.index("{"))[0]["devices"]
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        warnings.warn(f"cannot look for GPUs: {error}", stacklevel=3)
        return [FoundDevice(CPU, 0, "CPU", False)]
    return [
        FoundDevice(ORT_NAMES[each["provider"]], each["index"], each["name"], each["software"])
        for each in devices
    ]


def get_device() -> str:
    """`GPU` if this machine has a hardware GPU, else `CPU`."""
    return "CPU" if get_available_providers()[0] == CPU else "GPU"


def get_all_providers() -> list[str]:
    """The providers in this build."""
    return [CUDA, WEBGPU, CPU]


def get_available_providers() -> list[str]:
    """The providers that can start here, best first: an emulated GPU comes after the CPU."""
    found = {(device.provider, device.software) for device in found_devices()}
    ranked = [(CUDA, False), (WEBGPU, False), (CPU, False), (WEBGPU, True)]
    return list(dict.fromkeys(name for name, software in ranked if (name, software) in found))


def _as_text(options: object) -> dict[str, str]:
    if not isinstance(options, Mapping):
        raise InvalidArgument(f"a provider's options must be a dict, not {options!r}")
    return {
        str(key): str(int(value) if isinstance(value, bool) else value)
        for key, value in options.items()
    }


def _choice(provider: object) -> Choice:
    match provider:
        case str(name):
            return name, {}
        case [str(name), options]:
            return name, _as_text(options)
    raise InvalidArgument(f"a provider is a name or (name, options), not {provider!r}")


def choices(providers: Providers | None, options: Sequence[Options] | None) -> list[Choice]:
    """Both of ONNX Runtime's ways to give provider options, as one list."""
    if isinstance(providers, str):
        raise InvalidArgument(f"providers must be a list, such as ['{providers}']")
    chosen = [_choice(provider) for provider in providers or []]
    if not options:
        return chosen
    if len(options) != len(chosen):
        raise InvalidArgument("providers and provider_options must have the same length")
    pairs = zip(chosen, options, strict=True)
    return [(name, own | _as_text(more)) for (name, own), more in pairs]
