from graph_builder import Grid, Value, fixed, is_fixed, product, replaced
from graph_rules import NUMBER, rule

# Large enough that normalising a nearly constant row does not magnify its rounding errors.
EPSILON = 0.1


@rule(NUMBER, (1, 5), weight=4)
def reduce(g, x):
    axes = g.random.sample(range(x.rank), g.random.randint(1, min(x.rank, 3)))
    op = g.pick("Sum", "Min", "Max")
    if x.kind == "float" and g.chance(0.5):
        op = g.pick("Mean", "Mean", "L1", "L2", "LogSumExp", "Prod")
    count = max(product([x.shape[axis] for axis in axes]))
    grid = x.grid and {"Sum": x.grid * Grid(0, count), "Min": x.grid, "Max": x.grid}.get(op)
    if op == "Prod":
        x = g.add("Cos", [x], x)
    keep = g.pick(0, 1)
    shape = [fixed(1) if a in axes else n for a, n in enumerate(x.shape) if keep or a not in axes]
    inputs = [x, g.constant([g.spelled(axis, x.rank) for axis in axes])]
    return g.add(f"Reduce{op}", inputs, x, shape=shape, grid=grid, keepdims=keep)


@rule(("float", "int32"), (1, 5), exact=True)
def arg_reduce(g, x):
    axis, keep = g.axis(x), g.pick(0, 1)
    attributes = {"axis": axis, "keepdims": keep, "select_last_index": g.pick(0, 1)}
    shape, grid = replaced(x.shape, axis, *[fixed(1)] * keep), Grid(0, max(x.shape[axis]))
    op = g.pick("ArgMax", "ArgMin")
    return g.add(op, [x], x, shape=shape, kind="int64", grid=grid, **attributes)


@rule(NUMBER, (1, 5), empty=True)
def cumulative_sum(g, x):
    axis = g.axis(x)
    grid = x.grid and x.grid * Grid(0, max(x.shape[axis]))
    inputs = [x, g.constant(g.spelled(axis, x.rank))]
    return g.add("CumSum", inputs, x, grid=grid, exclusive=g.pick(0, 1), reverse=g.pick(0, 1))


@rule(NUMBER, (1, 4), exact=True)
def top_k(g, x):
    axis = g.axis(x)
    k = g.random.randint(1, min(x.shape[axis]))
    values, places = g.node("TopK", [x, g.constant([k])], 2, axis=axis, largest=g.pick(0, 1))
    shape = replaced(x.shape, axis, fixed(k))
    return [
        Value(values, x.kind, shape, x.grid),
        Value(places, "int64", shape, Grid(0, max(x.shape[axis]))),
    ]


@rule(ranks=(1, 5), weight=2)
def softmax(g, x):
    axis = g.pick(-1, g.axis(x))
    return g.add(g.pick("Softmax", "Softmax", "LogSoftmax"), [x], x, grid=None, axis=axis)


@rule(ranks=(1, 4), weight=2)
def layer_norm(g, x):
    axis = g.pick(x.rank - 1, g.axis(x))
    op = g.pick("LayerNormalization", "RMSNormalization")
    count = g.pick(1, 2) if op == "LayerNormalization" else 1
    affine = [g.fresh("float", x.shape[axis:], g.chance(0.8)) for _ in range(count)]
    return g.add(op, [x, *affine], x, grid=None, axis=axis, epsilon=EPSILON)


@rule(ranks=(1, 4))
def layer_norm_in_pieces(g, x):
    def step(op, *inputs):
        return g.add(op, inputs, x, grid=None)

    last = g.constant([-1])
    centred = step("Sub", x, step("ReduceMean", x, last)) if g.chance(0.6) else x
    variance = step("ReduceMean", step("Pow", centred, g.constant(2, "float")), last)
    deviation = step("Sqrt", step("Add", variance, g.constant(EPSILON, "float")))
    return step("Div", centred, deviation)


@rule(ranks=(3, 5))
def channel_norm(g, x):
    if not is_fixed(x.shape[1]):
        return None
    channels = x.shape[1][0]
    inputs = [x, g.weight(channels), g.weight(channels)]
    if g.chance(0.5):
        return g.add("InstanceNormalization", inputs, x, grid=None, epsilon=EPSILON)
    groups = g.pick(*(count for count in (1, 2, 3, 4) if channels % count == 0))
    return g.add("GroupNormalization", inputs, x, grid=None, epsilon=EPSILON, num_groups=groups)
