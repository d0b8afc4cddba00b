"""Random small graphs agree with ONNX Runtime's CPU, over three runs with changing shapes.

`--graphs N --seed S` checks the graphs S to S + N - 1. A failure names its graph, which
`--graphs 1 --seed S` then checks alone.
"""

import onnx
import pytest
from random_graphs import check, sample

# Lavapipe spends most of a GPU graph's time on compiling its shaders.
QUICK_COUNTS = {
    "cpu": 600,
    "webgpu": 30,
    "webgpu-default-limits": 15,
    "webgpu-drafts": 15,
    "cuda": 30,
}
SLOW_FACTOR = 8
MOST_FAILURES = 10

# A Map is named after its opcodes, or "Copy".
CORE_OPS = {
    *("Copy", "Iota", "Pad", "Gather", "Scatter", "Reduce", "ArgReduce", "Cumulative", "TopK"),
    *("MatMul", "QuantMatMul", "Conv", "ConvTranspose", "Pool", "Resize"),
    *("Softmax", "Norm", "Attention", "Recurrent"),
}


@pytest.fixture
def seeds(pytestconfig, any_provider):
    factor = SLOW_FACTOR if pytestconfig.getoption("--all") else 1
    count = pytestconfig.getoption("--graphs") or QUICK_COUNTS[any_provider] * factor
    first = pytestconfig.getoption("--seed")
    return range(first, first + count)


def test_graphs_agree_with_onnx_runtime(seeds, any_provider, open_session):
    failures = []
    for seed in seeds:
        graph = sample(seed)
        try:
            session = open_session(graph.model, any_provider)
            for run in graph.runs:
                check(session, run)
        except (AssertionError, RuntimeError) as error:
            failures.append(f"graph {seed}: {error}\n{onnx.printer.to_text(graph.model.graph)}")
            if len(failures) == MOST_FAILURES:
                break
    assert not failures, "\n\n".join(failures)


def test_graphs_reach_every_deterministic_core_op(open_session):
    reached = set()
    for seed in range(QUICK_COUNTS["cpu"]):
        graph = sample(seed)
        session = open_session(graph.model, "cpu")
        session.run(None, graph.runs[0].feeds)
        reached |= {step.op.split("+")[0] for step in session.get_steps()}
        if reached >= CORE_OPS:
            return
    pytest.fail(f"no graph has {CORE_OPS - reached}")
