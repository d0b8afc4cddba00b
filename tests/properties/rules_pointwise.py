from graph_builder import Grid, fixed, widest
from graph_rules import ANY, NUMBER, rule

SMOOTH = ("Tanh", "Sigmoid", "Erf", "Sin", "Cos", "Atan", "Softplus", "Softsign", "Gelu", "Elu")
SMOOTH += ("HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu", "Asinh")


@rule(empty=True, weight=3)
def smooth(g, x):
    return g.add(g.pick(*SMOOTH), [x], x, grid=None)


@rule(empty=True)
def restricted(g, x):
    """Functions whose argument must first be brought into their domain."""
    if g.chance(0.5):
        half = g.add("Mul", [g.add("Tanh", [x], x), g.constant(0.5, "float")], x)
        op = g.pick("Exp", "Asin", "Acos", "Atanh", "Tan", "Sinh", "Cosh")
        return g.add(op, [half], x, grid=None)
    positive = g.add("Add", [g.add("Abs", [x], x), g.constant(1.5, "float")], x)
    op = g.pick("Sqrt", "Log", "Reciprocal", "Acosh", "Pow", "Div")
    exponent = [g.constant(g.pick(-1, 0.5, -1.5, 2), "float")] if op == "Pow" else []
    dividend = [g.broadcastable("float", x.shape)] if op == "Div" else []
    return g.add(op, [*dividend, positive, *exponent], x, grid=None)


@rule(NUMBER, empty=True, weight=2)
def piecewise(g, x):
    op = g.pick("Abs", "Neg", "Clip", "Identity" if x.kind == "int64" else "Relu")
    bounds = [g.pick("", g.constant(limit, x.kind)) for limit in (-1, 2)] if op == "Clip" else []
    return g.add(op, [x, *bounds], x, grid=x.grid and x.grid + Grid(0, 2))


@rule(NUMBER, empty=True, weight=6)
def arithmetic(g, x):
    op = g.pick("Add", "Add", "Sub", "Mul", "Mul", "Min", "Max")
    y = g.broadcastable(x.kind, x.shape)
    grid = x.grid and (x.grid * y.grid if op == "Mul" else x.grid + y.grid)
    return g.add(op, g.pick([x, y], [y, x]), x, grid=grid)


@rule(NUMBER, (0, 3), empty=True)
def outer_sum(g, x):
    """Each operand is smaller than the result."""
    column = g.add("Unsqueeze", [x, g.constant([-1])], x)
    row = g.fresh(x.kind, [g.length()])
    grid = x.grid and x.grid + row.grid
    return g.add("Add", [column, row], x, shape=x.shape + row.shape, grid=grid)


@rule(exact=True, empty=True)
def rounding(g, x):
    op = g.pick("Floor", "Ceil", "Round", "Sign")
    return g.add(op, [x], x, grid=Grid(0, x.grid.bound + 1))


@rule(("int32", "int64"), empty=True)
def integer_only(g, x):
    op = g.pick("Div", "Mod", "BitwiseAnd", "BitwiseOr", "BitwiseXor")
    attributes = {"fmod": g.pick(0, 1)} if op == "Mod" else {}
    y = g.constant(g.pick(-5, -2, 1, 3, 4), x.kind)
    return g.add(op, [x, y], x, grid=Grid(0, 2 * x.grid.bound + 8), **attributes)


@rule(NUMBER, exact=True, empty=True)
def comparison(g, x):
    y = g.broadcastable(x.kind, x.shape)
    if y.grid is None:
        return None
    op = g.pick("Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual")
    return g.add(op, [x, y], x, kind="bool", grid=Grid(0, 1))


@rule(("bool",), empty=True)
def logic(g, x):
    op = g.pick("And", "Or", "Xor", "Not")
    return g.add(op, [x] if op == "Not" else [x, g.broadcastable("bool", x.shape)], x)


@rule(NUMBER, empty=True)
def where(g, x):
    mask, y = g.broadcastable("bool", x.shape), g.broadcastable(x.kind, x.shape)
    return g.add("Where", [mask, *g.pick([x, y], [y, x])], x, grid=widest(x, y))


@rule(ANY, exact=True, empty=True, weight=2)
def cast(g, x):
    kind = g.pick("float", *ANY)
    return g.add("Cast", [x], x, kind=kind, to=g.onnx_type(kind))


@rule(NUMBER, (1, 4), empty=True)
def positions(g, x):
    """Adds each element's position in the last axis, which the shape gives at run time."""
    (length,) = g.node("Squeeze", [g.lengths_of(x, x.rank - 1)])
    (counted,) = g.node("Range", [g.constant(0), length, g.constant(1)])
    (converted,) = g.node("Cast", [counted], to=g.onnx_type(x.kind))
    return g.add("Add", [x, converted], x, grid=x.grid and x.grid + Grid(0, max(x.shape[-1])))


@rule(ranks=(1, 4))
def batch_norm(g, x):
    if x.rank < 2 or x.shape[1] != fixed(x.shape[1][0]):
        return None
    channels = x.shape[1][0]
    variance = g.constant(g.numbers.integers(1, 5, channels), "float")
    statistics = [g.weight(channels) for _ in range(3)]
    return g.add("BatchNormalization", [x, *statistics, variance], x, grid=None)
