import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from single_node import (
    Fixed,
    Node,
    assert_close,
    i8,
    i32,
    integers,
    microsoft,
    normal,
    scales,
    table,
    u8,
)

import sanderling

f16 = np.float16
HEADS, SIZE = 4, 16
HIDDEN = HEADS * SIZE
ANGLES = np.outer(np.arange(64), 100 ** -np.linspace(0, 1, SIZE // 2)).astype(np.float32)


def angles(pairs=SIZE // 2, dtype=np.float32):
    return [Fixed(function(ANGLES[:, :pairs]).astype(dtype)) for function in (np.cos, np.sin)]


def by_onnx(node):
    """For what ONNX Runtime lacks, ONNX's own reference."""
    return node.equals(lambda *_: ReferenceEvaluator(node.model()).run(None, node.feeds))


def flags(*shape):
    """Ones and zeros, with a one first in each row."""
    values = integers(np.int32, *shape, low=0, high=1)
    values[..., 0] = 1
    return values


def standard(new=3, past=5, mask=None, outputs=3, **attributes):
    qkv = normal(2, new, HIDDEN), normal(2, new, 2 * SIZE), normal(2, new, 2 * SIZE)
    cache = normal(2, 2, past, SIZE), normal(2, 2, past, SIZE)
    settings = {"q_num_heads": HEADS, "kv_num_heads": 2, "outputs": outputs} | attributes
    return Node("Attention", *qkv, mask, *cache, **settings)


def scatter(starts, count=2, **attributes):
    inputs = normal(2, 3, 6, 4), normal(2, 3, count, 4), np.array(starts)
    return by_onnx(Node("TensorScatter", *inputs, opset=24, **attributes))


def linear(length, rule="gated_delta", decay=2):
    inputs = (
        *(normal(2, length, width) / 3 for width in (4 * 8, 2 * 8, 2 * 6)),
        normal(2, 2, 8, 6),
        -scales(2, length, decay) * 9 if "gated" in rule else None,
        scales(2, length, 2) * 30 if "delta" in rule else None,
    )
    settings = {"q_num_heads": 4, "kv_num_heads": 2, "update_rule": rule}
    return by_onnx(Node("LinearAttention", *inputs, outputs=2, opset=27, **settings))


CONV_WEIGHTS = Fixed(normal(6, 1, 4)), Fixed(normal(6))


def causal_conv(length):
    inputs = normal(2, 6, length), *CONV_WEIGHTS, normal(2, 6, 3)
    return by_onnx(Node("CausalConvWithState", *inputs, outputs=2, opset=27, activation="silu"))


STANDARD = {
    "causal with a past": standard(is_causal=1),
    "boolean mask": standard(mask=flags(2, 1, 3, 8) > 0),
    # ONNX Runtime caps the scores after it adds the mask, and the standard does so before.
    "softcap and mask": by_onnx(standard(mask=normal(3, 8), softcap=1.5, scale=0.7)),
    "weights as an output": standard(outputs=4, qk_matmul_output_mode=3, is_causal=1),
    "rotary": Node(
        "RotaryEmbedding", normal(2, 3, HIDDEN), *angles(), np.int64(flags(2, 3) * 9), num_heads=4
    ),
    "scatter": scatter([0, 4]),
    "scatter around the end": scatter([5, 13], mode="circular"),
    "linear attention, many rounds": linear(37),
    "linear attention, decay for each key": linear(17, "gated", decay=16),
    "linear attention, no tokens": linear(0, "linear"),
}


def grouped(new=1, past=5, *, batch=2, lasts=None, room=None, packed=False, **more):
    """`room` is the size of a fixed cache. Optional inputs are among `more`, by name."""
    dtype = more.pop("dtype", np.float32)
    widths = [HIDDEN + 4 * SIZE] if packed else [HIDDEN, 2 * SIZE, 2 * SIZE]
    qkv = [normal(batch, new, width, dtype=dtype) for width in widths] + [None] * 2 * packed
    cache = [normal(batch, 2, room or past, SIZE, dtype=dtype) for _ in range(2)]
    lengths = i32(lasts or [past + new - 1] * batch), i32(past + new)
    tables = angles(dtype=dtype) if "do_rotary" in more else [None] * 2
    optional = [more.pop(name, None) for name in ("position_ids", "attention_bias", "head_sink")]
    settings = {"num_heads": HEADS, "kv_num_heads": 2, "outputs": 3} | more
    return microsoft("GroupQueryAttention", *qkv, *cache, *lengths, *tables, *optional, **settings)


GROUPED = {
    "prompt": grouped(6, 0),
    "decode": grouped(),
    "later prompt": grouped(3, 4, batch=1, do_rotary=1),
    "rows of different lengths": grouped(lasts=[5, 2], do_rotary=1),
    "fixed cache": grouped(room=12, lasts=[3, 5], do_rotary=1),
    "prompt into a fixed cache": grouped(4, 0, room=12),
    "packed, rotary": grouped(5, 0, packed=True, do_rotary=1),
    "interleaved": grouped(do_rotary=1, rotary_interleaved=1),
    "window": grouped(7, 0, local_window_size=3),
    "window, decoding": grouped(lasts=[5, 3], local_window_size=2),
    "softcap and scale": grouped(4, 0, softcap=1.5, scale=0.6),
    "bias": grouped(4, 0, attention_bias=normal(2, 1, 4, 4)),
    "bias for each head, softcap": grouped(attention_bias=normal(1, HEADS, 1, 6), softcap=2.0),
    "positions": grouped(do_rotary=1, position_ids=np.array([[9], [2]])),
    "positions of a prompt": grouped(
        3, 0, do_rotary=1, position_ids=np.array([[4, 5, 6], [4, 5, 6]])
    ),
    "sinks": grouped(4, 0, head_sink=normal(HEADS)),
    "smooth softmax": grouped(smooth_softmax=1),
    "scores as an output": grouped(outputs=4, qk_output=1),
    "scores of a window": grouped(outputs=4, qk_output=1, local_window_size=3),
    "weights as an output": grouped(3, 0, outputs=4, qk_output=2),
    "float16": grouped(dtype=f16, do_rotary=1, packed=True),
}


def multi_head(new=3, keys=3, past=None, *, bias=None, mask=None, score_bias=None, **attributes):
    qkv = normal(2, new, HIDDEN), normal(2, keys, HIDDEN), normal(2, keys, HIDDEN)
    cache = [] if past is None else [normal(2, HEADS, past, SIZE) for _ in range(2)]
    settings = {"num_heads": HEADS, "outputs": 3 if cache else 1} | attributes
    return microsoft("MultiHeadAttention", *qkv, bias, mask, score_bias, *cache, **settings)


def unpacked(*inputs):
    """The same attention from separate inputs, which is how ONNX Runtime's CPU takes them."""
    qkv = [
        x for given in inputs for x in (np.moveaxis(given, 3, 0) if given.ndim == 5 else [given])
    ]
    flat = [x.reshape(*x.shape[:2], HIDDEN) for x in qkv]
    return microsoft("MultiHeadAttention", *flat, num_heads=HEADS).expected()


def in_fixed_cache(q, k, v, _bias, _mask, _score_bias, keys, values, length):
    cache = keys[:, :, :length], values[:, :, :length]
    node = microsoft("MultiHeadAttention", q, k, v, *[None] * 3, *cache, num_heads=HEADS, outputs=3)
    y, *presents = node.expected()
    rests = (past[:, :, length + 1 :] for past in (keys, values))
    return [y] + [np.concatenate(parts, 2) for parts in zip(presents, rests, strict=True)]


MULTI_HEAD = {
    "self": multi_head(bias=normal(3 * HIDDEN)),
    "cross": multi_head(keys=7, scale=0.4),
    "causal": multi_head(unidirectional=1),
    "causal with a past": multi_head(past=4, unidirectional=1, bias=normal(3 * HIDDEN)),
    "lone causal query": multi_head(1, 5, unidirectional=1),
    "lengths": multi_head(keys=5, mask=i32([5, 2])),
    "key mask": multi_head(past=2, mask=flags(2, 5), mask_filter_value=-3.0),
    "full mask": multi_head(keys=5, mask=flags(2, 3, 5)),
    "score bias": multi_head(keys=5, score_bias=normal(1, HEADS, 3, 5), mask=flags(2, 5)),
    "scores as an output": multi_head(past=2, outputs=4).giving(np.float32),
    "cached cross": microsoft(
        "MultiHeadAttention",
        normal(2, 3, HIDDEN),
        *(normal(2, HEADS, 7, SIZE) for _ in range(2)),
        normal(3 * HIDDEN),
        num_heads=HEADS,
    ),
    "narrow values": microsoft(
        "MultiHeadAttention", normal(2, 3, 32), normal(2, 5, 32), normal(2, 5, 12), num_heads=2
    ),
    "packed qkv": microsoft(
        "MultiHeadAttention", normal(2, 3, HEADS, 3, SIZE), num_heads=HEADS
    ).equals(unpacked),
    "packed kv": microsoft(
        "MultiHeadAttention", normal(2, 3, HIDDEN), normal(2, 5, HEADS, 2, SIZE), num_heads=HEADS
    ).equals(unpacked),
    "in a fixed cache": microsoft(
        "MultiHeadAttention", *multi_head(1, 1, past=9).inputs, i32(4), num_heads=HEADS, outputs=3
    ).equals(in_fixed_cache),
}

PROJECTION = Fixed(normal(12, 3 * HIDDEN) / 3), Fixed(normal(3 * HIDDEN))


def projected(new=3, past=None, *, mask=None, score_bias=None, **attributes):
    cache = None if past is None else normal(2, 2, HEADS, past, SIZE)
    settings = {"num_heads": HEADS, "outputs": 1 if past is None else 2} | attributes
    return microsoft(
        "Attention", normal(2, new, 12), *PROJECTION, mask, cache, score_bias, **settings
    )


def with_neox_rotary(x, weights, bias, *_):
    q, k, v = np.split(x @ weights + bias, 3, axis=-1)
    turns = np.outer(np.arange(3), 10000 ** -(np.arange(SIZE // 2) / (SIZE // 2)))
    tables = np.float32(np.cos(turns)), np.float32(np.sin(turns))
    q, k = (microsoft("RotaryEmbedding", y, np.array([0]), *tables).expected()[0] for y in (q, k))
    return microsoft("MultiHeadAttention", q, k, v, num_heads=HEADS).expected()


def with_mask_of_three_axes(*inputs):
    x, weights, bias, mask = inputs[:4]
    return microsoft("Attention", x, weights, bias, mask[:, 0, :3, :3], num_heads=HEADS).expected()


PROJECTED = {
    "bert": projected(mask=flags(2, 3)),
    "ends": projected(5, mask=i32([5, 2])),
    "ends and starts": projected(5, mask=i32([5, 4, 0, 2])),
    "mask of three axes": projected(mask=flags(2, 3, 3), score_bias=normal(2, HEADS, 3, 3)),
    "mask of four axes": projected(mask=flags(2, 1, 6, 6)).equals(with_mask_of_three_axes),
    "gpt": projected(past=4, unidirectional=1, mask=flags(2, 7)),
    "uneven widths": projected(qkv_hidden_sizes=[80, 80, 32]),
    "built-in rotary": projected(do_rotary=1).equals(with_neox_rotary),
    "quantised": microsoft(
        "QAttention",
        *(u8(2, 3, 12), Fixed(i8(12, 3 * HIDDEN)), PROJECTION[1], scales(), scales(3 * HIDDEN) / 2),
        *(i32([3, 2]), np.uint8(128), i8(3 * HIDDEN) // 8),
        num_heads=HEADS,
    ),
}


def rotary(x, places, pairs=SIZE // 2, **attributes):
    return microsoft("RotaryEmbedding", x, np.array(places), *angles(pairs, x.dtype), **attributes)


PLACES = [[3, 4, 5], [0, 9, 2]]
ROTARY = {
    "rotary at places": rotary(normal(2, 3, HIDDEN), PLACES),
    "rotary from an offset": rotary(normal(2, HEADS, 3, SIZE), [7]),
    "rotary, interleaved": rotary(normal(2, 3, HIDDEN, dtype=f16), PLACES, interleaved=1),
    "rotary, partial": rotary(normal(2, 3, HIDDEN), PLACES, 3, rotary_embedding_dim=6, num_heads=4),
}


@table(
    STANDARD | MULTI_HEAD | PROJECTED | ROTARY | {f"grouped, {k}": v for k, v in GROUPED.items()}
)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


STEPS = [(4, 3), (1, 7), (1, 8), (6, 0), (9, 20)]  # new tokens, and past ones


@table(
    {
        "standard": lambda new, past: standard(new, past, normal(new, past + new), is_causal=1),
        "grouped": lambda new, past: grouped(new, past, batch=1, do_rotary=1, local_window_size=5),
        "grouped, fixed cache": lambda new, past: grouped(new, past, batch=1, room=32),
        "multi-head": lambda new, past: multi_head(new, new, past, unidirectional=1),
        "projected": lambda new, past: projected(new, past, mask=flags(2, past + new)),
        "rotary": lambda new, past: rotary(normal(2, new, HIDDEN), [past]),
        "scatter": lambda new, past: scatter([past, 1], min(new, 6), mode="circular"),
        "causal conv": lambda new, _: causal_conv(new),
    }
)
def test_new_lengths_cost_no_compile(row, provider, open_session):
    first, *others = (row(*step) for step in STEPS)
    session = open_session(first.model(others), provider)
    first.check(session)
    compiles = session.get_statistics().compiles
    for node in others:
        node.check(session)
    assert session.get_statistics().compiles == compiles


def test_generates_from_a_padded_batch(provider, open_session):
    """The prompts end at different places, and each step reads the cache that the last one left."""
    lasts = np.array([4, 1])
    prompt = grouped(5, 0, lasts=list(lasts), do_rotary=1)
    session = open_session(prompt.model([grouped(do_rotary=1)]), provider)
    y, *cache = session.run(None, prompt.feeds)
    expected = prompt.expected()[0]
    for row, last in enumerate(lasts):
        assert_close(y[row, : last + 1], expected[row, : last + 1])
    for done in range(3):
        step = grouped(1, 5 + done, lasts=list(lasts + done + 1), do_rotary=1)
        step.inputs = (*step.inputs[:3], *cache, *step.inputs[5:])
        step.check(session)
        cache = session.run(None, step.feeds)[1:]
    # One plan for the prompt, and one for all the steps, whose rows write at different places.
    assert session.get_statistics().compiles == 2


def test_linear_attention_compiles_for_one_token_and_for_many(provider, open_session):
    nodes = [linear(length) for length in (40, 1, 5, 1, 16, 70)]
    session = open_session(nodes[0].model(nodes), provider)
    counts = []
    for node in nodes:
        node.check(session)
        counts.append(session.get_statistics().compiles)
    assert counts[1] == counts[-1]


@table(
    {
        "heads": (standard(q_num_heads=5), "does not make 5 heads"),
        "no heads": (multi_head(num_heads=0), "num_heads should be positive"),
        "mode": (standard(outputs=4, qk_matmul_output_mode=4), "from 0 to 3"),
        "long mask": (standard(mask=normal(3, 9)), "does not broadcast"),
        "past the cache": (scatter([0, 5]), "out of range"),
        "rule": (linear(2, "quadratic"), "update_rule"),
        "lengths": (multi_head(mask=i32([1, 2, 3])), "3 lengths does not fit a batch of 2"),
        "row too long": (grouped(lasts=[5, 6]), "out of range"),
        "rows": (grouped(lasts=[5]), "an element for each row"),
        "quantised cache": (grouped(k_quant_type="PER_TENSOR"), "its scale come together"),
        "position": (rotary(normal(2, 3, HIDDEN), [62]), "out of range"),
        "angles": (rotary(normal(2, 4, 3, 8), [0]), "too many for a head of 8"),
        "widths": (projected(qkv_hidden_sizes=[64, 64]), "3 elements"),
    }
)
def test_says_what_is_wrong(row, open_session):
    node, message = row
    with pytest.raises(sanderling.Error, match=message):
        open_session(node.model(), "cpu").run(None, node.feeds)
