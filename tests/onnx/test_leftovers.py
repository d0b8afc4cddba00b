"""An attribute or an input that no lowering reads is refused, and no other is."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.defs
import pytest
from onnx import AttributeProto, TensorProto, helper
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema
from small_models import floats, ints, normal, one_node, parse

import sanderling
from tests.conformance.expected_failures import EVERYWHERE
from tests.conformance.onnx_cases import CASES, reason_for

NEWEST_OPSET = 29
LEFT_OVER = r"(attribute '\w+'|input \d+ \('\w+'\)) is not supported"
# All that the schemas have and that we refuse when a model is loaded.
REFUSED = {
    ("GatedDeltaNet", "inputs"),  # those for state updates
    ("MatMulNBits", "weight_prepacked"),
    ("Tile", "inputs"),  # of opset 1
}


def load(model):
    return sanderling.InferenceSession(model.SerializeToString(), providers=["cpu"])


def run(model, feed):
    return load(model).run(None, feed)


def supported_operators():
    page = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
    sections = re.findall(r"\n### [^(\n]*(?:\(`(.*)`\))?\n\n(.*)", page)
    return {(domain, name) for domain, names in sections for name in names.split(", ")}


def schemas():
    """Every version of every operator that we have, as ONNX and ONNX Runtime define it."""
    supported = supported_operators()
    known = [*onnx.defs.get_all_schemas_with_history(), *get_all_operator_schema()]
    known = [s for s in known if (s.domain, s.name) in supported]
    assert {(s.domain, s.name) for s in known} == supported
    return [s for s in known if s.since_version <= NEWEST_OPSET]


def error_on_loading(schema, inputs, **attributes):
    """The shapes are open, so nothing is traced."""
    names = [f"x{i}" for i in range(inputs)]
    node = helper.make_node(schema.name, names, ["y"], "it", domain=schema.domain, **attributes)
    declared = [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in [*names, "open"]]
    graph = helper.make_graph([node], "one", declared, [helper.make_empty_tensor_value_info("y")])
    opsets = {"": NEWEST_OPSET, schema.domain: schema.since_version}
    imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
    try:
        load(helper.make_model(graph, opset_imports=imports))
    except sanderling.Error as error:
        return error
    return None


def test_every_attribute_and_input_of_the_schemas_is_known():
    trials = {}
    for schema in schemas():
        for name in schema.attributes:
            trials[schema.domain, schema.name, name] = schema, 0, {name: 1}
        inputs = max(len(schema.inputs), trials.get((schema.domain, schema.name), (0, 0))[1])
        trials[schema.domain, schema.name] = schema, inputs, {}
    refused = {
        (schema.name, next(iter(attributes), "inputs"))
        for schema, inputs, attributes in trials.values()
        if re.search(LEFT_OVER, str(error_on_loading(schema, inputs, **attributes)))
    }
    assert refused <= REFUSED


def test_every_operator_refuses_a_strange_attribute_as_it_loads():
    for schema in {(s.domain, s.name): s for s in schemas()}.values():
        error = error_on_loading(schema, schema.min_input, novel=0)
        assert isinstance(error, sanderling.Unsupported), schema.name
        assert f"node 'it' ({schema.name}): the attribute 'novel' is not" in str(error)


def with_defaults(model):
    """As ONNX Runtime saves a model: with each attribute that has a default written out."""
    (node,) = model.graph.node
    version = {opset.domain: opset.version for opset in model.opset_import}[node.domain]
    given = {attribute.name for attribute in node.attribute}
    for name, attribute in onnx.defs.get_schema(
        node.op_type, version, node.domain
    ).attributes.items():
        if name not in given and attribute.default_value.type != AttributeProto.UNDEFINED:
            node.attribute.append(attribute.default_value)
    return model


def test_attributes_at_their_defaults_are_not_refused():
    supported, seen = supported_operators(), set()
    for name, case in CASES.items():
        if reason_for(name, EVERYWHERE):
            continue
        model = case.copy_of_model()
        node = model.graph.node[0]
        form = node.op_type, tuple(node.input), *sorted(a.name for a in node.attribute)
        if len(model.graph.node) > 1 or form in seen or (node.domain, form[0]) not in supported:
            continue
        seen.add(form)
        if all(x.type.HasField("tensor_type") for x in model.graph.input):
            assert run(with_defaults(model), case.inputs)
    assert len(seen) > 400


X = normal(1, 2, 4, 4)
HARMLESS = {
    "private": one_node("Relu", 14, X, _output_shapes=[1], __recompute=1),
    "consumed_inputs": one_node("Relu", 1, X, consumed_inputs=[0]),
    "broadcast": one_node("Add", 6, X, floats(0), broadcast=1),
    "is_test": one_node("Dropout", 6, X, is_test=1, ratio=0.3),
    "an unused ratio": one_node("Dropout", 13, X, np.float32(0.3), seed=1),
    "an unused roi": one_node("Resize", 11, X, floats(0, 1), floats(1, 1, 1, 1)),
    "an output that is not wanted": one_node(
        "MaxPool", 12, X, kernel_shape=[1, 1], storage_order=1
    ),
}


@pytest.mark.parametrize("case", HARMLESS.values(), ids=HARMLESS)
def test_harmless_leftovers(case):
    (y,) = run(*case)
    np.testing.assert_array_equal(np.maximum(y, 0), np.maximum(X, 0))


REGIONS = floats([0, 0, 2, 2]), ints(0)
OUT_OF_PLACE = {
    "attribute 'axis'": one_node("Add", 14, X, normal(4), axis=2),
    "attribute 'across_channels'": one_node("MeanVarianceNormalization", 13, X, across_channels=1),
    "attribute 'training_mode'": one_node(
        "BatchNormalization", 9, X, *[floats(1, 2)] * 4, training_mode=1
    ),
    "attribute 'coordinate_transformation_mode'": one_node(
        "RoiAlign", 10, X, *REGIONS, coordinate_transformation_mode="half_pixel"
    ),
    "attribute 'value_int'": one_node("Constant", 13, value_float=1.0, value_int=2),
    "input 1 ('x1')": one_node("Clip", 6, X, np.float32(0)),
    "input 2 ('x2')": one_node("DFT", 17, normal(1, 4, 4, 1), None, np.int64(2)),
    "input 3 ('x3')": one_node("Conv", 11, X, normal(1, 2, 1, 1), None, X),
}


@pytest.mark.parametrize("leftover", OUT_OF_PLACE)
def test_what_this_node_leaves_unread_is_refused(leftover):
    with pytest.raises(sanderling.Unsupported, match=rf"node 'y0' .* {re.escape(leftover)} is not"):
        run(*OUT_OF_PLACE[leftover])


def test_a_branch_that_is_not_taken_is_checked_too():
    model = parse("""
        main (bool c, float[n] x) => (float[n] y) {
            y = If <then_branch = a () => (float[n] p) { p = Neg(x) },
                    else_branch = b () => (float[n] q) { q = Abs <novel = 1> (x) }> (c)
        }""")
    with pytest.raises(sanderling.Unsupported, match=r"node 'q' \(Abs\): the attribute 'novel'"):
        load(model)


def test_prepacked_weights_are_refused():
    def product(packing):
        weights = np.full((1, 1, 8), 0x99, np.uint8), floats(1)
        how = {"K": 16, "N": 1, "block_size": 16, "weight_prepacked": packing}
        model, feed = one_node("MatMulNBits", 21, np.ones((1, 16), np.float32), *weights, **how)
        model.graph.node[0].domain = "com.microsoft"
        return model, feed

    assert run(*product(0))[0].item() == 16
    with pytest.raises(sanderling.Unsupported, match="'weight_prepacked'"):
        load(product(1)[0])


def test_the_last_attribute_of_a_name_counts():
    model, feed = one_node("LeakyRelu", 16, floats(-1), alpha=0.5)
    model.graph.node[0].attribute.append(helper.make_attribute("alpha", 2.0))
    assert run(model, feed)[0].item() == -2
