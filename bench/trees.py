"""Races ONNX Runtime on tree ensembles: python -m bench.trees [FOLDER_FOR_THE_MODELS]"""

import itertools
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnxruntime

import sanderling

FEATURES, ROWS, ROUNDS = 30, 10_000, 9
# A processor learns the branches of a row that it sees again and again.
SINGLE_ROWS = 500
Array = npt.NDArray[Any]


def samples(seed: int) -> tuple[Array, Array]:
    random = np.random.default_rng(seed)
    x = random.standard_normal((ROWS, FEATURES), np.float32)
    return x, np.sin(x[:, :8] * x[:, 8:16]).sum(1) + x[:, 16:24].sum(1) + random.normal(size=ROWS)


def classes(y: Array, count: int) -> Array:
    return np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def random_forest(x: Array, y: Array) -> Any:
    from sklearn.ensemble import RandomForestClassifier

    from bench.converters import to_onnx

    forest = RandomForestClassifier(100, max_samples=2000, random_state=0).fit(x, classes(y, 3))
    return to_onnx(forest, x, options={"zipmap": False})


def xgboost(x: Array, y: Array) -> Any:
    from onnxmltools import convert_xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from xgboost import XGBClassifier

    booster = XGBClassifier(n_estimators=100, max_depth=6).fit(x, classes(y, 2))
    return convert_xgboost(booster, initial_types=[("X", FloatTensorType([None, FEATURES]))])


def lightgbm(x: Array, y: Array) -> Any:
    from lightgbm import LGBMRegressor
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    booster = LGBMRegressor(n_estimators=200, verbose=-1).fit(x, y)
    return convert_lightgbm(booster, initial_types=[("X", FloatTensorType([None, FEATURES]))])


MODELS: dict[str, Callable[[Array, Array], Any]] = {
    "XGBoost, 100 trees of depth 6, 2 classes": xgboost,
    "LightGBM, 200 trees of 31 leaves": lightgbm,
    "Random forest, 100 full trees, 3 classes": random_forest,
}


def sessions_of(path: Path, threads: int) -> list[Any]:
    sessions = []
    for runtime in onnxruntime, sanderling:
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        sessions.append(runtime.InferenceSession(path, options, ["CPUExecutionProvider"]))
    return sessions


def seconds_per_run(session: Any, feeds: list[dict[str, Array]]) -> float:
    # The other runtime's threads go on spinning for a while.
    time.sleep(0.1)
    session.run(None, feeds[0])
    start = time.perf_counter()
    for feed in feeds:
        session.run(None, feed)
    return (time.perf_counter() - start) / len(feeds)


def race(sessions: list[Any], feeds: list[dict[str, Array]]) -> list[float]:
    for expected, actual in zip(*(each.run(None, feeds[0]) for each in sessions), strict=True):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(actual, expected, atol=1e-4)
        else:  # A tie goes by rounding, and so by how ONNX Runtime's threads share the trees.
            assert np.mean(actual != expected) < 0.01
    rounds = [[seconds_per_run(each, feeds) for each in sessions] for _ in range(ROUNDS)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main(folder: str = "build/trees") -> None:
    Path(folder).mkdir(parents=True, exist_ok=True)
    x, _ = samples(1)
    feeds = {1: [{"X": x[i : i + 1]} for i in range(SINGLE_ROWS)], ROWS: [{"X": x}]}
    print("| Model | Rows | Threads | ONNX Runtime | Sanderling | Speed |\n" + "|---" * 6 + "|")
    for title, train in MODELS.items():
        path = Path(folder) / f"{train.__name__}.onnx"
        if not path.exists():
            path.write_bytes(train(*samples(0)).SerializeToString())
        for threads, rows in itertools.product([1, 2], feeds):
            theirs, ours = race(sessions_of(path, threads), feeds[rows])
            scale, unit = (1e6, "µs") if rows == 1 else (1e3, "ms")
            times = f"{theirs * scale:.1f} {unit} | {ours * scale:.1f} {unit}"
            print(
                f"| {title} | {rows:,} | {threads} | {times} | {theirs / ours:.1f}x |", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
