import enum
from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeAlias

class DeviceKind(enum.Enum):
    cpu = 0
    webgpu = 1
    cuda = 3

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

def from_dlpack(capsule: object, /) -> Tensor: ...
def to_dlpack(tensor: Tensor, /) -> object: ...

AnyValue: TypeAlias = Tensor | list[Tensor] | None

class SharedValue:
    @staticmethod
    def of(value: AnyValue, read_only: bool = False) -> SharedValue: ...
    @staticmethod
    def at(dtype: int, shape: Sequence[int], device: Device, address: int, /) -> SharedValue: ...
    def get(self) -> AnyValue: ...
    def read_only(self) -> bool: ...
    def tensor(self) -> Tensor: ...
    def settled(self) -> Tensor: ...
    def address(self) -> int: ...
    def assign(self, source: Tensor, /) -> None: ...

class IoBinding:
    def __init__(self, session: Session, /) -> None: ...
    def bind_input(self, name: str, value: SharedValue, /) -> None: ...
    def bind_output(self, name: str, place: Device | SharedValue, /) -> None: ...
    def clear_inputs(self) -> None: ...
    def clear_outputs(self) -> None: ...
    def synchronize_inputs(self) -> None: ...
    def synchronize_outputs(self) -> None: ...
    def outputs(self) -> list[SharedValue]: ...

class Axis:
    size: int | None
    name: str

class ValueInfo:
    name: str
    dtype: int
    shape: list[Axis] | None
    key_dtype: int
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

class AdapterFile:
    format_version: ClassVar[int]
    parameters: dict[str, Tensor]
    adapter_version: int
    model_version: int
    @staticmethod
    def read(path: bytes, /) -> AdapterFile: ...
    def save(self, path: bytes, /) -> None: ...

class LoraAdapter:
    @staticmethod
    def from_path(path: bytes, /) -> LoraAdapter: ...
    @staticmethod
    def from_bytes(contents: bytes, /) -> LoraAdapter: ...

class SessionOptions:
    initializers: dict[str, Tensor]
    external_initializers: dict[str, Tensor]
    external_files: dict[str, Tensor]
    def add_custom_operators(self, libraries: Sequence[bytes], /) -> None: ...
    def save_model_as(self, path: bytes, /) -> None: ...
    @staticmethod
    def of(
        providers: Sequence[tuple[str, dict[str, str]]],
        threads: int,
        optimize: bool,
        dimensions: Mapping[str, int],
        config: Mapping[str, str],
        log_level: int,
        memory_limit: int,
    ) -> SessionOptions: ...

class Session:
    @staticmethod
    def from_path(path: bytes, options: SessionOptions, /) -> Session: ...
    @staticmethod
    def from_bytes(model: bytes, options: SessionOptions, /) -> Session: ...
    def model(self) -> ModelInfo: ...
    def device(self) -> DeviceInfo: ...
    def allow_fallback(self, allowed: bool) -> None: ...
    def run(
        self,
        inputs: Mapping[str, AnyValue],
        outputs: Sequence[str],
        adapters: Sequence[LoraAdapter],
        cancel: CancelFlag | None,
        profile: bool,
        interruptible: bool,
    ) -> tuple[list[AnyValue], list[KernelTime]]: ...
    def run_bound(
        self,
        binding: IoBinding,
        wait: bool,
        adapters: Sequence[LoraAdapter],
        cancel: CancelFlag | None,
        profile: bool,
        interruptible: bool,
    ) -> list[KernelTime]: ...
    def steps(self) -> list[StepInfo]: ...
    def statistics(self) -> Statistics: ...

class LiveSession:
    id: int
    model: bytes
    device: DeviceInfo
    statistics: Statistics

class OptimizerKind(enum.Enum):
    adamw = 0
    sgd = 1

class Optimizer:
    kind: OptimizerKind

class Lora:
    def __init__(
        self, rank: int, alpha: float | None, targets: Sequence[str] | None, /
    ) -> None: ...

class TrainingOptions:
    default_weights: str
    def __init__(
        self,
        loss: str,
        trainable: Sequence[str],
        optimizer: Optimizer,
        prediction: str,
        target: str,
        class_axis: int | None,
        seed: int,
        lora: Lora | None,
        /,
    ) -> None: ...

# A path or the contents, and whether it is a path.
_File: TypeAlias = tuple[bytes, bool] | None

class TrainingSession:
    @staticmethod
    def from_model(
        model: _File, checkpoint: _File, training: TrainingOptions, options: SessionOptions, /
    ) -> TrainingSession: ...
    @staticmethod
    def from_artifacts(files: Sequence[_File], options: SessionOptions, /) -> TrainingSession: ...
    def train_model(self) -> ModelInfo: ...
    def eval_model(self) -> ModelInfo: ...
    def device(self) -> DeviceInfo: ...
    def train_step(self, inputs: Mapping[str, Tensor], outputs: list[str], /) -> list[Tensor]: ...
    def eval_step(self, inputs: Mapping[str, Tensor], outputs: list[str], /) -> list[Tensor]: ...
    def optimizer_step(self) -> None: ...
    def reset_gradients(self) -> None: ...
    def learning_rate(self) -> float: ...
    def set_learning_rate(self, rate: float, /) -> None: ...
    def parameter_infos(self, trainable_only: bool, /) -> list[ValueInfo]: ...
    def parameters(self, trainable_only: bool, /) -> Tensor: ...
    def load_parameters(self, parameters: Tensor, trainable_only: bool, /) -> None: ...
    def checkpoint(self) -> bytes: ...
    def export_model(self, outputs: list[str], /) -> bytes: ...
    def export_adapter(self) -> bytes: ...
    def save_adapter(self, path: bytes, /) -> None: ...
    def save_checkpoint(self, path: bytes, /) -> None: ...
    def save_model(self, path: bytes, outputs: list[str], /) -> None: ...
    def steps(self) -> list[StepInfo]: ...
    def statistics(self) -> Statistics: ...

def live_sessions() -> list[LiveSession]: ...
def set_log_level(level: int | None) -> None: ...
def set_seed(seed: int, /) -> None: ...
def version() -> str: ...
def after_fork() -> None: ...
