"""A cache of fixed size is updated in place if its present is bound onto its past."""

import numpy as np
import onnx.parser
import pytest
from numpy.testing import assert_array_equal

import sanderling
from sanderling import OrtValue

_rng = np.random.default_rng(0)


def normal(*shape):
    return _rng.standard_normal(shape, np.float32)


def parse(graph):
    header = '<ir_version: 11, opset_import: ["": 24, "com.microsoft": 1]> g '
    return onnx.parser.parse_model(header + graph)


GROUPED = """(float[2, S, 32] q, float[2, S, 16] k, float[2, S, 16] v, float[2, 2, P, 8] past_k,
        float[2, 2, P, 8] past_v, int32[2] last, int32 total)
        => (float[2, 2, T, 8] present_k, float[2, 2, T, 8] present_v, float[2, S, 32] y) {
    y, present_k, present_v = com.microsoft.GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(
        q, k, v, past_k, past_v, last, total)
}"""
MULTI_HEAD = """(float[2, 1, 16] q, float[2, 1, 16] k, float[2, 1, 16] v, float[2, 2, 12, 8] past_k,
        float[2, 2, 12, 8] past_v, int32 filled)
        => (float[2, 2, 12, 8] present_k, float[2, 2, 12, 8] present_v, float[2, 1, 16] y) {
    y, present_k, present_v = com.microsoft.MultiHeadAttention<num_heads = 2>(
        q, k, v, "", "", "", past_k, past_v, filled)
}"""
PROJECTED = """(float[2, 1, 4] x, float[4, 48] w, float[2, 2, 2, 12, 8] past_k, int32 filled)
        => (float[2, 2, 2, 12, 8] present_k, float[2, 1, 16] y) {
    y, present_k = com.microsoft.Attention<num_heads = 2, past_present_share_buffer = 1>(
        x, w, "", "", past_k, "", filled)
}"""
SCATTER = """(float16[2, 2, 12, 3] past_k, float16[2, 2, S, 3] k, int64[2] at)
        => (float16[2, 2, 12, 3] present_k) {
    present_k = TensorScatter<mode = "circular">(past_k, k, at)
}"""
ROWS = """(float[12, 4] past_k, float[N, 4] k, int64[N, 1] at) => (float[12, 4] present_k) {
    present_k = ScatterND(past_k, at, k)
}"""


def attention(new, width=32):
    sizes = {"q": (new, width), "k": (new, 16), "v": (new, 16)}
    sizes |= dict.fromkeys(("past_k", "past_v"), (2, 12, 8))
    return {name: normal(2, *size) for name, size in sizes.items()}


def grouped(new, last):
    feeds = attention(new)
    # Only in place does an unfilled position keep anything but zero.
    for row, end in enumerate(last):
        feeds["past_k"][row, :, end + 1 :] = feeds["past_v"][row, :, end + 1 :] = 0
    return feeds | {"last": np.int32(last), "total": np.array(max(last) + 1, np.int32)}


def scatter(new):
    halves = {"past_k": normal(2, 2, 12, 3), "k": normal(2, 2, new, 3)}
    return {name: np.float16(x) for name, x in halves.items()} | {"at": np.array([1, 10])}


def rows(count):
    places = np.arange(count)[:, None] % 5
    return {"past_k": normal(12, 4), "k": normal(count, 4), "at": places}


FILLED = {"filled": np.array(4, np.int32)}
CASES = {
    "grouped": (GROUPED, grouped(1, [5, 5])),
    "grouped, prompt": (GROUPED, grouped(4, [3, 3])),
    "grouped, rows of different lengths": (GROUPED, grouped(1, [2, 7])),
    "multi-head": (MULTI_HEAD, attention(1, 16) | FILLED),
    "projected": (
        PROJECTED,
        {"x": normal(2, 1, 4), "w": normal(4, 48), "past_k": normal(2, 2, 2, 12, 8)} | FILLED,
    ),
    "scatter": (SCATTER, scatter(1)),
    "scatter of many": (SCATTER, scatter(6)),
    "repeated rows": (ROWS, rows(7)),
    "many repeated rows": (ROWS, rows(23)),
}


def run_bound(session, values, targets):
    """`targets` gives for an output the name of the input to write it into."""
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    for output in session.get_outputs():
        if output.name in targets:
            binding.bind_ortvalue_output(output.name, values[targets[output.name]])
        else:
            binding.bind_output(output.name)
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    return binding.copy_outputs_to_cpu()


def on_device(feeds, device):
    return {name: OrtValue.ortvalue_from_numpy(x.copy(), device) for name, x in feeds.items()}


def onto_pasts(feeds):
    return {name.replace("past", "present"): name for name in feeds if name.startswith("past")}


def assert_all_equal(got, expected):
    for x, y in zip(got, expected, strict=True):
        assert_array_equal(x, y)


@pytest.mark.parametrize(("graph", "feeds"), CASES.values(), ids=CASES)
def test_in_place_gives_what_a_copy_does(graph, feeds, provider, open_session):
    session = open_session(parse(graph), provider)
    values = on_device(feeds, provider)
    expected = run_bound(session, values, {})
    assert_all_equal([value.numpy() for value in values.values()], feeds.values())

    assert_all_equal(run_bound(session, values, onto_pasts(feeds)), expected)
    assert_array_equal(values["past_k"].numpy(), expected[0])


@pytest.mark.parametrize("last", [[5, 5], [2, 7]])
def test_a_copy_is_zero_where_it_is_not_filled(last, provider, open_session):
    session, feeds = open_session(parse(GROUPED), provider), grouped(1, last)
    expected = session.run(None, feeds)
    for name in "past_k", "past_v":
        feeds[name][feeds[name] == 0] = np.nan
    assert_all_equal(session.run(None, feeds), expected)


@pytest.mark.parametrize("last", [[5, 5], [2, 7]])
def test_the_capacity_costs_no_memory(last, provider, open_session):
    """A copy of the cache would not fit beside it."""
    options = sanderling.SessionOptions()
    options.memory_limit = 3 << 20
    session = open_session(parse(GROUPED), provider, options=options)
    feeds = grouped(1, last) | dict.fromkeys(("past_k", "past_v"), normal(2, 2, 1 << 15, 8))
    values = on_device(feeds, provider)
    keys = run_bound(session, values, onto_pasts(feeds))[0]
    expected = feeds["past_k"].copy()
    expected[[0, 1], :, last] = feeds["k"].reshape(2, 2, 8)
    assert_array_equal(keys, expected)
    with pytest.raises(sanderling.Error, match="memory"):
        run_bound(session, values, {})


def test_presents_may_swap_their_pasts(provider, open_session):
    session, feeds = open_session(parse(GROUPED), provider), grouped(1, [5, 5])
    targets = {"present_k": "past_v", "present_v": "past_k"}
    got = run_bound(session, on_device(feeds, provider), targets)
    assert_all_equal(got, session.run(None, feeds))


def test_one_tensor_as_two_pasts(provider, open_session):
    session, feeds = open_session(parse(GROUPED), provider), grouped(1, [5, 5])
    values = on_device(feeds, provider)
    feeds["past_v"], values["past_v"] = feeds["past_k"], values["past_k"]
    assert_all_equal(run_bound(session, values, {"present_k": "past_k"}), session.run(None, feeds))


@pytest.mark.parametrize(
    "reader",
    [
        "old = Identity(past_k)",
        "old = Neg(past_k)",
        "found = NonZero(present_k) size = Size(found) n = Cast<to = 1>(size) old = Add(past_k, n)",
    ],
)
def test_a_past_that_is_read_again_keeps_its_values(reader, provider, open_session):
    graph = ROWS.replace("present_k) {", "present_k, float[12, 4] old) {")[:-1] + reader + "}"
    session, feeds = open_session(parse(graph), provider, fallback=True), rows(3)
    got = run_bound(session, on_device(feeds, provider), onto_pasts(feeds))
    assert_all_equal(got, session.run(None, feeds))


def test_an_earlier_output_keeps_its_values(provider, open_session):
    feeds = rows(3)
    values = on_device(feeds, provider)
    passing = open_session(
        parse("(float[12, 4] x) => (float[12, 4] y) { y = Identity(x) }"), provider
    )
    binding = passing.io_binding()
    binding.bind_ortvalue_input("x", values["past_k"])
    binding.bind_output("y", provider)
    passing.run_with_iobinding(binding)
    copy = OrtValue.ortvalue_from_shape_and_type([12, 4], np.float32, provider)
    copy.update_inplace(values["past_k"])

    run_bound(open_session(parse(ROWS), provider), values, onto_pasts(feeds))
    for earlier in copy, *binding.get_outputs():
        assert_array_equal(earlier.numpy(), feeds["past_k"])


def test_a_target_on_another_device_gets_a_copy(provider, open_session):
    feeds = rows(3)
    for session, device in (provider, "cpu"), ("cpu", provider):
        opened = open_session(parse(ROWS), session)
        got = run_bound(opened, on_device(feeds, device), onto_pasts(feeds))
        assert_all_equal(got, opened.run(None, feeds))


def test_a_read_only_array_is_no_target(open_session):
    feeds = rows(3)
    feeds["past_k"].flags.writeable = False
    values = {name: OrtValue.ortvalue_from_numpy(x) for name, x in feeds.items()}
    with pytest.raises(sanderling.InvalidArgument, match="read-only"):
        run_bound(open_session(parse(ROWS), "cpu"), values, onto_pasts(feeds))
