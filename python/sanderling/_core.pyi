import enum
from collections.abc import Mapping, Sequence
from typing import TypeAlias

class DeviceKind(enum.Enum):
    cpu = 0
    webgpu = 1

class Device:
    kind: DeviceKind
    index: int
    def __init__(self, kind: DeviceKind, index: int, /) -> None: ...

class Tensor:
    dtype: int
    shape: list[int]
    device: Device
    def __init__(self, strings: Sequence[str], shape: Sequence[int], /) -> None: ...
    def __buffer__(self, flags: int, /) -> memoryview: ...
    @staticmethod
    def view_of(dtype: int, shape: Sequence[int], memory: object, /) -> Tensor: ...
    def strings(self) -> list[str]: ...
    def to(self, device: Device, /) -> Tensor: ...

AnyValue: TypeAlias = Tensor | list[Tensor] | None

class Axis:
    size: int | None
    name: str

class ValueInfo:
    name: str
    dtype: int
    shape: list[Axis] | None
    sequence: bool
    optional: bool

class ModelInfo:
    inputs: list[ValueInfo]
    overridable_inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    producer: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    metadata: dict[str, str]

class DeviceInfo:
    device: Device
    name: str
    software: bool
    details: dict[str, str]

class StepInfo:
    stage: int
    provider: str
    op: str
    kernel: str
    nodes: list[str]
    type: str
    reason: str

class KernelTime:
    provider: str
    node: str
    op: str
    kernel: str
    start_us: float
    duration_us: float

class Statistics: ...

class CancelFlag:
    value: bool

class SessionOptions:
    @staticmethod
    def of(
        providers: Sequence[tuple[str, dict[str, str]]],
        threads: int,
        optimize: bool,
        dimensions: Mapping[str, int],
        config: Mapping[str, str],
        log_level: int,
    ) -> SessionOptions: ...

class Session:
    @staticmethod
    def from_path(path: bytes, options: SessionOptions, /) -> Session: ...
    @staticmethod
    def from_bytes(model: bytes, options: SessionOptions, /) -> Session: ...
    def model(self) -> ModelInfo: ...
    def device(self) -> DeviceInfo: ...
    def run(
        self,
        inputs: Mapping[str, AnyValue],
        outputs: Sequence[str],
        output_devices: Mapping[str, Device],
        cancel: CancelFlag | None,
        profile: bool,
    ) -> tuple[list[AnyValue], list[KernelTime]]: ...
    def steps(self) -> list[StepInfo]: ...
    def statistics(self) -> Statistics: ...

def version() -> str: ...
def devices() -> list[DeviceInfo]: ...
