"""ONNX Runtime's names for devices, for programs that choose one before they make a session."""

from __future__ import annotations

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field

from sanderling import _core, _providers
from sanderling._value import device_named

_NVIDIA = 0x10DE


class OrtHardwareDeviceType(enum.IntEnum):
    CPU = 0
    GPU = 1
    NPU = 2


@dataclass(frozen=True)
class OrtHardwareDevice:
    """An emulated GPU has the type CPU. `device_id` counts among its provider's devices."""

    type: OrtHardwareDeviceType
    vendor: str
    vendor_id: int
    device_id: int
    metadata: dict[str, str]


@dataclass(frozen=True)
class OrtEpDevice:
    ep_name: str
    device: OrtHardwareDevice
    ep_vendor: str = "Sanderling"
    ep_metadata: dict[str, str] = field(default_factory=dict)
    ep_options: dict[str, str] = field(default_factory=dict)

    def _choice(self, options: Mapping[str, object]) -> tuple[str, dict[str, object]]:
        key = {_providers.CUDA: "device_id", _providers.WEBGPU: "adapter"}.get(self.ep_name)
        return self.ep_name, ({key: self.device.device_id} if key else {}) | dict(options)


def _ep_device(found: _providers.FoundDevice) -> OrtEpDevice:
    is_cpu = found.software or found.provider == _providers.CPU
    hardware = OrtHardwareDevice(
        type=OrtHardwareDeviceType.CPU if is_cpu else OrtHardwareDeviceType.GPU,
        vendor=found.name,
        vendor_id=_NVIDIA if found.provider == _providers.CUDA else 0,
        device_id=found.index,
        metadata={"Description": found.name},
    )
    return OrtEpDevice(found.provider, hardware)


def get_ep_devices() -> list[OrtEpDevice]:
    """The CPU, the GPUs, and then the emulated ones."""
    found = sorted(_providers.found_devices(), key=lambda device: device.software)
    return [_ep_device(device) for device in found]


class OrtDevice:
    """Where a tensor is. Make one with `make`."""

    def __init__(self, native: _core.Device) -> None:
        self._native = native

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        return cls(device_named(ort_device_name, device_id))

    def device_id(self) -> int:
        return self._native.index

    def device_type(self) -> int:
        """0 for the CPU, and 1 for a GPU."""
        return int(self._native.kind is not _core.DeviceKind.cpu)

    def device_vendor_id(self) -> int:
        return _NVIDIA if self._native.kind is _core.DeviceKind.cuda else 0

    def device_mem_type(self) -> int:
        return 0
