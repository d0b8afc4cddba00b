"""Races ONNX Runtime on single operators, on one CPU thread: python -m bench.operators [PATTERN]"""

import re
import statistics
import sys
from functools import partial
from typing import Any

import onnxruntime

import sanderling
from bench import agreement
from bench.meters import repeat
from bench.report import table
from bench.single_operators import Single, every_case

# A case is listed if it takes so long, and so many times as long as in ONNX Runtime.
NOTICEABLE_MS, TRAP = 0.05, 2


def session_of(runtime: Any, case: Single) -> Any:
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    model = case.model().SerializeToString()
    return runtime.InferenceSession(model, options, ["CPUExecutionProvider"])


def tolerance_for(case: Single) -> float:
    if re.search("Quantize|QLinear|accuracy_level=4|Resize uint8", case.title):
        return agreement.DYNAMIC_INT8
    return agreement.FLOAT16 if "float16" in case.title else agreement.FLOAT32


def agrees(case: Single, sessions: list[Any]) -> bool:
    outputs = zip(*(session.run(None, case.feed) for session in sessions), strict=True)
    return all(agreement.difference(*pair) < tolerance_for(case) for pair in outputs)


def race(case: Single, sessions: list[Any], turns: int) -> list[float]:
    """The quickest run of each, in turns that see the same machine."""
    runs = [partial(session.run, None, case.feed) for session in sessions]
    times = [[min(repeat(run, 0.004, at_least=2)) for run in runs] for _ in range(turns)]
    return [min(each) for each in zip(*times, strict=True)]


def main(pattern: str = "") -> int:
    rows, gains, wrong, unraced = [], [], [], 0
    for case in (case for case in every_case() if re.search(pattern, case.title)):
        try:
            theirs = session_of(onnxruntime, case)
        except Exception:  # Its errors share no other base.
            unraced += 1
            continue
        sessions = [session_of(sanderling, case), theirs]
        if not agrees(case, sessions):
            wrong.append(case.title)
            continue
        ours_ms, their_ms = race(case, sessions, 2)
        if ours_ms > TRAP * their_ms:
            ours_ms, their_ms = race(case, sessions, 8)
        gains.append(their_ms / ours_ms)
        if pattern or ours_ms > max(NOTICEABLE_MS, TRAP * their_ms):
            rows.append(
                [case.title, f"{1e3 * ours_ms:.0f}", f"{1e3 * their_ms:.0f}", f"{gains[-1]:.2f}x"]
            )
    print(table([["Operator", "Ours (µs)", "ORT", "Gain"], *rows], markdown=True))
    print(
        f"\n{len(gains)} cases, with a geometric mean of {statistics.geometric_mean(gains):.2f}x."
    )
    print(f"ONNX Runtime has no kernel for {unraced} more.")
    print(*(f"Differs: {title}" for title in wrong), sep="\n")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
