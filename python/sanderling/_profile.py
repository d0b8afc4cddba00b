"""Kernel times over many runs, as a Chrome trace."""

from __future__ import annotations

import json
import os
import threading
import time
from datetime import datetime
from pathlib import Path

from sanderling import _core


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = Path(f"{prefix}_{datetime.now():%Y-%m-%d_%H-%M-%S_%f}.json")
        self._events: list[dict[str, object]] = []

    def now_us(self) -> float:
        return (time.time_ns() - self.start_ns) / 1000

    def add_run(self, start_us: float, kernels: list[_core.KernelTime]) -> None:
        self._add("Session", "model_run", start_us, self.now_us() - start_us, {})
        for kernel in kernels:
            details = {"op_name": kernel.op, "provider": kernel.provider, "kernel": kernel.kernel}
            self._add("Node", kernel.node, start_us + kernel.start_us, kernel.duration_us, details)

    def write(self) -> str:
        self._path.write_text(json.dumps(self._events))
        return str(self._path)

    def _add(
        self, category: str, name: str, start_us: float, duration_us: float, args: dict[str, str]
    ) -> None:
        self._events.append(
            {
                "cat": category,
                "name": name,
                "ph": "X",
                "ts": start_us,
                "dur": duration_us,
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "args": args,
            }
        )
