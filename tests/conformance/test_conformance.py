"""ONNX's own test cases, judged by its own comparison.

The CPU runs them all. Without `--all`, each other setting runs a fixed sample.
"""

import os
import zlib
from fnmatch import fnmatchcase

import pytest
from expected_failures import EVERYWHERE, NEED_THE_CPU
from onnx.backend.test.runner import Runner
from onnx_cases import CASES, reason_for

import sanderling
import sanderling.backend

# A provider, and whether the CPU may help it.
SETTINGS = {
    "cpu": ("cpu", True),
    "webgpu": ("webgpu", True),
    "webgpu-alone": ("webgpu", False),
    "webgpu-default-limits": ("webgpu-default-limits", False),
}
if os.environ.get("SANDERLING_TEST_CUDA"):
    SETTINGS |= {"cuda": ("cuda", True), "cuda-alone": ("cuda", False)}
SAMPLE_EVERY = 12


def marks_for(name, setting):
    _, fallback = SETTINGS[setting]
    if setting != "cpu" and zlib.crc32(f"{setting} {name}".encode()) % SAMPLE_EVERY:
        yield pytest.mark.slow
    if reason := reason_for(name, EVERYWHERE):
        yield pytest.mark.xfail(reason=reason, raises=(sanderling.Unsupported, AssertionError))
    elif not fallback and (reason := reason_for(name, NEED_THE_CPU)):
        yield pytest.mark.xfail(reason=reason, raises=sanderling.Unsupported)


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        pytest.param(name, setting, marks=list(marks_for(name, setting)))
        for setting in SETTINGS
        for name in sorted(CASES)
    ],
)
def test_case(name, setting, open_session):
    case = CASES[name]
    provider, fallback = SETTINGS[setting]
    session = open_session(case.model, provider, fallback=fallback)
    outputs = sanderling.backend.BackendRep(session).run(list(case.inputs.values()))
    for wanted, output in zip(case.outputs.values(), outputs, strict=True):
        # ONNX's comparison would miss a sequence that is too short.
        wanted, output = (wanted, output) if isinstance(wanted, list) else ([wanted], [output])
        Runner.assert_similar_outputs(wanted, output, case.rtol, case.atol)


@pytest.mark.parametrize("failures", [EVERYWHERE, NEED_THE_CPU])
def test_each_expected_failure_names_a_case(failures):
    for pattern in " ".join(failures.values()).split():
        assert any(fnmatchcase(name, pattern) for name in CASES), pattern
