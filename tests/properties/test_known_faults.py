"""Kinds of fault that users of other runtimes have met, each over a range of its own.

Expected values come from NumPy in float64. ONNX Runtime is not asked, as it has had some of them.
"""

import itertools

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

TOLERANCES = {"float32": {"rtol": 1e-4, "atol": 1e-5}, "float16": {"rtol": 4e-3, "atol": 4e-3}}
FLOATS = pytest.mark.parametrize("dtype", ["float32", "float16"])


def randoms(*shape, dtype="float32"):
    return np.random.default_rng([len(shape), *shape]).uniform(-1, 1, shape).astype(dtype)


def declared(name, array):
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
    )


@pytest.fixture
def run(any_provider, open_session):
    """Runs nodes in ONNX's text form. The outputs are the names that start with y."""

    def run_nodes(nodes, inputs, **constants):
        graph = onnx.parser.parse_graph(f"faults () => () {{ {nodes} }}")
        graph.input.extend(declared(name, array) for name, array in inputs.items())
        graph.initializer.extend(
            numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()
        )
        names = [name for node in graph.node for name in node.output if name.startswith("y")]
        graph.output.extend(map(helper.make_empty_tensor_value_info, names))
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, opset_imports=opsets)
        results = open_session(model, any_provider).run(None, inputs)
        return results[0] if len(results) == 1 else results

    return run_nodes


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual.astype(float), expected, **TOLERANCES[actual.dtype.name])


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def test_where_broadcasts_each_operand(run):
    for mask_shape, a_shape, b_shape in itertools.permutations([(), (3, 1, 1), (2, 1, 4, 5)]):
        mask, a, b = np.asarray(randoms(*mask_shape) > 0), randoms(*a_shape), randoms(*b_shape)
        assert_equal(run("y = Where(m, a, b)", {"m": mask, "a": a, "b": b}), np.where(mask, a, b))


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize(("channels", "stride"), [(1, 3), (3, 1), (3, 2)])
def test_same_padding_that_splits_unevenly(run, mode, channels, stride):
    x, w = randoms(2, channels, 10, 11), randoms(6, channels, 4, 3)
    lengths = [-(-length // stride) for length in x.shape[2:]]
    pads = []
    for out, length, size in zip(lengths, x.shape[2:], w.shape[2:], strict=True):
        total = max((out - 1) * stride + size - length, 0)
        pads.append(sorted([total // 2, total - total // 2], reverse=mode == "SAME_LOWER"))
    padded = np.pad(x.astype(float), [(0, 0), (0, 0), *pads])
    expected = np.zeros((2, 6, *lengths))
    for row, column in np.ndindex(*lengths):
        patch = padded[:, :, row * stride :, column * stride :][:, :, :4, :3]
        expected[:, :, row, column] = np.tensordot(patch, w, [(1, 2, 3), (1, 2, 3)])
    node = f'y = Conv <auto_pad = "{mode}", strides = [{stride}, {stride}]> (x, w)'
    assert_close(run(node, {"x": x}, w=w), expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8", "int64"])
def test_clip_without_a_bound_keeps_the_extremes(run, dtype):
    limits = np.finfo(dtype) if dtype.startswith("float") else np.iinfo(dtype)
    x, bound = np.array([limits.min, -7, 0, 3, 9, limits.max], dtype), np.array(3, dtype)
    results = run('y0 = Clip(x, b) y1 = Clip(x, "", b) y2 = Clip(x)', {"x": x}, b=bound)
    for actual, expected in zip(results, [x.clip(min=bound), x.clip(max=bound), x], strict=True):
        assert_equal(actual, expected)


@FLOATS
@pytest.mark.parametrize("pads", [(-1, 2, 3, -2), (2, -3, -4, 1), (-2, -1, -1, -2)])
def test_pad_crops_and_fills_at_once(run, dtype, pads):
    x, value = randoms(5, 9, dtype=dtype), np.array(-0.375, dtype)
    wide = np.pad(x, 4, constant_values=value)
    expected = wide[4 - pads[0] : 9 + pads[2], 4 - pads[1] : 13 + pads[3]]
    assert_equal(run("y = Pad(x, pads, v)", {"x": x, "v": value}, pads=pads), expected)


@pytest.mark.parametrize("factor", [3, 7, 47, 55, 97, 480])
def test_nearest_resize_by_a_whole_factor_repeats(run, factor):
    x = randoms(1, 2, 83)
    attributes = 'nearest_mode = "floor", coordinate_transformation_mode = "asymmetric"'
    nodes = f'y0 = Resize <{attributes}> (x, "", scales) y1 = Resize <{attributes}> (x, "", "", n)'
    for y in run(nodes, {"x": x}, scales=np.float32([1, 1, factor]), n=[1, 2, 83 * factor]):
        assert_equal(y, x.repeat(factor, 2))


def test_empty_operands(run):
    x, thin, flat = randoms(2, 6), randoms(2, 0), randoms(0, 6)
    nodes = """
        y0 = Gemm(thin, flat, x)
        y1 = MatMul(flat, w)
        y2 = ScatterElements(x, nowhere, flat)
        y3 = Concat <axis = 1> (thin, x, thin)
        y4 = ReduceSum(thin, last)
        y5 = Softmax(thin)
    """
    inputs = {"x": x, "thin": thin, "flat": flat, "nowhere": np.zeros((0, 6), np.int64)}
    results = run(nodes, inputs, w=randoms(6, 3), last=[1])
    expected = [x, randoms(0, 3), x, x, np.zeros((2, 1), np.float32), thin]
    for actual, wanted in zip(results, expected, strict=True):
        assert_equal(actual, wanted)


def test_more_tensors_than_a_shader_binds(run):
    inputs = {f"x{i}": randoms(3, 5) * i for i in range(18)}
    names, pieces = ", ".join(inputs), ", ".join(f"y{i}" for i in range(15))
    nodes = f"""
        joined = Concat <axis = 1> ({names})
        {pieces} = Split <axis = 1, num_outputs = 15> (joined)
        ysum = Sum({names})
    """
    *parts, total = run(nodes, inputs)
    assert_equal(np.hstack(parts), np.hstack(list(inputs.values())))
    assert_close(total, np.sum(list(inputs.values()), 0, float))


def test_more_workgroups_than_a_dispatch_has_in_one_direction(run):
    a, b = (np.arange(length).astype(np.uint8) for length in (6007, 5801))
    nodes = "y0 = Add(a, b) y1 = ReduceMax(y0, axis)"
    table, largest = run(nodes, {"a": a[:, None] // 2, "b": b % 100}, axis=[1])
    assert np.array_equal(table, a[:, None] // 2 + b % 100)
    assert_equal(largest, table.max(1, keepdims=True))


@pytest.mark.parametrize(
    ("node", "axes"),
    [
        ("InstanceNormalization(x, ones, zeros)", (2,)),
        ("GroupNormalization <num_groups = 1> (x, ones, zeros)", (1, 2)),
        ("LayerNormalization(x, row)", (2,)),
    ],
)
def test_half_norms_whose_sums_overflow(run, node, axes):
    x = (randoms(2, 4, 3001) * 2000 + 700).astype(np.float16)
    centred = x - x.mean(axes, float, keepdims=True)
    ones, row = np.ones(4, np.float16), np.ones(3001, np.float16)
    actual = run(f"y = {node}", {"x": x}, ones=ones, zeros=0 * ones, row=row)
    assert_close(actual, centred / centred.std(axes, keepdims=True))


@FLOATS
def test_whole_powers_of_negative_bases(run, dtype):
    x, exponents = np.array([[-0.5], [-1], [-1.75], [-11]], dtype), np.arange(-4, 5)
    nodes = "y0 = Pow(x, floats) y1 = Pow(x, integers) y2 = Pow(x, three)"
    inputs = {"x": x, "floats": exponents.astype(dtype), "integers": exponents}
    results = run(nodes, inputs, three=np.array(3, dtype))
    for actual, exponent in zip(results, [exponents, exponents, 3], strict=True):
        assert_close(actual, x.astype(float) ** exponent)


@FLOATS
def test_activations_whose_exponentials_overflow(run, dtype):
    x = np.outer([1, -1], np.geomspace(5, 6e4, 30)).astype(dtype)
    wide = x.astype(float)
    sigmoid, softplus = (1 + np.tanh(wide / 2)) / 2, np.logaddexp(0, wide)
    expected = {
        "Tanh": np.tanh(wide),
        "Sigmoid": sigmoid,
        "Softplus": softplus,
        "Mish": wide * np.tanh(softplus),
        "Elu": np.where(wide > 0, wide, np.expm1(np.minimum(wide, 0))),
        "Gelu": np.maximum(wide, 0),
        'Gelu <approximate = "tanh">': np.maximum(wide, 0),
    }
    nodes = " ".join(f"y{i} = {op} (x)" for i, op in enumerate(expected))
    for actual, wanted in zip(run(nodes, {"x": x}), expected.values(), strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("groups", [1, 2, 6])
@pytest.mark.parametrize(("stride", "extra"), [(2, 1), (4, 3)])
def test_conv_transpose_output_padding(run, groups, stride, extra):
    x, w = randoms(2, 6, 7), randoms(6, 6 // groups, 5)
    full = np.zeros((2, groups, 6 // groups, 6 * stride + 5 + extra))
    for channel, place in np.ndindex(6, 7):
        spread = x[:, channel, place, None, None].astype(float) * w[channel]
        full[:, channel * groups // 6, :, place * stride : place * stride + 5] += spread
    attributes = f"group={groups}, strides=[{stride}], pads=[2, 1], output_padding=[{extra}]"
    actual = run(f"y = ConvTranspose <{attributes}> (x, w)", {"x": x}, w=w)
    assert_close(actual, full.reshape(2, 6, -1)[:, :, 2:-1])


@pytest.mark.parametrize(
    ("length", "size", "stride", "pad"), [(8, 3, 2, 0), (11, 4, 3, 1), (5, 2, 2, 1)]
)
def test_ceil_mode_pools_partial_windows(run, length, size, stride, pad):
    x = randoms(2, 3, length) - 2
    count = -(-(length + 2 * pad - size) // stride) + 1
    # A window may not start in the padding at the end.
    starts = [start for start in range(-pad, count * stride - pad, stride) if start < length]
    windows = [x[:, :, max(start, 0) : start + size].astype(float) for start in starts]
    attributes = f"kernel_shape=[{size}], strides=[{stride}], pads=[{pad}, {pad}], ceil_mode=1"
    nodes = f"y0 = MaxPool <{attributes}> (x) y1 = AveragePool <{attributes}> (x)"
    for actual, function in zip(run(nodes, {"x": x}), [np.max, np.mean], strict=True):
        assert_close(actual, np.stack([function(window, 2) for window in windows], 2))


def test_a_sequence_longer_than_one_shader_may_run(run):
    x, w, r = randoms(9001, 2, 3), randoms(1, 4, 3), randoms(1, 4, 4) / 4
    state, expected = np.zeros((2, 4)), []
    for row in x[::-1]:
        state = np.tanh(row @ w[0].T + state @ r[0].T)
        expected.append(state)
    node = 'y0, y1 = RNN <hidden_size = 4, direction = "reverse"> (x, w, r)'
    states, last = run(node, {"x": x}, w=w, r=r)
    assert_close(states[:, 0], np.array(expected[::-1]))
    assert_close(last[0], state)


def test_many_updates_of_one_element(run):
    indices = np.arange(150_000) % 2
    inputs = {"x": np.int32([5, 6, 7]), "i": indices, "u": np.ones(len(indices), np.int32)}
    actual = run('y = ScatterElements <reduction = "add"> (x, i, u)', inputs)
    assert_equal(actual, np.int32([75_005, 75_006, 7]))


@pytest.mark.parametrize("interleaved", [0, 1])
def test_decoding_with_packed_heads_and_rotation_matches_one_pass(run, interleaved):
    heads, kv_heads, size, tokens = 6, 2, 16, 4
    packed = randoms(1, tokens, (heads + 2 * kv_heads) * size)
    turns = np.exp(1j * np.outer(np.arange(8), 0.6 ** np.arange(size // 2)))

    split = packed[0].astype(float).reshape(tokens, -1, size).swapaxes(0, 1)
    real, imaginary = np.s_[..., 0::2], np.s_[..., 1::2]
    if not interleaved:
        real, imaginary = np.s_[..., : size // 2], np.s_[..., size // 2 :]
    turning = split[: heads + kv_heads]
    turned = (turning[real] + 1j * turning[imaginary]) * turns[:tokens]
    turning[real], turning[imaginary] = turned.real, turned.imag
    q, k, v = np.split(split, [heads, heads + kv_heads])
    owner = np.arange(heads) * kv_heads // heads
    weights = np.tril(np.exp(np.einsum("hsd,htd->hst", q, k[owner]) / size**0.5))
    expected = np.einsum("hst,htd->shd", weights / weights.sum(2, keepdims=True), v[owner])

    node = f"""
        y, yk, yv = com.microsoft.GroupQueryAttention
            <num_heads = {heads}, kv_num_heads = {kv_heads}, do_rotary = 1,
             rotary_interleaved = {interleaved}> (x, "", "", k, v, last, total, cos, sin)
    """
    tables = {"cos": np.float32(turns.real), "sin": np.float32(turns.imag)}
    keys = values = randoms(1, kv_heads, 0, size)
    for start, end in [(0, 2), (2, 3), (3, 4)]:
        inputs = {"x": packed[:, start:end], "k": keys, "v": values, "last": np.int32([end - 1])}
        y, keys, values = run(node, inputs, total=np.int32(end), **tables)
        assert_close(y[0], expected[start:end].reshape(end - start, -1))
        assert_close(keys[0], k[:, :end])
        assert_close(values[0], v[:, :end])


def test_half_products_are_scaled_before_they_can_overflow(run):
    a = np.float16([[300]])
    assert_close(run("y = Gemm <alpha = 0.01> (a, b, a)", {"a": a}, b=a), np.float16([[1200]]))


@pytest.mark.parametrize(("mean", "variance"), [(300, 0), (1001, 0.5), (50, 0.5)])
def test_half_batch_norm_far_from_zero(run, mean, variance):
    x = np.float16([[mean - 1], [mean], [mean + 1]])
    parameters = {"s": [1], "b": [0], "m": [mean], "v": [variance]}
    halves = {name: np.float16(value) for name, value in parameters.items()}
    expected = np.array([[-1], [0], [1]]) / np.sqrt(variance + 1e-5)
    actual = run("y = BatchNormalization(x, s, b, m, v)", {"x": x}, **halves)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-2)


def test_quantising_divides_in_the_type_of_the_scale(run):
    actual = run("y = QuantizeLinear(x, s)", {"x": np.float16([25.25])}, s=np.float16(0.1))
    assert_equal(actual, np.uint8([252]))


@pytest.mark.parametrize("pads", [[-5, 3], [3, -5], [-4, 2]])
def test_padding_that_cuts_all_the_data(run, pads):
    actual = run("y = Pad(x, p, v)", {"x": randoms(4)}, p=pads, v=np.float32(7))
    assert_equal(actual, np.float32([7, 7]))


def test_padding_no_axes(run):
    none = np.zeros(0, np.int64)
    assert_equal(run('y = Pad(x, p, "", p)', {"x": randoms(4)}, p=none), randoms(4))


def test_celu_with_a_negative_alpha(run):
    x = np.float32([-20, -10, -1, 2])
    assert_close(run("y = Celu <alpha = -1.0> (x)", {"x": x}), np.where(x < 0, -np.expm1(-x), x))


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_sampling_far_beyond_the_border(run, mode):
    inputs = {"x": np.float32([[[[2, 3]]]]), "g": np.float32([[[[2e7, 0], [1e20, 0], [-1e9, 0]]]])}
    actual = run(f'y = GridSample <mode = "{mode}", padding_mode = "border"> (x, g)', inputs)
    assert_close(actual, np.float32([[[[3, 3, 2]]]]))


def test_dividing_by_the_largest_floats(run):
    inputs = {"a": np.float32([3e38, 1.5e38]), "b": np.float32([3e38, 3e38])}
    assert_close(run("y = Div(a, b)", inputs), np.float32([1, 0.5]))
