"""A prompt pays only for the rows of its result that the model keeps."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

from bench import agreement
from tests.language.llamas import FORMS, TINY, Feeder


def with_last_logits(model, op):
    """Cuts the logits down, as exporters do."""
    graph = model.graph
    graph.node[-1].output[0] = "all"
    numbers = {"Gather": [[-1]], "Slice": [[-1], [2**62], [1]]}[op]
    names = [f"number{i}" for i in range(len(numbers))]
    graph.initializer.extend(map(numpy_helper.from_array, map(np.array, numbers), names))
    settings = {"axis": 1} if op == "Gather" else {}
    graph.node.append(helper.make_node(op, ["all", *names], ["logits"], **settings))
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
    return model


@pytest.mark.parametrize(("form", "op"), [*zip(FORMS, ["Slice", "Gather"] * 2, strict=True)])
def test_the_last_layer_computes_one_row(form, op, open_session, provider):
    model = with_last_logits(form(TINY).model(), op)
    llama = Feeder(open_session(model, provider), model, provider, TINY, agreement.FLOAT32)
    state = llama.feed(llama.start(), [3, 1, 4, 1, 5, 9, 2])
    heavy = [step for step in llama.session.get_steps() if "MatMul" in step.op]
    state = llama.feed(llama.feed(state, [6]), [5, 3, 5])
    llama.check_cache(state)
    # What follows the last attention: its projection, the two of the feed-forward, and the logits.
    has_all_rows = [step.type.split(", ")[1] == "sequence_length" for step in heavy]
    assert has_all_rows == [True] * (len(heavy) - 4) + [False] * 4
