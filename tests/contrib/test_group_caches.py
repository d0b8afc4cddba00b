"""GroupQueryAttention's other caches, and its relatives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from single_node import Fixed, i32, integers, microsoft, normal, scales, table
from test_attention_settings import SIZE, attend, by_heads, joined, within

from sanderling import OrtValue

HEADS = {"num_heads": 4, "kv_num_heads": 2}
ROTARY = [Fixed(f(normal(64, 8))) for f in (np.cos, np.sin)]


def tokens(batch, count, size=16):
    return [normal(batch, count, heads * size) for heads in (4, 2, 2)]


def quantized(bits, kind, new, past):
    stored = np.int8 if bits == 8 else np.uint8
    cache = [integers(stored, 1, 2, past, 16 * bits // 8) for _ in range(2)]
    shape = (1,) if kind == "PER_TENSOR" else (1, 2, 1, 16)
    sizes = [Fixed(scales(*shape) * 2 ** (8 - bits)) for _ in range(2)]
    lengths = i32([past + new - 1]), i32(past + new)
    inputs = *tokens(1, new), *cache, *lengths, *[None] * 5, *sizes
    formats = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    return microsoft("GroupQueryAttention", *inputs, outputs=3, **HEADS, **formats)


def sparse(new, total):
    """Two layouts of four blocks."""
    starts = i32([[0, 1, 2, 4, 6], [0, 1, 3, 4, 7]])
    columns = i32([[0, 1, 0, 2, 1, 3, -1], [0, 0, 1, 2, 0, 2, 3]])
    blocks = np.zeros((2, 4, 4), bool)
    for layout, row in np.ndindex(2, 4):
        blocks[layout, row, columns[layout, starts[layout, row] : starts[layout, row + 1]]] = True
    mask = np.tile(blocks.repeat(16, 1).repeat(16, 2), (2, 1, 1))[:, total - new : total, :total]
    q, k, v = tokens(1, new, SIZE)
    cache = [normal(1, 2, 64, SIZE) for _ in range(2)]
    whole = [
        np.concatenate([past[:, :, : total - new], by_heads(x)], 2)
        for past, x in zip(cache, (k, v), strict=True)
    ]
    y = joined(attend(by_heads(q), *whole, mask & within(total - new, new, total, after=0)))
    inputs = q, k, v, *cache, Fixed(starts), Fixed(columns), i32(total), i32([total])
    return microsoft("SparseAttention", *inputs, sparse_block_size=16, **HEADS).equals(lambda *_: y)


def paged(counts, pasts, window=None):
    block, starts = 4, np.cumsum([0, *counts])
    blocks = i32(np.random.default_rng(0).permutation(12).reshape(3, 4))
    q, k, v = (x[0] for x in tokens(1, starts[-1], SIZE))
    caches = [normal(12, block, 2, SIZE) for _ in range(2)]
    presents, outputs = [x.reshape(-1, 2, SIZE).copy() for x in caches], []
    for row, (count, past) in enumerate(zip(counts, pasts, strict=True)):
        places, own = np.arange(past + count), slice(starts[row], starts[row + 1])
        slots = blocks[row, places // block] * block + places % block
        blocks[row, -(-(past + count) // block) :] = -1
        for present, x in zip(presents, (k, v), strict=True):
            present[slots[past:]] = x[own].reshape(-1, 2, SIZE)
        if count:
            cached = (x[slots].swapaxes(0, 1)[None] for x in presents)
            visible = within(past, count, past + count, window and window - 1, 0)
            outputs.append(joined(attend(by_heads(q[None, own]), *cached, visible))[0])
    expected = [np.concatenate(outputs), *(x.reshape(caches[0].shape) for x in presents)]
    inputs = q, k, v, *caches, i32(starts), i32(pasts), blocks
    node = microsoft("PagedAttention", *inputs, outputs=3, local_window_size=window or -1, **HEADS)
    return node.equals(lambda *_: expected)


@table(
    {
        "8 bits": quantized(8, "PER_TENSOR", 1, 5),
        "8 bits by channel, prompt": quantized(8, "PER_CHANNEL", 6, 3),
        "8 bits, first prompt": quantized(8, "PER_TENSOR", 6, 0),
        "4 bits": quantized(4, "PER_CHANNEL", 1, 5),
        "sparse prompt": sparse(55, 55),
        "sparse step": sparse(1, 50),
        "paged": paged([5, 1, 2], [0, 9, 3]),
        "paged, with a window and an idle sequence": paged([1, 0, 7], [6, 2, 4], 3),
    }
)
def test_agrees(row, provider, open_session):
    row.check(open_session(row.model(), provider))


@pytest.mark.parametrize("window", [None, 3])
@pytest.mark.parametrize("in_place", [False, True])
def test_padded_chunks_give_what_whole_rows_do(window, in_place, provider, open_session):
    """Each row comes in chunks of 4, of which it uses some."""
    used = np.array([[4, 2], [1, 4], [0, 3], [4, 1]])
    q, k, v = tokens(2, 13)
    settings = HEADS | {"do_rotary": 1, "local_window_size": window or -1}
    whole = q, k, v, None, None, i32([12, 12]), i32(13), *ROTARY
    expected = microsoft("GroupQueryAttention", *whole, outputs=3, **settings).expected()[0]
    settings["sliding_window_cache"] = int(bool(window))

    def chunk(firsts, counts, cache):
        parts = (np.stack([x[i, at : at + 4] for i, at in enumerate(firsts)]) for x in (q, k, v))
        inputs = *parts, *cache, i32(firsts + counts - 1), i32(16), *ROTARY, *[None] * 7
        return microsoft("GroupQueryAttention", *inputs, i32(counts), outputs=3, **settings)

    firsts, cache = np.zeros(2, int), [normal(2, 2, 5 if window else 16, 16) for _ in range(2)]
    session = open_session(chunk(firsts, used[0], cache).model(), provider)
    for counts in used:
        y, *cache = run(session, chunk(firsts, counts, cache).feeds, provider, in_place)
        for row, (first, count) in enumerate(zip(firsts, counts, strict=True)):
            assert_allclose(y[row, :count], expected[row, first : first + count], atol=1e-5)
        firsts += counts


def run(session, feeds, device, in_place):
    values = {name: OrtValue.ortvalue_from_numpy(x.copy(), device) for name, x in feeds.items()}
    binding = session.io_binding()
    for name, x in feeds.items():
        binding.bind_cpu_input(name, x)
    binding.bind_output("y0")
    for past, present in ("x3", "y1"), ("x4", "y2"):
        binding.bind_ortvalue_input(past, values[past])
        if in_place:
            binding.bind_ortvalue_output(present, values[past])
        else:
            binding.bind_output(present)
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


@pytest.mark.parametrize("lengths", [(2, 3), (5, 5), (6, 6), (4, 9), (17, 6)], ids=str)
def test_a_sliding_cache_lies_as_onnxruntimes_does(lengths, provider, open_session):
    cache = [normal(2, 2, 5, 16) for _ in range(2)]
    inputs = *tokens(2, 1), *cache, i32(lengths) - 1, i32(max(lengths)), *ROTARY
    settings = HEADS | {"do_rotary": 1, "local_window_size": 3, "sliding_window_cache": 1}
    node = microsoft("GroupQueryAttention", *inputs, outputs=3, **settings)
    got = run(open_session(node.model(), provider), node.feeds, provider, in_place=True)
    expected = node.expected()
    assert_allclose(got[0], expected[0], atol=1e-5)
    for row, length in enumerate(lengths):
        held = length if length <= 5 else 3 + length % 3
        for ours, theirs in zip(got[1:], expected[1:], strict=True):
            assert_allclose(ours[row, :, :held], theirs[row, :, :held], atol=1e-5)
