"""Block weights in their other forms, and float16 where its range is too small."""

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from ml_dtypes import int4, uint4
from onnx import numpy_helper

from bench import agreement

random = np.random.default_rng(0)


def model_of(graph, **weights):
    header = '<ir_version: 10, opset_import: ["" : 23, "com.microsoft" : 1]> model '
    model = onnx.parser.parse_model(header + graph)
    model.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in weights.items())
    return model


def scales(*shape):
    return random.uniform(0.01, 0.03, shape).astype(np.float32)


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [(int4, -8, 8), (uint4, 0, 16), (np.int8, -99, 99)]
)
def test_dequantized_blocks_stay_quantised(open_session, any_provider, dtype, low, high):
    codes, zeros = (random.integers(low, high, (rows, 96)) for rows in (256, 8))
    factors = scales(8, 96)
    model = model_of(
        """(float[n, 256] x) => (float[n, 96] y) {
            w = DequantizeLinear<axis = 0, block_size = 32>(codes, scales, zeros)
            y = MatMul(x, w)
        }""",
        codes=codes.astype(dtype),
        scales=factors,
        zeros=zeros.astype(dtype),
    )
    session = open_session(model, any_provider)
    x = random.standard_normal((3, 256), np.float32)
    expected = x @ ((codes - zeros.repeat(32, 0)) * factors.repeat(32, 0)).astype(np.float32)
    assert agreement.difference(session.run(None, {"x": x})[0], expected) < agreement.FLOAT32
    assert [step.op for step in session.get_steps()] == ["BlockMatMul"]
    assert session.get_statistics().weight_bytes < 1.5 * codes.size


def embedding(rows, width, dtype):
    shape = (rows, width // 2) if dtype == np.uint8 else (rows, width)
    codes = np.frombuffer(random.bytes(np.prod(shape)), np.uint8).reshape(shape)
    graph = f"""(int64[n] ids) => (float[n, {width}] y) {{
        y = com.microsoft.GatherBlockQuantized<block_size = 32>(codes, ids, scales)
    }}"""
    codes = codes if dtype == np.uint8 else (codes // 16).astype(dtype)
    return model_of(graph, codes=codes, scales=scales(rows, width // 32))


def check_against_onnxruntime(session, model, feed):
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    assert agreement.difference(session.run(None, feed)[0], expected) < agreement.FLOAT32


@pytest.mark.parametrize("dtype", [np.uint8, uint4])
def test_an_embedding_table_stays_quantised(open_session, any_provider, dtype):
    model = embedding(3000, 256, dtype)
    session = open_session(model, any_provider)
    check_against_onnxruntime(session, model, {"ids": np.array([0, 2999, 17, -1])})
    assert session.get_statistics().weight_bytes < 0.7 * 3000 * 256


# WebGPU's default limits bind at most 128 MiB.
ROWS, WIDTH = 70_000, 4096


def test_a_table_past_the_binding_limit(open_session):
    model = embedding(ROWS, WIDTH, np.uint8)
    session = open_session(model, "webgpu-default-limits")
    check_against_onnxruntime(session, model, {"ids": np.array([0, ROWS - 1, ROWS // 2, 5])})


@pytest.mark.slow
def test_an_output_layer_past_the_binding_limit(open_session):
    codes = np.frombuffer(random.bytes(ROWS * WIDTH // 2), np.uint8).reshape(ROWS, -1, 16)
    graph = f"""(float[n, {WIDTH}] x) => (float[n, {ROWS}] y) {{
        y = com.microsoft.MatMulNBits<K = {WIDTH}, N = {ROWS}, block_size = 32>(x, codes, scales)
    }}"""
    model = model_of(graph, codes=codes, scales=scales(ROWS, WIDTH // 32))
    feed = {"x": random.standard_normal((1, WIDTH), np.float32)}
    check_against_onnxruntime(open_session(model, "webgpu-default-limits"), model, feed)


ROOT_MEAN_SQUARE = (
    "s = {} \n v = ReduceMean(s, last) \n p = Add(v, tiny) \n r = Sqrt(p) \n y = Div(d, r)"
)
NORMS = {
    "RMSNormalization": (False, "y = RMSNormalization(x, ones)"),
    "SimplifiedLayerNormalization": (False, "y = SimplifiedLayerNormalization(x, ones)"),
    "LayerNormalization": (True, "y = LayerNormalization(x, ones)"),
    "SkipLayerNormalization": (True, "y = com.microsoft.SkipLayerNormalization(x, x, ones)"),
    "pieces with Pow": (False, "d = Identity(x) \n" + ROOT_MEAN_SQUARE.format("Pow(d, two)")),
    "centred pieces": (
        True,
        "m = ReduceMean(x, last) \n d = Sub(x, m) \n" + ROOT_MEAN_SQUARE.format("Mul(d, d)"),
    ),
}


@pytest.mark.parametrize(("centred", "nodes"), NORMS.values(), ids=NORMS)
def test_norms_of_large_float16(open_session, any_provider, centred, nodes):
    half = np.float16
    model = model_of(
        f"(float16[1, n, 512] x) => (float16[1, n, 512] y) {{ {nodes} }}",
        ones=np.ones(512, half),
        two=np.array(2, half),
        tiny=np.array(1e-5, half),
        last=np.array([-1]),
    )
    x = random.normal(3000, 5000, (1, 3, 512)).astype(half)
    wide = x - centred * x.mean(-1, np.float64, keepdims=True)
    expected = wide / np.sqrt((wide * wide).mean(-1, keepdims=True))
    (y,) = open_session(model, any_provider).run(None, {"x": x})
    assert agreement.difference(y, expected.astype(half)) < agreement.FLOAT16


ATTENTIONS = {
    "whole": "y = Attention(x, x, x)",
    "pieces": """t = Transpose<perm = [0, 1, 3, 2]>(x)
        products = MatMul(x, t)
        scores = Mul(products, scale)
        weights = Softmax(scores)
        y = MatMul(weights, x)""",
}


@pytest.mark.parametrize("nodes", ATTENTIONS.values(), ids=ATTENTIONS)
def test_attention_of_large_float16(open_session, any_provider, nodes):
    graph = f"(float16[1, 2, n, 64] x) => (float16[1, 2, n, 64] y) {{ {nodes} }}"
    model = model_of(graph, scale=np.array(0.125, np.float16))
    # Each query's product with its own key is some ten million, and swamps the others.
    x = random.normal(0, 400, (1, 2, 9, 64)).astype(np.float16)
    (y,) = open_session(model, any_provider).run(None, {"x": x})
    np.testing.assert_array_equal(y, x)
