"""What a loop's body is given, what a loop of no rounds gives, and sequences that loops edit."""

import numpy as np
import pytest
from small_models import assert_same, check, floats, ints, normal, parse

import sanderling

SLOT_BYTES = 512  # what an element of a sequence counts against the memory limit


def limited(megabytes):
    return sanderling.SessionOptions(memory_limit=int(megabytes * (1 << 20)))


@pytest.mark.parametrize("counter", ["", "[1]"])
@pytest.mark.parametrize("flag", ["", "[1]"])
@pytest.mark.parametrize("given", [(), (1,)])
def test_a_body_gets_the_ranks_that_it_declares(counter, flag, given, provider, open_session):
    outer = "[1]" * len(given)
    model = parse(f"""
        g (int64{outer} n, bool{outer} go, float[4, 3] x) => (rows, counts, flags) {{
            rows, counts, flags = Loop(n, go) <body = b (int64{counter} i, bool{flag} c)
                    => (more, row, count, seen) {{
                more = Identity(c)
                row = Gather(x, i)
                count = Identity(i)
                seen = Not(c)
            }}>
        }}""")
    x = normal(4, 3)
    feed = {"n": np.full(given, 4), "go": np.full(given, True), "x": x}
    counts = np.arange(4).reshape((4, 1) if counter else 4)
    flags = np.zeros((4, 1) if flag else 4, bool)
    outputs = open_session(model, provider, fallback=True).run(None, feed)
    assert_same(outputs, [x[counts], counts, flags])


@pytest.mark.parametrize(
    "nodes",
    [
        "kept = Gather(x, i)",
        "kept = Cast <to = 7> (x)",
        "kept = Greater(x, x)",
        "kept = Neg(open)",
        "kept = Identity(i)",
        "places = NonZero(x)  kept = Transpose(x)",
        """top = ReduceMax <keepdims = 0> (x)  flag = Cast <to = 9> (top)
           kept = If(flag) <then_branch = t () => (p) { p = Cast <to = 6> (x) },
                            else_branch = e () => (q) { q = Cast <to = 6> (x) }>""",
        """kept = Loop(n, c) <body = inner (int64 j, bool d) => (bool e, row) {
               e = Identity(d)  row = Cast <to = 11> (x)
           }>""",
    ],
)
def test_no_rounds_give_the_type_and_shape_of_an_undeclared_output(nodes, open_session):
    model = parse(f"""
        g (int64 n, float[4, 3] x, float[m, 2] open) => (all) <bool yes = {{1}}> {{
            all = Loop(n, yes) <body = b (int64 i, bool c) => (bool more, kept) {{
                more = Identity(c)
                {nodes}
            }}>
        }}""")
    session = open_session(model, "cpu")
    x = np.arange(12, dtype=np.float32).reshape(4, 3)
    for rounds in (0, 2, 0):
        check(session, model, {"n": np.array(rounds), "x": x, "open": normal(5, 2)})


def test_a_scan_of_nothing_needs_no_declaration_and_no_cpu(provider, open_session):
    model = parse("""
        g (float[3] start, float[n, 3] x) => (last, all) {
            last, all = Scan(start, x) <num_scan_inputs = 1, scan_output_axes = [1],
                body = b (sum, item) => (next, out) {
                    next = Add(sum, item)
                    out = Cast <to = 6> (next)
                }>
        }""")
    outputs = open_session(model, provider).run(None, {"start": normal(3), "x": normal(0, 3)})
    assert_same(outputs, [normal(3), np.zeros((3, 0), np.int32)])


def test_a_scanned_input_is_right_after_it_has_moved_to_the_device(provider, open_session):
    model = parse("""
        g (float[64] start, float[n, 64] x) => (last, all, again) {
            last, all = Scan(start, x) <num_scan_inputs = 1, body = b (sum, item) => (next, out) {
                next = Add(sum, item)
                out = Neg(next)
            }>
            again = Identity(x)
        }""")
    session = open_session(model, provider, fallback=True)
    for rounds in (40, 300):
        x = normal(rounds, 64)
        sums = normal(64) + x.cumsum(0)
        assert_same(session.run(None, {"start": normal(64), "x": x}), [sums[-1], -sums, x])


APPEND = "after = SequenceInsert(before, next)"
EDITS = {
    "append": APPEND,
    "prepend": "after = SequenceInsert(before, next, zero)",
    "through an alias": "same = Identity(before)  after = SequenceInsert(same, next)",
    "after a look": f"size = SequenceLength(before)  {APPEND}",
    "in a branch": """
        after = If(on) <then_branch = t () => (p) { p = SequenceInsert(before, next) },
                        else_branch = e () => (q) { q = Identity(before) }>""",
    "in an inner loop": """
        after = Loop(one, on, before) <body = inner (int64 j, bool c, seq(float[2]) s)
                => (bool d, seq(float[2]) t) { d = Identity(c)  t = SequenceInsert(s, next) }>""",
    "as a stack": """
        a = SequenceInsert(before, h)  top = SequenceAt(a, i)  b = SequenceErase(a)
        after = SequenceInsert(b, top)""",
    "as a queue": """
        a = SequenceInsert(before, h)  b = SequenceInsert(a, next)
        after = SequenceErase(b, zero)""",
}


def editing(edit):
    return parse(f"""
        g (int64 n, float[2] start) => (y)
                <bool yes = {{1}}, int64 zero = {{0}}, int64 one = {{1}}> {{
            empty = SequenceEmpty <dtype = 1> ()
            end, list = Loop(n, yes, start, empty) <
                body = step (int64 i, bool on, float[2] h, seq(float[2]) before)
                        => (bool more, float[2] next, seq(float[2]) after) {{
                    more = Identity(on)
                    next = Add(h, start)
                    {edit}
                }}>
            y = ConcatFromSequence <axis = 0, new_axis = 1> (list)
        }}""")


@pytest.mark.parametrize("name", EDITS)
def test_a_loop_edits_its_sequence(name, provider, open_session):
    model = editing(EDITS[name])
    session = open_session(model, provider, fallback=True)
    check(session, model, {"n": np.array(7), "start": floats(1, 2)})


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_copies_no_sequence(name, open_session):
    """There is room for the slots of one sequence, and not for those of two."""
    rounds = (4 << 20) // SLOT_BYTES
    session = open_session(editing(EDITS[name]), "cpu", options=limited(6.5))
    (y,) = session.run(None, {"n": np.array(rounds), "start": floats(1, 2)})
    assert y.shape == (rounds, 2)


def test_an_edit_leaves_a_sequence_that_is_read_again(provider, open_session):
    model = parse("""
        g (seq(float[2]) given, int64 n) => (seq(float[2]) last, sizes, seq(float[2]) same)
                <bool yes = {1}, int64 zero = {0}> {
            last, sizes = Loop(n, yes, given) <body = b (int64 i, bool c, seq(float[2]) s)
                    => (bool d, seq(float[2]) t, int64 size) {
                d = Identity(c)
                shorter = SequenceErase(given, zero)
                first = SequenceAt(shorter, zero)
                t = SequenceInsert(s, first, zero)
                size = SequenceLength(s)
            }>
            same = SequenceErase(given)
        }""")
    feed = {"given": [floats(1, 2), floats(3, 4), floats(5, 6)], "n": np.array(4)}
    check(open_session(model, provider, fallback=True), model, feed)


@pytest.mark.parametrize("sizes", [np.array(3), ints(*[0, 1, 2] * 50), ints(*[0] * 5000, 150)])
def test_a_split_into_many_parts_is_compiled_once(sizes, open_session):
    model = parse(f"""
        g (float[2, n] x, int64{"[k]" * sizes.ndim} sizes) => (seq(float[2, ?]) parts) {{
            parts = SplitToSequence <axis = 1> (x, sizes)
        }}""")
    session = open_session(model, "cpu")
    for more in (0, 7):
        now = np.append(sizes, [1] * more).astype(np.int64) if sizes.ndim else sizes + more
        length = now.sum() if sizes.ndim else 1000
        x = normal(2, length)
        cuts = np.cumsum(now)[:-1] if sizes.ndim else np.arange(now, length, now)
        assert_same(session.run(None, {"x": x, "sizes": np.array(now)}), [np.split(x, cuts, 1)])
    assert session.get_statistics().compiles == 1
    if sizes.ndim:
        with pytest.raises(sanderling.InvalidArgument, match="do not add up"):
            session.run(None, {"x": normal(2, 149), "sizes": sizes})


def test_strings_of_earlier_rounds_are_freed(open_session):
    model = parse("""
        g (int64 n, string[1] x) => (y) <bool yes = {1}> {
            y = Loop(n, yes, x) <body = b (int64 i, bool c, string[1] s) => (bool d, string[1] t) {
                d = Identity(c)
                t = StringConcat(s, x)
            }>
        }""")
    session = open_session(model, "cpu", options=limited(2))
    (y,) = session.run(None, {"n": np.array(999), "x": np.array(["ab" * 50], object)})
    assert y.tolist() == ["ab" * 50_000]
