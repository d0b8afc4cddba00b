"""A built model on ONNX Runtime's CPU."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def written_out(node, weights):
    """A mixture with GEGLU, which that CPU lacks, as standard operators on every expert."""
    x, logits = node.input[:2]
    if node.op_type == "MoE":
        first, first_bias, second, second_bias = (weights[name] for name in node.input[2:6])
    else:
        codes, scales, first_bias, more_codes, more_scales, second_bias = (
            weights[name] for name in node.input[2:8]
        )
        first, second = dequantized(codes, scales), dequantized(more_codes, more_scales)
    constants = {"gate": first[:, ::2].mT, "up": first[:, 1::2].mT, "down": second.mT}
    assert not first_bias.any()
    assert not second_bias.any()
    element = helper.np_dtype_to_tensor_dtype(first_bias.dtype)
    body = onnx.parser.parse_graph(f"""g () => () {{
        k = Constant<value_ints = [{helper.get_node_attr_value(node, "k")}]>()
        last = Constant<value_ints = [2]>()
        front = Constant<value_ints = [0]>()
        x = Cast<to = 1>(given)
        logits = Cast<to = 1>(routed)
        gates = MatMul(x, gate)
        opened = Gelu<approximate = "tanh">(gates)
        values = MatMul(x, up)
        hidden = Mul(opened, values)
        results = MatMul(hidden, down)
        best, chosen = TopK(logits, k)
        shares = Softmax(best)
        zeros = Sub(logits, logits)
        by_token = ScatterElements<axis = 1>(zeros, chosen, shares)
        by_expert = Transpose(by_token)
        factors = Unsqueeze(by_expert, last)
        weighed = Mul(results, factors)
        total = ReduceSum(weighed, front)
        y = Cast<to = {element}>(total)
    }}""")
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.float32(array)))
        for name, array in constants.items()
    ] + list(body.node)
    outside = {"given": x, "routed": logits, "y": node.output[0]}
    for each in nodes:
        for names in each.input, each.output:
            names[:] = [outside.get(name, f"{node.name}/{name}") for name in names]
    return nodes


def dequantized(codes, scales):
    levels = np.stack([codes & 15, codes >> 4], -1).reshape(*scales.shape, -1) - np.float32(8)
    return (levels * scales[..., None]).reshape(*scales.shape[:2], -1)


def open_oracle(path):
    model = onnx.load(path)
    weights = {x.name: x for x in model.graph.initializer}
    nodes = []
    for node in model.graph.node:
        if any(attribute.s == b"geglu" for attribute in node.attribute):
            own = {name: numpy_helper.to_array(weights[name]) for name in node.input[2:] if name}
            nodes += written_out(node, own)
        else:
            nodes.append(node)
    graph = model.graph
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)
