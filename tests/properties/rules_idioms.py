"""What exporters write in pieces and the passes recognise or merge, and some rarer operators."""

import math

from graph_builder import Grid, each, fixed, is_fixed, product, replaced
from graph_rules import ANY, NUMBER, rule
from onnx import helper
from rules_contractions import conv, right_factor
from rules_movement import pad
from rules_pointwise import arithmetic, batch_norm, piecewise, smooth


@rule(empty=True, weight=2)
def activation_in_pieces(g, x):
    def step(op, *inputs):
        names = [g.constant(y, "float") if isinstance(y, float) else y for y in inputs]
        return g.add(op, names, x, grid=None)

    kind = g.pick("silu", "gelu", "hard swish")
    if kind == "silu":
        return step("Mul", x, step("Sigmoid", x))
    if kind == "gelu":
        gate = step("Add", step("Erf", step("Div", x, math.sqrt(2))), 1.0)
        # With another factor it only looks like one.
        return step("Mul", step("Mul", x, gate), g.pick(0.5, 0.5, 0.25))
    return step("Div", step("Mul", x, step("Clip", step("Add", x, 3.0), 0.0, 6.0)), 6.0)


@rule(ranks=(2, 4), weight=2)
def sibling_projections(g, x):
    results = []
    for _ in range(g.pick(2, 3)):
        n = fixed(g.pick(1, 3, 4, 8, 16))
        weight = right_factor(g, x.shape[-1], n)
        y = g.add("MatMul", [x, weight], x, shape=[*x.shape[:-1], n], grid=None)
        results.append(g.add("Add", [y, g.weight(n[0])], y) if g.chance(0.6) else y)
    return results


@rule(ranks=(3, 4), weight=4)
def convolution_block(g, x):
    """Returns every value on the way, so that other readers keep some from being folded."""
    results = [pad(g, x) if g.chance(0.3) else x]
    for step in (conv, *g.random.choices((batch_norm, arithmetic, piecewise, smooth), k=2)):
        results.append(step(g, results[-1]) or results[-1])
    return [y for y in dict.fromkeys(results) if y is not x]


@rule(NUMBER, (1, 5), empty=True, weight=2)
def join_with_a_descendant(g, x):
    axis, y = g.axis(x), piecewise(g, x)
    shape = replaced(x.shape, axis, product([x.shape[axis], fixed(2)]))
    return [y, g.add("Concat", g.pick([x, y], [y, x], [y, y]), y, shape=shape, axis=axis)]


@rule(ranks=(3, 3))
def einsum(g, x):
    (b, i, j), k = x.shape, g.length()
    equation, operand, shape = g.pick(
        ("bij,bkj->kib", [b, k, j], [k, i, b]),
        ("bij,ik->bjk", [i, k], [b, j, k]),
        ("...ij,ij->...j", [i, j], [b, j]),
    )
    inputs = [x, g.operand("float", operand)]
    return g.add("Einsum", inputs, x, shape=shape, grid=None, equation=equation)


@rule(ranks=(4, 4))
def depth_to_space(g, x):
    batch, channels, *lengths = x.shape
    if not is_fixed(channels) or channels[0] % 4:
        return None
    shape = [batch, each(lambda n: n // 4, channels), *(product([n, fixed(2)]) for n in lengths)]
    return g.add("DepthToSpace", [x], x, shape=shape, blocksize=2, mode=g.pick("DCR", "CRD"))


@rule(ANY, (1, 4))
def gather_points(g, x):
    depth, count = g.random.randint(1, x.rank), g.length()
    shortest = each(lambda *lengths: min(lengths), *x.shape[:depth])
    indices = g.indices(shortest, [count, fixed(depth)])
    return g.add("GatherND", [x, indices], x, shape=[count, *x.shape[depth:]])


@rule(NUMBER, (1, 4), empty=True)
def branch(g, x):
    """An If on a length or on an input, which ends a stage."""

    def body(op):
        name = g.new_name()
        result = helper.make_tensor_value_info(name, g.onnx_type(x.kind), None)
        return helper.make_graph([helper.make_node(op, [x.name], [name])], op, [], [result])

    condition = g.fresh("bool", [])
    if g.chance(0.5):
        (condition,) = g.node("Less", [g.lengths_of(x, g.axis(x)), g.constant([4])])
    branches = {"then_branch": body("Neg"), "else_branch": body(g.pick("Abs", "Identity"))}
    return g.add("If", [condition], x, **branches)


@rule(NUMBER, (0, 4), empty=True)
def loop(g, x):
    """Adds a value from outside the body, a number of times that may change from run to run."""
    term = g.broadcastable(x.kind, x.shape)
    count, going, carried, still_going, total = (g.new_name() for _ in range(5))

    def declared(name, kind, shape=()):
        return helper.make_tensor_value_info(name, g.onnx_type(kind), shape)

    nodes = [
        helper.make_node("Identity", [going], [still_going]),
        helper.make_node("Add", [carried, term.name], [total]),
    ]
    inputs = [declared(count, "int64"), declared(going, "bool"), declared(carried, x.kind, None)]
    outputs = [declared(still_going, "bool"), declared(total, x.kind, None)]
    body = helper.make_graph(nodes, "body", inputs, outputs)
    trips = g.leaf("int64", [], lambda *_: g.numbers.integers(4), constant=g.chance(0.5))
    grid = x.grid and term.grid and x.grid + term.grid * Grid(0, 3)
    return g.add("Loop", [trips, g.constant(True, "bool"), x], x, grid=grid, body=body)
