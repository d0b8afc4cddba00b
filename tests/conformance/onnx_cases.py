"""The test cases that ship with onnx."""

from fnmatch import fnmatchcase

import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

SETS = ["node", "pytorch-converted", "pytorch-operator", "simple"]
CASES = {
    case.name.removeprefix("test_"): case for kind in SETS for case in load_model_tests(kind=kind)
}


def reason_for(name, failures):
    for reason, patterns in failures.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return reason
    return None


def read_value(path, declared):
    data = path.read_bytes()
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    if declared.type.HasField("optional_type"):
        return numpy_helper.to_optional(onnx.OptionalProto.FromString(data))
    return numpy_helper.to_array(onnx.TensorProto.FromString(data))


def read_values(folder, kind, declarations):
    return [read_value(folder / f"{kind}_{i}.pb", value) for i, value in enumerate(declarations)]
