"""What a session reports about its model and its plan."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, TypeVar

from sanderling import _arrays, _core

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Report = TypeVar("Report", bound="DataclassInstance")


def copy_fields(kind: type[Report], native: object) -> Report:
    return kind(*(getattr(native, field.name) for field in fields(kind)))


@dataclass(frozen=True)
class NodeArg:
    """An input or output. Each axis is a size, a name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


def node_arg(value: _core.ValueInfo) -> NodeArg:
    axes = [] if value.sequence else value.shape or []
    shape = [(axis.name or None) if axis.size is None else axis.size for axis in axes]
    kind = _arrays.type_name(value.dtype, value.sequence, value.optional, value.key_dtype)
    return NodeArg(value.name, kind, shape)


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    graph_description: str
    domain: str
    description: str
    version: int
    custom_metadata_map: dict[str, str]


@dataclass(frozen=True)
class Step:
    """One kernel of a compiled plan. `reason` says why it is not on the first provider."""

    stage: int
    provider: str
    op: str
    kernel: str
    nodes: list[str]
    type: str
    reason: str


@dataclass(frozen=True)
class Statistics:
    """Counts since the session was created, and the bytes that it holds now."""

    runs: int
    compiles: int
    binds: int
    weight_bytes: int
    plan_bytes: int
    buffers: int
    bind_groups: int
    pipelines: int
    passes: int
    dispatches: int
    submits: int
    readbacks: int
