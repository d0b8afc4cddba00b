import operator

import numpy as np
from graph_builder import Grid, Value, each, fixed, is_fixed, product, replaced, widest
from graph_rules import ANY, NUMBER, rule


@rule(ANY, (2, 5), empty=True, weight=4)
def transpose(g, x):
    order = g.random.sample(range(x.rank), x.rank)
    return g.add("Transpose", [x], x, shape=[x.shape[axis] for axis in order], perm=order)


@rule(ANY, (1, 5), empty=True, weight=2)
def merge_axes(g, x):
    """Reshape, to a shape that is computed from that of `x`."""
    cuts = sorted(g.random.randint(0, x.rank) for _ in range(g.random.randint(0, 3)))
    groups = [range(a, b) for a, b in zip([0, *cuts], [*cuts, x.rank], strict=True)]
    parts = [g.lengths_of(x, *group) for group in groups]
    if not x.ever_empty and g.chance(0.5):
        parts[g.random.randrange(len(parts))] = g.constant([-1])
    (target,) = g.node("Concat", parts, axis=0)
    shape = [product([x.shape[axis] for axis in group]) for group in groups]
    return g.add("Reshape", [x, target], x, shape=shape, allowzero=int(x.ever_empty))


@rule(ANY, (1, 4), weight=2)
def split_axis(g, x):
    axis = g.axis(x)
    factor = g.pick(*(f for f in (1, 2, 3, 4) if all(n % f == 0 for n in x.shape[axis])))
    rest = [g.lengths_of(x, later) for later in range(axis + 1, x.rank)]
    (target,) = g.node("Concat", [g.constant([0] * axis + [-1, factor]), *rest], axis=0)
    shape = replaced(x.shape, axis, each(lambda n: n // factor, x.shape[axis]), fixed(factor))
    return g.add("Reshape", [x, target], x, shape=shape)


@rule(ANY, (1, 5), empty=True, weight=3)
def slice_(g, x):
    axis = g.axis(x)
    step = g.pick(1, 1, 1, 2, 3, -1, -2)
    start, end = g.pick(0, 1, 2, 4, -5), g.pick(2**40, 2**40, -1, 5, 8)
    if step < 0:
        start, end = g.pick(-1, 2**40, 6), g.pick(-(2**40), 0, -6)
    length = each(lambda n: len(range(n)[start:end:step]), x.shape[axis])
    bounds = [g.constant([n]) for n in (start, end, g.spelled(axis, x.rank), step)]
    return g.add("Slice", [x, *bounds], x, shape=replaced(x.shape, axis, length))


@rule(ANY, (1, 5))
def split(g, x):
    axis = g.axis(x)
    if min(x.shape[axis]) < 2:
        return None
    names = g.node("Split", [x], 2, axis=g.spelled(axis, x.rank), num_outputs=2)
    lengths = each(lambda n: (n + 1) // 2, x.shape[axis]), each(lambda n: n // 2, x.shape[axis])
    return [
        Value(name, x.kind, replaced(x.shape, axis, length), x.grid)
        for name, length in zip(names, lengths, strict=True)
    ]


@rule(ANY, (0, 4), empty=True)
def expand(g, x):
    axis, count = g.random.randint(0, x.rank), g.pick(1, 2, 3, 4)
    thin = g.add("Unsqueeze", [x, g.constant([axis])], x)
    target = g.constant([count] + [1] * (x.rank - axis))
    return g.add(
        "Expand", [thin, target], x, shape=[*x.shape[:axis], fixed(count), *x.shape[axis:]]
    )


@rule(ANY, (1, 4), empty=True)
def tile(g, x):
    repeats = [g.pick(1, 1, 2, 3) for _ in x.shape]
    shape = [product([n, fixed(count)]) for n, count in zip(x.shape, repeats, strict=True)]
    return g.add("Tile", [x, g.constant(repeats)], x, shape=shape)


@rule(ANY, (1, 5), empty=True, weight=3)
def concat(g, x):
    axis = g.axis(x)
    parts, total = [x], x.shape[axis]
    for _ in range(g.pick(1, 1, 2)):
        length = g.pick(x.shape[axis], g.length(may_be_zero=True))
        parts.append(g.operand(x.kind, replaced(x.shape, axis, length)))
        total = each(operator.add, total, length)
    g.random.shuffle(parts)
    shape = replaced(x.shape, axis, total)
    return g.add("Concat", parts, x, shape=shape, grid=widest(*parts), axis=g.spelled(axis, x.rank))


@rule(NUMBER, (1, 4), weight=2)
def pad(g, x):
    mode = g.pick("constant", "constant", "edge", "reflect", "wrap")

    def amount(length):
        if mode == "constant":
            return g.pick(0, 0, 1, 2, -1 if min(length) > 2 else 0)
        return min(g.pick(0, 0, 1, 3), min(length) - 1)

    pads = [amount(length) for length in x.shape * 2]
    shape = [
        each(operator.add, length, fixed(pads[axis] + pads[axis + x.rank]))
        for axis, length in enumerate(x.shape)
    ]
    fill = [g.fresh(x.kind, [], g.chance(0.7))] if mode == "constant" and g.chance(0.7) else []
    return g.add(
        "Pad", [x, g.constant(pads), *fill], x, shape=shape, grid=widest(x, *fill), mode=mode
    )


@rule(ANY, (1, 4), weight=2)
def gather(g, x):
    axis = g.axis(x)
    indices = g.indices(x.shape[axis], g.shape(g.pick(0, 1, 1, 2)), g.pick("int32", "int64"))
    shape = replaced(x.shape, axis, *indices.shape)
    return g.add("Gather", [x, indices], x, shape=shape, axis=g.spelled(axis, x.rank))


@rule(ANY, (1, 4))
def gather_elements(g, x):
    axis = g.axis(x)
    indices = g.indices(x.shape[axis], replaced(x.shape, axis, g.length()))
    return g.add("GatherElements", [x, indices], x, shape=indices.shape, axis=axis)


@rule(NUMBER, (1, 4))
def scatter_elements(g, x):
    axis, reduction = g.axis(x), g.pick("add", "min", "max")
    indices = g.indices(x.shape[axis], replaced(x.shape, axis, fixed(g.pick(1, 2, 5))))
    updates = g.fresh(x.kind, indices.shape)
    grid = x.grid and x.grid + updates.grid * Grid(0, 5)
    inputs = [x, indices, updates]
    return g.add("ScatterElements", inputs, x, grid=grid, axis=axis, reduction=reduction)


@rule(NUMBER, (1, 4))
def scatter_rows(g, x):
    count = each(min, x.shape[0], g.length())

    def distinct_rows(shape, run):
        return g.numbers.permutation(x.shape[0][run])[: shape[0], None]

    indices = g.leaf("int64", [count, fixed(1)], distinct_rows, constant=is_fixed(x.shape[0]))
    updates = g.operand(x.kind, [count, *x.shape[1:]])
    reduction = g.pick("none", "none", "mul")
    grid = widest(x, updates)
    grid = grid and grid * (grid + Grid(0, 1))
    return g.add("ScatterND", [x, indices, updates], x, grid=grid, reduction=reduction)


@rule(NUMBER[::2], (2, 4), empty=True)
def triangle(g, x):
    return g.add("Trilu", [x, g.constant(g.pick(-1, 0, 2))], x, upper=g.pick(0, 1))


@rule(ranks=(4, 4), weight=2)
def resize(g, x):
    mode = g.pick("nearest", "linear", "linear", "cubic")
    # No coordinate comes near a tie, which Nearest would round either way.
    options = (1, 2, 4) if mode == "nearest" else (0.5, 1, 1.5, 2, 3)
    scales = [1, 1, *(g.pick(*(s for s in options if s * min(n) >= 1)) for n in x.shape[2:])]
    shape = [
        each(lambda n, s: int(n * s), n, fixed(s)) for n, s in zip(x.shape, scales, strict=True)
    ]
    # ONNX Runtime copies its input whenever the shape stays, whatever the scales.
    if any(
        all(old[run] == new[run] for old, new in zip(x.shape, shape, strict=True))
        for run in range(len(x.shape[0]))
    ):
        return None
    coordinates = g.pick("half_pixel", "asymmetric")
    inputs = [x, "", g.constant(np.float32(scales), "float32")]
    attributes = {"mode": mode, "coordinate_transformation_mode": coordinates}
    return g.add("Resize", inputs, x, shape=shape, grid=None, **attributes)
