"""Which constants are trained by default, and how `trainable` picks among them."""

import numpy as np
import onnx
import pytest

import sanderling
from sanderling.training import TrainingSession
from tests.python.tiny_models import parse
from tests.training.loops import train

RANDOM = np.random.default_rng(0)
ANGLES = np.arange(4)[:, None] * np.array([1, 0.1, 1, 0.1])
ABOVE = np.triu(np.ones((4, 4)), 1)


def normal(*shape):
    return RANDOM.standard_normal(shape)


def network(nodes, **constants):
    """`nodes` lead from `x` to `h`, and may go through the matrix `v`."""
    floats = {name: np.float32(value) for name, value in constants.items()}
    return parse(
        f"""g (float[n, 4, 4] x) => (float[n, 4, 4] y)
            <int64[2] column = {{4, 1}}, int64[4] places = {{0, 1, 2, 3}}>
            {{ {nodes} y = MatMul(h, w) }}""",
        w=np.float32(normal(4, 4)),
        v=np.float32(normal(4, 4)),
        **floats,
    )


def open_model(model, **options):
    return TrainingSession(model.SerializeToString(), "mse", providers=["cpu"], **options)


def trained(model, **options):
    return {weight.name for weight in open_model(model, **options).get_parameter_infos()}


SCORES = "z = MatMul(x, v)  s = Add(z, c)  h = Softmax(s)"
SCALED = "z = MatMul(x, v)  h = Mul(z, c)"
BIASED = "z = MatMul(x, v)  h = Add(z, c)"
FIXED = {
    "mean": ("h = Sub(x, c)", normal(4, 1)),
    "mean image": ("h = Sub(x, c)", normal(4, 4)),
    "deviation": ("t = Transpose<perm = [0, 2, 1]>(x)  h = Div(t, c)", normal(4)),
    "reshaped scale": ("r = Reshape(c, column)  h = Mul(r, x)", normal(4)),
    "inverted deviation": ("r = Reciprocal(c)  h = Mul(x, r)", normal(4)),
    "shift after a scale": ("m = Mul(x, c)  h = Add(m, c)", normal(4)),
    "mask of infinities": (SCORES, np.where(ABOVE, -np.inf, 0)),
    "mask of the lowest float": (SCORES, ABOVE * np.finfo(np.float32).min),
    "mask of -10000": (BIASED, ABOVE * -1e4),
    "mask of -100": (SCORES, ABOVE * -100),
    "mask with slopes": (SCORES, ABOVE * -1e4 + normal(4, 4)),
    "mask of one key": (BIASED, [0, 0, 0, -1e4]),
    "mask of zeros and ones": (SCALED, ABOVE),
    "threshold": ("z = MatMul(x, v)  k = Less(z, c)  h = Where(k, z, x)", normal(4)),
    "attention scale": (SCALED, [0.5]),
    "epsilon": ("z = MatMul(x, v)  a = Abs(z)  h = Add(a, c)", [[1e-5]]),
    "sines": (SCALED, np.sin(ANGLES)),
    "gathered cosines": ("t = Gather(c, places)  z = MatMul(x, v)  h = Mul(z, t)", np.cos(ANGLES)),
    "frequencies": ("z = MatMul(x, v)  a = Mul(z, c)  h = Cos(a)", ANGLES[1]),
}
LEARNT = {
    "bias": (BIASED, normal(4)),
    "new bias": (BIASED, np.zeros(4)),
    "bias of one output": (BIASED, [0.5]),
    "bias with a low element": (BIASED, [1, 2, 3, -500]),
    "new layer scale": (SCALED, np.ones(4)),
    "slope": ("z = MatMul(x, v)  h = PRelu(z, c)", [0.25]),
    "scale of the input's norm": ("h = LayerNormalization(x, c)", np.ones(4)),
    "scale of a norm that is written out": (
        "m = ReduceMean(x)  d = Sub(x, m)  h = Mul(d, c)",
        np.ones(4),
    ),
    "positions on the input": ("h = Add(x, c)", normal(1, 4, 4)),
    "new positions": (BIASED, np.zeros((1, 4, 4))),
    "embedding": ("t = Gather(c, places)  h = Add(x, t)", normal(9, 4)),
    "relative positions": (SCORES, normal(4, 4)),
    "class token": (
        "t = Concat<axis = 0>(c, x)  m = ReduceMean(t)  h = Mul(x, m)",
        np.zeros((1, 4, 4)),
    ),
}


@pytest.mark.parametrize("case", FIXED | LEARNT)
def test_the_default(case):
    nodes, constant = (FIXED | LEARNT)[case]
    assert trained(network(nodes, c=constant)) - {"v"} == ({"w", "c"} if case in LEARNT else {"w"})


def test_any_constant_trains_by_its_name_but_not_by_a_pattern():
    model = network("h = Sub(x, c)", c=normal(4))
    assert trained(model, trainable=["c"]) == {"c"}
    assert trained(model, trainable=["?"]) == {"w"}


def test_a_model_without_layers_trains_what_acts_on_its_input():
    text = "g (float[n, 1] x) => (float[n, 1] y) { z = Mul(x, a)  y = Add(z, b) }"
    assert trained(parse(text, a=np.float32([2]), b=np.float32([1]))) == {"a", "b"}


def test_a_quantised_model_does_not_fall_back_on_its_normalisation():
    model = parse(
        """g (float[n, 4] x) => (float[n, 4] y) {
            h = Sub(x, mean)  w = DequantizeLinear(q, s)  y = MatMul(h, w)
        }""",
        mean=np.float32(normal(4)),
        q=np.eye(4, dtype=np.int8),
        s=np.float32(0.5),
    )
    with pytest.raises(sanderling.InvalidArgument, match="no weights to train"):
        open_model(model)


def scripted():
    """Named as by PyTorch's older exporter."""
    layers = ["/blocks/blocks.1/fc", "/blocks/blocks.10/fc", "/head"]
    nodes, weights, x = [], [], "x"
    for i, layer in enumerate(layers):
        nodes.append(onnx.helper.make_node("MatMul", [x, f"onnx::MatMul_{i}"], [f"z{i}"]))
        nodes[-1].name, x = f"{layer}/MatMul", f"z{i}"
        weights.append(onnx.numpy_helper.from_array(np.float32(normal(4, 4)), f"onnx::MatMul_{i}"))
    model = parse("g (float[n, 4] x) => (float[n, 4] y) { y = Add(z2, b) }")
    model.graph.node[0].input[1] = "head.bias"
    weights.append(onnx.numpy_helper.from_array(np.zeros(4, np.float32), "head.bias"))
    model.graph.node.extend(nodes)
    model.graph.initializer.extend(weights)
    return model


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["head"], ["2", "head.bias"]),
        (["head.weight"], ["2"]),
        (["blocks"], ["0", "1"]),
        (["blocks.1"], ["0"]),
        (["blocks.1?"], ["1"]),
        (["*.fc"], ["0", "1"]),
        (["*.bias", "onnx::MatMul_0"], ["0", "head.bias"]),
        (["/head/MatMul"], ["2"]),
        (["/blocks/blocks.10/"], ["1"]),
        (["*"], ["0", "1", "2", "head.bias"]),
    ],
)
def test_patterns_and_modules(patterns, expected):
    names = trained(scripted(), trainable=patterns)
    assert sorted(name.removeprefix("onnx::MatMul_") for name in names) == expected


@pytest.mark.parametrize(
    ("patterns", "message"),
    [
        ([], "trainable is empty"),
        ((), "trainable is empty"),
        ([""], "no weight ''"),
        (["haed"], "no weight 'haed'; did you mean 'head'"),
        (["head", "block.10.fc"], "did you mean 'blocks.10.fc'"),
        (["fc"], r"did you mean '\*.fc'"),
        (["onnx::Matmul_2"], "did you mean 'onnx::MatMul_2'"),
        (["zzz*"], "it has .*'head'"),
    ],
)
def test_a_miss_is_an_error(patterns, message):
    with pytest.raises(sanderling.InvalidArgument, match=message):
        open_model(scripted(), trainable=patterns)


def merged():
    """As PyTorch's newer exporter leaves two new norms, and a buffer that looks like a bias."""
    model = network(
        """a = LayerNormalization(x, g)  z = MatMul(a, v)  b = Add(z, c)
           h = LayerNormalization(b, g)""",
        g=np.ones(4),
        c=normal(4),
    )
    graph = model.graph
    names = {"g": "first.weight", "v": "val_7", "w": "head.weight"}
    for weight in graph.initializer:
        weight.name = names.get(weight.name, weight.name)
    for node, module in zip(graph.node, ["first", "fc", "fc", "second", "head"], strict=True):
        node.name = f"node_{node.output[0]}"
        node.input[:] = [names.get(name, name) for name in node.input]
        node.metadata_props.add(key="pkg.torch.onnx.name_scopes", value=repr(["", module, "op"]))
    folded = graph.value_info.add(name="val_7")
    folded.metadata_props.add(key="pkg.onnxscript.optimizer.folded_from", value="['fc.weight']")
    lines = [f"p: PARAMETER target='{m}.weight'" for m in ("first", "fc", "second", "head")]
    signature = "\n".join([*lines, "b: BUFFER target='c' persistent=True"])
    graph.metadata_props.add(
        key="pkg.torch.export.ExportedProgram.graph_signature", value=signature
    )
    return model


def test_the_exporters_notes_tell_parameters_from_buffers():
    assert trained(merged()) == {"first.weight", "second.weight", "val_7", "head.weight"}
    assert trained(merged(), trainable=["fc.weight", "second"]) == {"val_7", "second.weight"}


@pytest.mark.parametrize("trainable", [None, ["first"], ["second"]])
def test_parameters_that_were_merged_stay_apart_in_a_checkpoint(trainable):
    model = merged()
    batches = [{"x": np.float32(normal(2, 4, 4)), "target": np.float32(normal(2, 4, 4))}] * 3
    first = open_model(model, trainable=trainable)
    train(first, batches)
    second = open_model(model, checkpoint=first.checkpoint())
    assert train(second, batches) == train(first, batches)
    exported = onnx.load_from_string(second.export_model()).graph.initializer
    scales = {w.name: onnx.numpy_helper.to_array(w) for w in exported}
    assert not np.array_equal(scales["first.weight"], scales["second.weight"])
