import math

from graph_builder import Grid, Value, each, fixed, is_fixed
from graph_rules import rule


def right_factor(g, k, n):
    if is_fixed(k) and is_fixed(n):
        return g.weight(k[0], n[0], fan_in=k[0])
    return g.operand("float", [k, n])


@rule(ranks=(1, 4), empty=True, weight=4)
def matmul(g, x):
    k, n = x.shape[-1], g.length()
    if x.rank > 2 and not x.ever_empty and g.chance(0.4):
        batch = [g.pick(length, length, fixed(1)) for length in x.shape[:-2]]
        y = g.operand("float", [*batch, k, n])
    else:
        y = right_factor(g, k, n)
    return g.add("MatMul", [x, y], x, shape=[*x.shape[:-1], n], grid=None)


@rule(ranks=(2, 2))
def gemm(g, x):
    flip_a, flip_b = g.pick(0, 0, 1), g.pick(0, 1)
    (m, k), n = x.shape[::-1] if flip_a else x.shape, g.length()
    y = right_factor(g, *((n, k) if flip_b else (k, n)))
    bias = [g.broadcastable("float", [m, n])] if g.chance(0.7) else []
    scales = {"alpha": g.pick(1.0, 0.5), "beta": g.pick(1.0, -2.0)}
    inputs = [x, y, *bias]
    return g.add("Gemm", inputs, x, shape=[m, n], grid=None, transA=flip_a, transB=flip_b, **scales)


def quantized(g, x):
    """`x` as bytes, and their zero point. The scale is that of the grid, so nothing is rounded."""
    zero = g.fresh("uint8", [], constant=True)
    scale = g.constant(2.0**-x.grid.bits, "float")
    return g.add("QuantizeLinear", [x, scale, zero], x, kind="uint8"), zero


@rule(ranks=(2, 4), exact=True)
def integer_matmul(g, x):
    k, n, kind = x.shape[-1], g.length(), g.pick("int8", "uint8")
    a, a_zero = quantized(g, x)
    b, b_zero = g.fresh(kind, [k, n], g.chance(0.8)), g.fresh(kind, [], constant=True)
    shape, grid = [*x.shape[:-1], n], Grid(0, 255 * 255 * max(k))
    return g.add("MatMulInteger", [a, b, a_zero, b_zero], x, shape=shape, kind="int32", grid=grid)


def window(g, x, *, transposed=False, dilated=True):
    """The attributes of a window that fits `x` in every run, and the lengths that it gives."""
    sizes, strides, dilations, before, after, lengths = [], [], [], [], [], []
    for length in x.shape[2:]:
        size, stride = g.pick(1, 1, 2, 3, 3, 3, 5), g.pick(1, 1, 2, 2, 3)
        dilation = g.pick(1, 1, 2) if dilated else 1
        pads = [g.random.randint(0, size // 2) for _ in range(2)]
        span = (size - 1) * dilation + 1 - sum(pads)
        if span < 1 or (span > min(length) and not transposed):
            size, pads, span = 1, [0, 0], 1
        if transposed:
            lengths.append(tuple((n - 1) * stride + span for n in length))
        else:
            lengths.append(tuple((n - span) // stride + 1 for n in length))
        columns = (sizes, strides, dilations, before, after)
        for column, entry in zip(columns, (size, stride, dilation, *pads), strict=True):
            column.append(entry)
    attributes = {"kernel_shape": sizes, "strides": strides, "pads": before + after}
    return attributes | {"dilations": dilations}, lengths


def channels_of(g, x):
    """The number of groups, and of input and output channels in each."""
    channels = x.shape[1][0]
    groups = g.pick(1, 1, channels, *(count for count in (2, 3) if channels % count == 0))
    outputs = g.pick(1, 1, 2) if groups == channels > 1 else g.pick(1, 3, 4, 8)
    return groups, channels // groups, outputs


@rule(ranks=(3, 5), weight=6)
def conv(g, x):
    if not is_fixed(x.shape[1]):
        return None
    transposed = g.chance(0.25)
    attributes, lengths = window(g, x, transposed=transposed)
    groups, inputs, outputs = channels_of(g, x)
    sizes = attributes["kernel_shape"]
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    weights = [g.weight(*channels, *sizes, fan_in=inputs * math.prod(sizes))]
    weights += [g.weight(groups * outputs)] * g.pick(0, 1)
    shape = [x.shape[0], fixed(groups * outputs), *lengths]
    op = "ConvTranspose" if transposed else "Conv"
    return g.add(op, [x, *weights], x, shape=shape, grid=None, group=groups, **attributes)


@rule(ranks=(3, 4), exact=True)
def integer_conv(g, x):
    if not is_fixed(x.shape[1]):
        return None
    attributes, lengths = window(g, x)
    groups, inputs, outputs = channels_of(g, x)
    sizes = attributes["kernel_shape"]
    a, a_zero = quantized(g, x)
    w = g.fresh("uint8", [fixed(n) for n in (groups * outputs, inputs, *sizes)], constant=True)
    operands = [a, w, a_zero, g.fresh("uint8", [], constant=True)]
    result = {
        "shape": [x.shape[0], fixed(groups * outputs), *lengths],
        "grid": Grid(0, 255 * 255 * inputs * math.prod(sizes)),
    }
    return g.add("ConvInteger", operands, x, kind="int32", group=groups, **result, **attributes)


@rule(ranks=(3, 5), weight=3)
def pool(g, x):
    op = g.pick("MaxPool", "MaxPool", "AveragePool", "AveragePool", "GlobalAveragePool")
    if op == "GlobalAveragePool":
        return g.add(op, [x], x, shape=x.shape[:2] + [fixed(1)] * (x.rank - 2), grid=None)
    # A dilated window may miss a short axis altogether, and ONNX does not say what that gives.
    attributes, lengths = window(g, x, dilated=min(map(min, x.shape[2:])) > 1)
    if op == "AveragePool":
        attributes["count_include_pad"] = g.pick(0, 1)
    grid = x.grid if op == "MaxPool" else None
    return g.add(op, [x], x, shape=x.shape[:2] + lengths, grid=grid, **attributes)


@rule(ranks=(4, 4), weight=2)
def attention(g, x):
    batch, heads, queries, size = x.shape
    keys, value_size = g.length(), g.pick(size, g.length())
    in_pieces = g.chance(0.5)
    share = 2 if not in_pieces and all(n % 2 == 0 for n in heads) and g.chance(0.5) else 1
    kv_heads = each(lambda n: n // share, heads)
    k, v = (g.operand("float", [batch, kv_heads, keys, n]) for n in (size, value_size))
    bias = [g.operand("float", [*g.pick([], [batch, fixed(1)]), queries, keys])] * g.pick(0, 1)
    result = {"shape": [batch, heads, queries, value_size], "grid": None}
    if not in_pieces:
        # ONNX Runtime lets a lone query see every key, where ONNX's causal mask shows it the first.
        causal = int(min(queries) > 1 and g.chance(0.6))
        return g.add("Attention", [x, k, v, *bias], x, **result, is_causal=causal)
    scores = g.node("MatMul", [x, *g.node("Transpose", [k], perm=[0, 1, 3, 2])])
    scores = g.node(g.pick("Mul", "Div"), [*scores, g.constant(g.pick(0.5, 2), "float")])
    scores = g.node("Add", scores + bias) if bias else scores
    return g.add("MatMul", [*g.node("Softmax", scores), v], x, **result)


@rule(ranks=(3, 3), weight=2)
def recurrent(g, x):
    steps, batch, width = x.shape
    if not is_fixed(width) or max(steps) > 17:
        return None
    op, gates = g.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, ways = g.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    size = g.pick(1, 3, 4, 8)
    state_shape = [fixed(ways), batch, fixed(size)]

    def draw_lengths(shape, run):
        return g.numbers.integers(1, steps[run] + 1, shape)

    inputs = [
        x,
        g.weight(ways, gates * size, width[0], fan_in=4 * width[0]),
        # Small enough that rounding errors die away from step to step.
        g.weight(ways, gates * size, size, fan_in=16 * size),
        g.weight(ways, 2 * gates * size) if g.chance(0.7) else "",
        g.leaf("int32", [batch], draw_lengths) if g.chance(0.3) else "",
        g.fresh("float", state_shape) if g.chance(0.5) else "",
    ]
    attributes = {"linear_before_reset": g.pick(0, 1)} if op == "GRU" else {}
    states, last = g.node(op, inputs, 2, direction=direction, hidden_size=size, **attributes)
    return [
        Value(states, "float", [steps, *state_shape], None),
        Value(last, "float", state_shape, None),
    ]
