import unittest

import numpy as np
import onnx.backend.test
import onnx.parser
import pytest
from onnx import helper

import sanderling
from sanderling import backend

SUBTRACT = onnx.parser.parse_model("""
    <ir_version: 10, opset_import: ["" : 21]>
    subtract (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }
""")
A, B = np.float32([5, 7]), np.float32([1, 2])


@pytest.mark.parametrize("inputs", [[A, B], {"b": B, "a": A}])
def test_inputs_go_by_position_or_by_name(inputs, provider):
    (y,) = backend.run_model(SUBTRACT, inputs, provider.upper())
    assert y.tolist() == [4, 5]


def test_a_wrong_number_of_inputs_is_an_error():
    with pytest.raises(sanderling.InvalidArgument, match="takes 2 inputs, but 1"):
        backend.prepare(SUBTRACT).run(A)


def test_one_node_runs_in_any_opset():
    (y,) = backend.run_node(helper.make_node("Clip", ["x", "", "high"], ["y"]), [A, np.float32(6)])
    assert y.tolist() == [5, 6]
    (y,) = backend.run_node(helper.make_node("Clip", ["x"], ["y"], min=6.0), [A], opset_version=6)
    assert y.tolist() == [6, 7]


def test_devices():
    assert backend.supports_device("CPU")
    assert backend.supports_device("WEBGPU:0")
    assert not backend.supports_device("ABACUS")


def test_onnx_s_runner_drives_it():
    cases = onnx.backend.test.BackendTest(backend).test_cases["OnnxBackendNodeModelTest"]
    result = unittest.TestResult()
    unittest.TestSuite(cases(f"test_{name}_cpu") for name in ("abs", "loop13_seq")).run(result)
    assert (result.testsRun, result.errors, result.failures, result.skipped) == (2, [], [], [])
