"""Settings that ONNX Runtime's CPU lacks or leaves open, against their definitions in NumPy."""

import numpy as np
import pytest
from single_node import Fixed, Node, i32, microsoft, normal, scales, table

import sanderling

SIZE = 8


def attend(q, k, v, visible):
    """On [batch, heads, tokens, size]. A query that sees nothing gives zeros."""
    k, v = (np.nan_to_num(np.float64(x)).repeat(q.shape[1] // k.shape[1], 1) for x in (k, v))
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])) * visible
    return (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v).astype(q.dtype)


def by_heads(x):
    return x.reshape(*x.shape[:2], x.shape[2] // SIZE, SIZE).swapaxes(1, 2)


def joined(x):
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], -1)


def within(firsts, queries, keys, before=None, after=None):
    """Which keys each query reaches, where each row's first query is at `firsts`."""
    ahead = np.arange(keys) - np.reshape(firsts, (-1, 1, 1, 1)) - np.arange(queries)[:, None]
    before, after = (np.inf if size is None else size for size in (before, after))
    return (-before <= ahead) & (ahead <= after)


def standard(new=7, past=None, lengths=None, mask=None, dtype=np.float32, **attributes):
    keys = 12 if lengths else new
    q = normal(2, 4, new, SIZE, dtype=dtype)
    k, v, *cache = (normal(2, 2, n, SIZE, dtype=dtype) for n in [keys] * 2 + [past or 0] * 2)
    for row, length in enumerate(lengths or ()):
        k[row, :, length:] = v[row, :, length:] = np.nan
    all_k, all_v = (np.concatenate(parts, 2) for parts in zip(cache, (k, v), strict=True))
    total = all_k.shape[2]
    after = 0 if attributes.get("is_causal") else attributes.get("right_window_size")
    firsts = np.array(lengths) - new if lengths else past or 0
    visible = within(firsts, new, total, attributes.get("left_window_size"), after)
    visible = visible & (np.arange(total) < np.reshape(lengths or total, (-1, 1, 1, 1)))
    if mask is not None:
        visible = visible & np.pad(mask, (0, total - len(mask)))
    inputs = q, k, v, mask, *(cache if past else [None] * 2), np.array(lengths) if lengths else None
    node = Node("Attention", *inputs, opset=25, **attributes)
    return node.equals(lambda *_: attend(q, all_k, all_v, visible))


def grouped(new, total, room, lasts=None, *, given=None, norms=None, **attributes):
    """`given` counts the new keys. Gives only the first output."""
    lasts = i32(lasts or [total - 1] * 2)
    q = normal(2, new, 4 * SIZE)
    k, v = (normal(2, new if given is None else given, 2 * SIZE) for _ in range(2))
    cache = [normal(2, 2, room, SIZE) for _ in range(2)]
    for row, last in enumerate(lasts):
        cache[0][row, :, last + 1 :] = cache[1][row, :, last + 1 :] = np.nan

    def reference(*_):
        heads = [by_heads(x) for x in (q, k, v)]
        for i, name in enumerate("qk" if norms else ""):
            epsilon = attributes.get(f"{name}_norm_epsilon", attributes.get("qk_norm_epsilon"))
            squares = np.mean(heads[i] ** 2, -1, keepdims=True)
            heads[i] = heads[i] / np.sqrt(squares + np.float32(epsilon)) * norms[i]
        firsts = np.maximum(lasts + 1 - new, 0)
        whole = [np.pad(x, [(0, 0), (0, 0), (0, total), (0, 0)])[:, :, :total] for x in cache]
        for x, update in zip(whole, heads[1:], strict=True):
            for row, first in enumerate(firsts):
                x[row, :, first : first + update.shape[2]] = update[row]
        visible = within(firsts, new, total, after=0 if attributes.get("causal", 1) else None)
        visible = visible & (np.arange(total) <= lasts.reshape(-1, 1, 1, 1))
        return joined(attend(heads[0], *whole, visible))

    inputs = q, k, v, *cache, lasts, i32(total), *[None] * 7, *map(Fixed, norms or ())
    settings = {"num_heads": 4, "kv_num_heads": 2} | attributes
    return microsoft("GroupQueryAttention", *inputs, **settings).equals(reference)


def in_window(states, attributes):
    window = attributes.get("state_window", 0)
    return np.stack([0 * states[-1]] * window + states)[-window:] if window else states[-1]


def linear(length, query_heads=2, key_heads=2, heads=2, **attributes):
    """The gated delta rule, with values of an odd width."""
    q, k = (normal(2, length, count * SIZE) / 3 for count in (query_heads, key_heads))
    v, past = normal(2, length, heads * 3), normal(2, heads, SIZE, 3)
    decay, beta = -scales(2, length, heads) * 9, scales(2, length, heads) * 30

    def reference(*_):
        out = max(query_heads, heads)
        queries = by_heads(q).repeat(out // query_heads, 1)
        keys = by_heads(k).repeat(heads // key_heads, 1)
        states, state, y = [], past, np.zeros((2, length, out, 3), np.float32)
        for t in range(length):
            state = state * np.exp(decay[:, t, :, None, None])
            missed = v[:, t].reshape(2, heads, 1, 3) - keys[:, :, t, None] @ state
            state = state + keys[:, :, t, :, None] * beta[:, t, :, None, None] * missed
            y[:, t] = (queries[:, :, t, None] @ state.repeat(out // heads, 1))[:, :, 0] / SIZE**0.5
            states.append(state)
        return [y.reshape(2, length, -1), in_window(states, attributes)]

    settings = {"q_num_heads": query_heads, "kv_num_heads": heads, "outputs": 2} | attributes
    given = in_window([past * np.nan, past], attributes)
    return microsoft("LinearAttention", q, k, v, given, decay, beta, **settings).equals(reference)


def causal_conv(dilation=1, **attributes):
    x, past, weights = normal(2, 6, 5), normal(2, 6, 2 * dilation), normal(6, 1, 3)
    whole = np.concatenate([past, x], 2)
    y = sum(whole[:, :, tap * dilation :][:, :, :5] * weights[:, :, tap] for tap in range(3))
    arrays = [x, past, y, whole[:, :, 5:]]
    if attributes.get("channels_last"):
        arrays = [np.ascontiguousarray(a.swapaxes(1, 2)).reshape(2, -1, 2, 3) for a in arrays]
    if "state_window" in attributes:
        arrays[1] = in_window([past * np.nan, past], attributes)
        arrays[3] = in_window(
            [whole[:, :, t + 1 :][:, :, : 2 * dilation] for t in range(5)], attributes
        )
    inputs = arrays[0], Fixed(weights), None, arrays[1]
    node = microsoft("CausalConvWithState", *inputs, outputs=2, dilation=dilation, **attributes)
    return node.equals(lambda *_: arrays[2:])


NORMS = normal(SIZE), normal(SIZE)


@table(
    {
        "window": standard(left_window_size=2, right_window_size=1),
        "left window": standard(past=3, left_window_size=2),
        "right window": standard(past=3, right_window_size=2),
        "causal window": standard(past=3, left_window_size=0, is_causal=1),
        "endless window": standard(left_window_size=7, right_window_size=2**62),
        "static cache": standard(2, lengths=[7, 7], is_causal=1),
        "static cache, ragged": standard(2, lengths=[7, 4], is_causal=1),
        "static cache, window": standard(2, lengths=[9, 4], left_window_size=2),
        "static cache, more queries than keys": standard(6, lengths=[3, 3], is_causal=1),
        "static cache, empty": standard(2, lengths=[0, 0]),
        "static cache, long mask": standard(2, lengths=[7, 5], mask=np.arange(10) != 2),
        "padded batch": standard(12, lengths=[12, 5]),
        "not causal": grouped(5, 5, 0, causal=0),
        "not causal, padded prompt": grouped(5, 5, 0, [4, 1], causal=0),
        "not causal, fixed cache": grouped(2, 6, 9, [5, 3], causal=0),
        "unfilled positions": grouped(1, 6, 9, [5, 2]),
        "shared cache": grouped(1, 6, 6, given=0),
        "shared cache, prompt": grouped(4, 4, 9, given=0),
        "shared cache, ragged": grouped(1, 6, 9, [2, 5], given=0),
        "norms": grouped(3, 5, 2, norms=NORMS, qk_norm_epsilon=0.5, k_norm_epsilon=2.0),
        "linear": linear(35, chunk_size=8),
        "linear, shared queries and keys": linear(5, 2, 1, 4),
        "linear, shared state, one token": linear(1, 4),
        "linear, a window of states": linear(9, 4, state_window=3),
        "linear, fewer tokens than its window": linear(2, state_window=4),
        "conv, a window of states": causal_conv(2, state_window=3),
        "conv, fewer tokens than its window": causal_conv(state_window=7),
        "dilated conv": causal_conv(2, ndim=1),
        "conv with channels last": causal_conv(channels_last=1),
    }
)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


def test_float64_keeps_its_scale(open_session):
    node = standard(dtype=np.float64).within(1e-14)
    node.check(open_session(node.model(), "cpu"))


def test_a_static_cache_fills_without_a_compile(provider, open_session):
    nodes = [standard(1, lengths=[filled] * 2, is_causal=1) for filled in (3, 4, 12)]
    session = open_session(nodes[0].model(), provider)
    nodes[0].check(session)
    compiles = session.get_statistics().compiles
    for node in nodes:
        node.check(session)
    assert session.get_statistics().compiles == compiles


def test_a_sliding_cache_holds_the_window(provider, open_session):
    window, steps = 3, (2, 1, 1, 1, 1, 7, 1)
    q, k, v = (normal(1, sum(steps), SIZE) for _ in range(3))
    visible = within(0, sum(steps), sum(steps), window - 1, 0)
    expected = joined(attend(*map(by_heads, (q, k, v)), visible))
    settings = {"local_window_size": window, "sliding_window_cache": 1, "outputs": 3}

    def step(first, end, cache):
        inputs = *(x[:, first:end] for x in (q, k, v)), *cache, i32([end - 1]), i32(end)
        return microsoft("GroupQueryAttention", *inputs, num_heads=1, kv_num_heads=1, **settings)

    cache, first = [normal(1, 1, 5, SIZE)] * 2, 0
    session = open_session(step(0, 2, cache).model([step(0, 1, cache)]), provider)
    for end in np.cumsum(steps):
        y, *cache = session.run(None, step(first, end, cache).feeds)
        np.testing.assert_allclose(y, expected[:, first:end], atol=1e-5)
        first = end
    np.testing.assert_array_equal(cache[0][0, 0], k[0, -5:])


def test_linear_attention_is_one_kernel_for_any_length(provider, open_session):
    nodes = [linear(length) for length in (100, 1, 17)]
    session = open_session(nodes[0].model(nodes), provider)
    for node in nodes:
        node.check(session)
    assert [step.op for step in session.get_steps()] == ["LinearAttention"]
    assert session.get_statistics().compiles == 1


@table(
    {
        "bits": (grouped(1, 3, 2, kv_cache_bit_width=3), "kv_cache_bit_width"),
        "state window": (linear(2, state_window=9), "state_window should be"),
        "ndim": (causal_conv(ndim=2), "ndim = 2"),
        "keys": (grouped(2, 4, 4, given=1), "the query's length"),
        "length": (standard(2, lengths=[13, 2]), "from 0 to 12"),
    }
)
def test_refuses_by_name(row, open_session):
    node, message = row
    with pytest.raises(sanderling.Error, match=message):
        open_session(node.model(), "cpu").run(None, node.feeds)
