"""Inside a norm nothing has fewer than 32 bits: not its residual sum, its scale or its bias."""

import ml_dtypes
import numpy as np
import onnx.parser
import pytest
from single_node import Fixed, Node, i32, microsoft, table

import sanderling
from bench.llama import Writer
from bench.suite import Llama

HALF, BRAIN = np.float16, ml_dtypes.bfloat16
random = np.random.default_rng(0)


def around(middle, spread, *shape, dtype):
    return random.uniform(middle - spread, middle + spread, shape).astype(dtype)


def normalized(*terms, axes=-1, center=True):
    x = sum(term.astype(np.float64) for term in terms)
    x = x - center * x.mean(axes, keepdims=True)
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + 1e-5)


def check(session, node, expected, dtype):
    """To one rounding of the result."""
    y = session.run(None, node.feeds)[0]
    assert y.dtype == dtype
    step = max(float(ml_dtypes.finfo(dtype).eps), 1e-5)
    np.testing.assert_allclose(
        y.astype(np.float64), expected, step, step / 4 * abs(expected).mean()
    )


def sums(dtype, large, small):
    """Nodes that normalise a sum of those two, [1, 4, 16], and what each gives."""
    gamma, beta = around(1, 0.5, 16, dtype=dtype), around(0, 1, 16, dtype=dtype)
    bias = small[0, 0]
    affine, how = (Fixed(gamma), Fixed(beta)), {"epsilon": 1e-5}
    node = microsoft("SkipLayerNormalization", large, small, *affine, Fixed(bias), **how)
    yield node, normalized(large, small, bias) * gamma + beta
    node = microsoft("SkipSimplifiedLayerNormalization", large, small, affine[0], **how)
    yield node, normalized(large, small, center=False) * gamma
    tables = Fixed(large[0]), Fixed(small[0])
    node = microsoft(
        "EmbedLayerNormalization", i32([range(4)]), None, *tables, None, *affine, **how
    )
    yield node, normalized(large, small) * gamma + beta
    images = large.reshape(1, 2, 2, 16), small.reshape(1, 2, 2, 16)
    node = microsoft("SkipGroupNorm", images[0], *affine, images[1], groups=1, activation=0, **how)
    yield node, normalized(*images, axes=(1, 2, 3)) * gamma + beta


@table(
    {
        "past the range": (HALF, (45000, 15000), (30000, 30000)),
        "below a step of float16": (HALF, (512, 0), (0, 1)),
        "below a step of bfloat16": (BRAIN, (512, 0), (0, 1)),
    }
)
def test_the_sum_is_not_rounded(row, open_session, provider):
    dtype, *sizes = row
    for node, expected in sums(dtype, *(around(*size, 1, 4, 16, dtype=dtype) for size in sizes)):
        check(open_session(node.model(), provider), node, expected, dtype)


def test_a_sum_stays_wide_from_one_norm_to_the_next(open_session, provider):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        main (float16[1, 2, 8] x, float16[8] gamma) => (float16[1, 2, 8] z) {
            y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization(x, x, gamma)
            z = com.microsoft.SkipSimplifiedLayerNormalization(sum, y, gamma)
        }""")
    x = around(40000, 20000, 1, 2, 8, dtype=HALF)
    (z,) = open_session(model, provider).run(None, {"x": x, "gamma": np.ones(8, HALF)})
    np.testing.assert_allclose(z, normalized(x, center=False), 1e-3)


@pytest.mark.parametrize("optimized", [False, True])
def test_a_bias_brings_the_scaled_value_back_into_range(optimized, open_session, provider):
    x = HALF([[[3, -1, -1, -1]]])  # normalised to the root of 3, and a third of that
    scale, bias = HALF([50000, 1, 1, 1]), HALF([-40000, 0, 0, 0])
    node = Node("LayerNormalization", x, Fixed(scale), Fixed(bias))
    options = sanderling.SessionOptions()
    if not optimized:
        options.graph_optimization_level = sanderling.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = open_session(node.model(), provider, options=options)
    check(session, node, normalized(x) * scale + bias, HALF)


@table(
    {
        "half by float": (HALF, np.float32),
        "float by half": (np.float32, HALF),
        "brain by float": (BRAIN, np.float32),
        "half by brain": (HALF, BRAIN),
    }
)
def test_the_result_has_the_type_of_the_scale(row, open_session, provider):
    x = around(0, 9, 2, 3, 16, dtype=row[0])
    scale, bias = around(1, 0.5, 16, dtype=row[1]), around(0, 1, 16, dtype=row[1])
    rms = normalized(x, center=False) * scale
    for node, expected in [
        (Node("LayerNormalization", x, scale, bias, opset=14), normalized(x) * scale + bias),
        (Node("SimplifiedLayerNormalization", x, scale, opset=14), rms),
        (Node("RMSNormalization", x, scale), rms),
    ]:
        check(open_session(node.model(), provider), node, expected, row[1])


def test_float32_parameters_are_not_narrowed(open_session, provider):
    x = HALF([1, -1]).reshape(1, 1, 1, 2)
    scale, bias = np.float32([1e5, 1e5]), np.float32([-9e4, 9e4])
    node = microsoft("GroupNorm", x, Fixed(scale), Fixed(bias), groups=1, activation=0)
    check(open_session(node.model(), provider), node, normalized(x) * scale + bias, HALF)


def test_the_sums_and_norms_of_a_float16_decoder_take_no_steps_of_their_own(open_session):
    llama = Llama(1, 2, 1, 16, intermediate=32, vocabulary=8, dtype="float16")
    session = open_session(Writer(llama).model(), "webgpu")
    feed = {f"past_key_values.{slot}": llama.cache(0, 1) for slot in llama.slots}
    session.run(None, feed | dict.fromkeys(["input_ids", "attention_mask"], np.ones((1, 1), int)))
    steps = [step.op for step in session.get_steps()]
    after_attention = steps[steps.index("Attention") + 1 :]
    assert [op.partition("+")[0] for op in after_attention if op != "Copy"] == ["BlockMatMul"] * 4
