"""The test cases that ship with onnx. It builds most of them in memory, which takes seconds."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests


@dataclass
class Case:
    """The model is shared by all who read it, so edit only a copy."""

    model: onnx.ModelProto
    inputs: dict
    outputs: dict
    rtol: float
    atol: float

    def copy_of_model(self):
        return onnx.ModelProto.FromString(self.model.SerializeToString())


def reason_for(name, failures):
    for reason, patterns in failures.items():
        if any(fnmatchcase(name, pattern) for pattern in patterns.split()):
            return reason
    return None


def read_value(path, declared):
    data = path.read_bytes()
    if declared.type.HasField("sequence_type"):
        return numpy_helper.to_list(onnx.SequenceProto.FromString(data))
    return onnx.TensorProto.FromString(data)


def as_arrays(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [as_arrays(element) for element in value]
    return None if value is None else np.asarray(value)


def seed_draws(model):
    """Else a case that expects NumPy's few draws would now and then get them by chance."""
    for node in model.graph.node:
        draws = node.op_type.startswith(("Bernoulli", "Multinomial", "Random"))
        if draws and all(each.name != "seed" for each in node.attribute):
            node.attribute.append(onnx.helper.make_attribute("seed", 1.0))


def read_case(case):
    model = case.model or onnx.load(Path(case.model_dir, "model.onnx"))
    seed_draws(model)
    constants = {tensor.name for tensor in model.graph.initializer}
    declared = [x for x in model.graph.input if x.name not in constants], model.graph.output
    if case.model_dir:
        (folder,) = Path(case.model_dir).glob("test_data_set_*")
        data = [
            [read_value(folder / f"{kind}_{i}.pb", x) for i, x in enumerate(side)]
            for kind, side in zip(("input", "output"), declared, strict=True)
        ]
    else:
        (data,) = case.data_sets
    inputs, outputs = (
        {x.name: as_arrays(value) for x, value in zip(side, values, strict=True)}
        for side, values in zip(declared, data, strict=True)
    )
    return Case(model, inputs, outputs, case.rtol, case.atol)


with np.errstate(all="ignore"):  # Some cases overflow on purpose.
    CASES = {
        case.name.removeprefix("test_"): read_case(case)
        for kind in ("node", "simple")
        for case in load_model_tests(kind=kind)
    }
