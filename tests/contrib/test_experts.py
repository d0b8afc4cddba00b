"""MoE and QMoE, against ONNX Runtime where its CPU has the setting, and else against NumPy."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest
from single_node import Fixed, microsoft, normal, scales, table, u8

import sanderling

EXPERTS, HIDDEN, INNER = 5, 64, 96
E8M0 = ml_dtypes.float8_e8m0fnu
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "normalize_routing_weights": 1}


def shapes(attributes):
    gated = attributes.get("activation_type") in ("swiglu", "geglu")
    return (INNER * (1 + gated), HIDDEN), (HIDDEN, INNER)


def floats(tokens=7, dtype=np.float32, **attributes):
    inputs = [normal(1, tokens, HIDDEN, dtype=dtype), normal(tokens, EXPERTS, dtype=dtype)]
    for columns, depth in shapes(attributes):
        weights, bias = normal(EXPERTS, columns, depth) / 8, normal(EXPERTS, columns)
        inputs += Fixed(weights.astype(dtype)), Fixed(bias.astype(dtype))
    return microsoft("MoE", *inputs, **{"k": 2} | attributes)


def quantized(tokens=7, bits=4, block=32, zeros=False, weights=None, **attributes):
    attributes = SWIGLU | {"k": 2, "expert_weight_bits": bits} | attributes
    inputs, points = [normal(tokens, HIDDEN), normal(tokens, EXPERTS)], []
    for columns, depth in shapes(attributes):
        each = (columns, depth // block) if block else (columns,)
        codes, sizes = (
            u8(EXPERTS, columns, depth * bits // 8),
            scales(EXPERTS, *each) * 16 / 2**bits,
        )
        inputs += Fixed(codes), Fixed(sizes), Fixed(normal(EXPERTS, columns))
        points += [Fixed(u8(EXPERTS, *each[:-1], -(-each[-1] * bits // 8))) if zeros else None]
    attributes |= {"block_size": block} if block else {}
    return microsoft("QMoE", *inputs, None, None, None, *points, None, weights, **attributes)


def three_projections():
    """As Phi-3.5 has them, with its router. Some logits are close enough to share the weight."""
    x, logits = normal(40, HIDDEN), 3 + normal(40, EXPERTS) / 8
    gate, up = normal(2, EXPERTS, INNER, HIDDEN) / 8
    down = normal(EXPERTS, HIDDEN, INNER) / 8
    y = np.zeros_like(x)
    for token, left in enumerate(logits.copy()):
        for _ in range(2):
            best = left.argmax()
            is_close = left[best] - left <= 0.02 * np.maximum(np.abs(logits[token]), left[best])
            opened = gate[best] @ x[token]
            hidden = opened / (1 + np.exp(-opened)) * (up[best] @ x[token])
            y[token] += down[best] @ hidden / np.exp(left[is_close] - left[best]).sum()
            left[best] = -np.inf
    inputs = x, logits, Fixed(gate), None, Fixed(down), None, Fixed(up)
    node = microsoft("MoE", *inputs, k=2, activation_type="silu", use_sparse_mixer=1)
    return node.equals(lambda *_: y)


def in_halves(node):
    """The same gates and values, one after the other in place of by turns."""
    expected = node.expected()
    order = np.arange(2 * INNER).reshape(-1, 2).T.ravel()
    for weights in node.inputs[2:4]:
        weights.array = weights.array[:, order]
    node.attributes["swiglu_fusion"] = 2
    return node.equals(lambda *_: expected)


def not_normalised():
    """ONNX Runtime's CPU normalises a QMoE's weights whatever the attribute says."""
    node = quantized()
    (normalised,), weights = node.expected(), np.exp(node.inputs[1])
    share = np.sort(weights)[:, -2:].sum(1, keepdims=True) / weights.sum(1, keepdims=True)
    node.attributes["normalize_routing_weights"] = 0
    return node.equals(lambda *_: normalised * share)


def as_floats(node, weights):
    """It must give what float experts with these weights do."""
    x, logits, *rest = node.inputs
    first, second = (Fixed(each.astype(np.float32)) for each in weights)
    plain = microsoft("MoE", x, logits, first, rest[2], second, rest[5], k=2, **SWIGLU)
    return node.equals(lambda *_: plain.expected())


def three_bits(zeros):
    def fields(packed, count):
        bits = np.unpackbits(packed.array, axis=-1, bitorder="little")[..., : 3 * count]
        return bits.reshape(*bits.shape[:-1], count, 3) @ [1, 2, 4]

    node, weights = quantized(bits=3, zeros=zeros, weights_prepacked=0), []
    for layer, (_, depth) in enumerate(shapes(SWIGLU)):
        codes, sizes = node.inputs[2 + 3 * layer :][:2]
        zero = fields(node.inputs[11 + layer], depth // 32).repeat(32, -1) if zeros else 4
        weights.append((fields(codes, depth) - zero) * sizes.array.repeat(32, -1))
    return as_floats(node, weights)


def fp4(kind, block, scale_type, by_column=False):
    node, weights = quantized(block=block, quant_type=kind, weights_prepacked=int(by_column)), []
    for layer, (columns, depth) in enumerate(shapes(SWIGLU)):
        codes, sizes = node.inputs[2 + 3 * layer :][:2]
        codes.array = codes.array.reshape(EXPERTS, depth, -1)
        sizes.array, overall = (sizes.array * 64).astype(scale_type), scales(EXPERTS)
        numbers = np.stack([codes.array & 15, codes.array >> 4], -1).view(ml_dtypes.float4_e2m1fn)
        if not by_column:
            numbers = numbers.reshape(EXPERTS, depth, columns).swapaxes(1, 2)
        factors = sizes.array.astype(np.float32).repeat(block, -1) * overall[:, None, None]
        weights.append(numbers.reshape(EXPERTS, columns, depth).astype(np.float32) * factors)
        node.inputs = [*node.inputs, Fixed(overall)]
    return as_floats(node, weights)


LIMITED = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.7}


@table(
    {
        **{kind: floats(activation_type=kind) for kind in ("relu", "gelu", "silu", "identity")},
        "swiglu": floats(**SWIGLU),
        "swiglu with a limit": floats(k=3, **SWIGLU | LIMITED),
        "swiglu in halves": in_halves(floats(**SWIGLU)),
        "float16": floats(dtype=np.float16, **SWIGLU),
        "one expert": floats(k=1),
        "three projections": three_projections(),
        "4 bits": quantized(),
        "4 bits, a prompt": quantized(300, **LIMITED),
        "4 bits, not normalised": not_normalised(),
        "4 bits with zero points": quantized(zeros=True),
        "4 bits by column": quantized(block=None),
        "8 bits by column, with zero points": quantized(bits=8, block=None, zeros=True),
        "2 bits": quantized(bits=2, block=16),
        "3 bits": three_bits(zeros=False),
        "3 bits with zero points": three_bits(zeros=True),
        "MXFP4": fp4("fp4", 32, E8M0),
        "NVFP4": fp4("nvfp4", 16, ml_dtypes.float8_e4m3fn),
        "NVFP4 by column": fp4("nvfp4", 16, ml_dtypes.float8_e4m3fn, by_column=True),
        "given weights": quantized(weights=scales(7, EXPERTS)),
    }
)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


@pytest.mark.parametrize("make", [partial(three_bits, True), partial(fp4, "fp4", 32, E8M0)])
def test_weights_are_converted_once(make, open_session, monkeypatch):
    for size in "HIDDEN", "INNER":  # Small constants are folded in any case.
        monkeypatch.setitem(globals(), size, 1024)
    node = make()
    sessions = [open_session(each.model(), "cpu") for each in (node, quantized())]
    for session in sessions:
        session.run(None, node.feeds)
    assert [s.op for s in sessions[0].get_steps()] == [s.op for s in sessions[1].get_steps()]


def test_a_step_is_few_kernels_and_one_wait(provider, open_session):
    nodes = [quantized(tokens) for tokens in (40, 1)]
    nodes[1].inputs = nodes[1].inputs[:2] + nodes[0].inputs[2:]
    session = open_session(nodes[0].model(nodes), provider)
    for node in nodes:
        before = session.get_statistics()
        node.check(session)
    after = session.get_statistics()
    assert after.compiles == 1
    assert {step.stage for step in session.get_steps()} == {0}
    if provider != "cpu":
        assert after.dispatches - before.dispatches <= 5
        assert after.readbacks - before.readbacks == 1


def turned(node):
    for codes in node.inputs[2], node.inputs[5]:
        codes.array = codes.array.reshape(EXPERTS, codes.array.shape[2] * 2, -1)
    return node


def test_old_shapes_are_read_as_the_attribute_says(open_session):
    node = quantized(block=None)
    expected = node.expected()
    with pytest.raises(sanderling.Error, match="set weights_prepacked"):
        open_session(turned(node).model(), "cpu")
    node.attributes["weights_prepacked"] = 0
    node.equals(lambda *_: expected).check(open_session(node.model(), "cpu"))


@table(
    {
        "k": (floats(k=6), "k is 6, with 5 experts"),
        "activation": (floats(activation_type="mish"), "activation_type"),
        "type": (quantized(quant_type="fp8"), "quant_type = fp8"),
        "bits": (quantized(fc2_expert_weight_bits=5), "5 bits"),
    }
)
def test_refuses_by_name(row, open_session):
    node, message = row
    with pytest.raises(sanderling.Error, match=message):
        open_session(node.model(), "cpu").run(None, node.feeds)
