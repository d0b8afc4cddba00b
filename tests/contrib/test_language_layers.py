"""The small fused layers of recent language models, against ONNX Runtime where its CPU has them."""

import numpy as np
from single_node import Fixed, i32, integers, microsoft, normal, scales, table, u8


def rotary(shape, sections, **attributes):
    caches = (Fixed(f(normal(20, sum(sections)))) for f in (np.cos, np.sin))
    places = integers(np.int64, 3, 2, 5, low=0, high=19)
    inputs = normal(*shape), places, *caches
    return microsoft("MRotaryEmbedding", *inputs, mrope_section=sections, **attributes)


def ngrams(dtype, past=False, end=None, segments=None, offsets=None, **attributes):
    ids = integers(dtype, 2, 9, low=1, high=5)
    multipliers, sizes = integers(dtype, 4) | 1, dtype([11, 13, 17, 19, 23, 29])
    earlier = integers(dtype, 2, 3, low=1, high=5) if past else None
    inputs = ids, Fixed(multipliers), Fixed(sizes), earlier, offsets, end, segments
    settings = {"max_ngram_size": 4, "n_head_per_ngram": 2, "pad_id": 7} | attributes
    return microsoft("NGramHashMapping", *inputs, outputs=2, **settings)


def delta_net(leading, packed=False, gate=(4,), **attributes):
    q, k, v = normal(*leading, 2, 8), normal(*leading, 2, 8) / 3, normal(*leading, 4, 6)
    if packed:
        q, k, v = np.concatenate([x.reshape(*leading, -1) for x in (q, k, v)], -1), None, None
    inputs = q, k, v, None, -scales(*leading, *gate) * 9, scales(*leading, 4) * 30
    inputs += (normal(2, 4, 6, 8),)
    if "gate_activation" in attributes:
        inputs += Fixed(normal(4)), Fixed(normal(*gate))
    return microsoft("GatedDeltaNet", *inputs, outputs=2, **attributes)


def projections(op, widths, skip, finish, **attributes):
    x, other, gain = normal(1, 3, 64), normal(1, 3, 64) if skip else None, normal(64)
    weights = [(u8(n, 2, 16), scales(n, 2), normal(n)) for n in widths]
    total = x + other if skip else x
    a = total / np.sqrt(np.mean(total**2, -1, keepdims=True) + np.float32(0.1)) * gain
    results = []
    for codes, sizes, bias in weights:
        levels = np.stack([codes & 15, codes >> 4], -1).reshape(-1, 2, 32) - np.float32(8)
        results.append(a @ (levels * sizes[..., None]).reshape(-1, 64).T + bias)
    expected = finish(*results) + [total] * skip
    inputs = x, other, Fixed(gain), *(Fixed(part) for parts in weights for part in parts)
    settings = {"K": 64, "block_size": 32, "epsilon": 0.1, "outputs": len(expected)} | attributes
    return microsoft(op, *inputs, **settings).equals(lambda *_: expected)


def halves(*shapes):
    return [normal(*shape, dtype=np.float16) for shape in shapes]


GATES = normal(2, 3, 4) * 9, Fixed(normal(4)), Fixed(normal(4))
ENGRAM = normal(2, 3, 2, 8), normal(2, 3, 2, 8), normal(2, 3, 8), *(normal(2, 8) for _ in range(3))
SEGMENTS = i32([[0, 0, 0, 1, 1, 2, 2, 2, 2], [3] * 9])


@table(
    {
        "GatedAdd": microsoft("GatedAdd", normal(2, 3, 8), normal(2, 3, 8), normal(2, 3, 1)),
        "GatedRMSNorm": microsoft("GatedRMSNorm", normal(2, 3, 24), normal(8), normal(2, 3, 24)),
        "GatedRMSNorm, sigmoid": microsoft(
            "GatedRMSNorm", *halves((5, 16), (16,), (5, 16)), activation="sigmoid", epsilon=0.5
        ),
        "LinearAttentionGate": microsoft("LinearAttentionGate", *GATES, normal(2, 3, 4), outputs=2),
        "LinearAttentionGate, decay alone": microsoft("LinearAttentionGate", *GATES),
        "EngramGate": microsoft("EngramGate", *ENGRAM, outputs=2),
        "MRotaryEmbedding": rotary((2, 5, 32), [2, 3, 3], num_heads=2),
        "MRotaryEmbedding, in turns": rotary((2, 3, 5, 16), [5, 2, 1], mrope_layout=1, scale=0.5),
        "MRotaryEmbedding, part": rotary(
            (2, 5, 32), [2, 1, 1], num_heads=2, rotary_embedding_dim=8, interleaved=1
        ),
        "NGramHashMapping": ngrams(np.int64),
        "NGramHashMapping, ends": ngrams(np.int64, True, np.array(3), reset_on_eos=1),
        "NGramHashMapping, segments": ngrams(np.int32, True, None, SEGMENTS, i32(range(6))),
        "NGramHashMapping, segments and an end": ngrams(np.int32, False, i32(3), SEGMENTS),
        "GatedDeltaNet": delta_net((2, 7)),
        "GatedDeltaNet, packed": delta_net(
            (14,), True, gate_activation="softplus", beta_activation="sigmoid", qk_l2_norm=1
        ),
        "GatedDeltaNet, by row": delta_net((2, 7), gate=(4, 8), gate_activation="kda", scale=0.5),
        "MatMulNBitsQkv": projections(
            "MatMulNBitsQkv", (16, 8, 8), True, lambda *qkv: list(qkv), Nq=16, Nkv=8
        ),
        "MatMulNBitsMlp": projections(
            "MatMulNBitsMlp",
            (12, 12),
            False,
            lambda gate, up: [gate / (1 + np.exp(-gate)) * up],
            N=12,
            activation="silu",
        ),
    }
)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))
