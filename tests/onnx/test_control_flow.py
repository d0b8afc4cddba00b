"""Subgraphs, functions and sequences: their answers, and what they cost in compiles and stages."""

import threading

import numpy as np
import pytest
from small_models import assert_same, check, floats, ints, normal, parse

import sanderling


def compiles(session):
    return session.get_statistics().compiles


def stages(session):
    return len({step.stage for step in session.get_steps()})


def test_a_branch_on_a_shape_costs_no_stage_and_may_change_the_rank(provider, open_session):
    model = parse("""
        g (float[n, m] x) => (y) <int64 one = {1}, int64[1] axes = {1}> {
            shape = Shape(x)
            columns = Gather(shape, one)
            thin = Equal(columns, one)
            z = If(thin) <
                then_branch = a () => (t) { t = Squeeze(x, axes) },
                else_branch = b () => (e) { e = Neg(x) }>
            y = Exp(z)
        }""")
    session = open_session(model, provider)
    for shape in [(3, 1), (2, 4), (5, 1), (4, 3)]:
        check(session, model, {"x": normal(*shape)})
        assert stages(session) == 1
    assert compiles(session) == 2


def test_a_branch_on_data_traces_only_the_side_taken(provider, open_session):
    model = parse("""
        g (float[n] x) => (y) <float zero = {0}, int64[2] matrix = {2, 2}> {
            kept = Abs(x)
            total = ReduceSum <keepdims = 0> (x)
            positive = Greater(total, zero)
            y = If(positive) <
                then_branch = a () => (t) { t = Add(kept, x) },
                else_branch = b () => (e) { e = Reshape(kept, matrix) }>
        }""")
    session = open_session(model, provider)
    check(session, model, {"x": floats(1, -2, 3)})
    with pytest.raises(sanderling.InvalidArgument, match=r"node 'e' \(Reshape\)"):
        session.run(None, {"x": floats(1, -2, -3)})
    check(session, model, {"x": floats(1, -2, -3, 0)})


WHILE = """
    g (int64 most, float[n] x, float[n] step) => (y, float[?, ?] history)
            <bool yes = {1}, float limit = {40}> {
        outer = Abs(step)
        y, history = Loop(most, yes, x) <body = b (int64 i, bool c, float[n] v)
                => (bool more, float[n] next, float[n] seen) {
            round = Cast <to = 1> (i)
            scaled = Mul(outer, round)
            next = Add(v, scaled)
            top = ReduceMax <keepdims = 0> (next)
            more = Less(top, limit)
            seen = Identity(v)
        }>
    }"""


def test_a_loop_reuses_its_body(provider, open_session):
    model = parse(WHILE)
    session = open_session(model, provider, fallback=True)
    check(session, model, {"most": np.array(3), "x": normal(4), "step": normal(4)})
    before = compiles(session)
    for most, length in [(1, 2), (5, 7), (1000, 3)]:
        check(session, model, {"most": np.array(most), "x": normal(length), "step": normal(length)})
    assert compiles(session) == before


@pytest.mark.parametrize("index", ["Unsqueeze(i, front)", "Sub(back, i)", "Add(pair, i)"])
def test_a_size_that_the_counter_looks_up_costs_no_compile(index, open_session):
    model = parse(f"""
        g (int64 rounds, int64[12] sizes, float x) => (y)
                <bool yes = {{1}}, int64[1] front = {{0}}, int64[1] back = {{-1}},
                 int64[2] pair = {{0, -12}}> {{
            y = Loop(rounds, yes, x) <body = b (int64 i, bool c, float v) => (bool c, float w) {{
                index = {index}
                shape = Gather(sizes, index)
                copies = Expand(x, shape)
                total = ReduceSum <keepdims = 0> (copies)
                w = Add(v, total)
            }}>
        }}""")
    session = open_session(model, "cpu")
    check(
        session, model, {"rounds": np.array(12), "sizes": np.arange(2, 14), "x": np.array(3, "f")}
    )
    assert compiles(session) <= 4


def test_a_loop_of_no_rounds(provider, open_session):
    model = parse(WHILE.replace("float[n]", "float[4]"))
    feed = {"most": np.array(0), "x": normal(4), "step": normal(4)}
    outputs = open_session(model, provider, fallback=True).run(None, feed)
    assert_same(outputs, [normal(4), np.zeros((0, 4), np.float32)])


@pytest.mark.parametrize("collects", [False, True])
def test_a_carried_value_may_grow(collects, provider, open_session):
    model = parse(f"""
        g (int64 rounds, float[1] x) => (y, count{", all" * collects})
                <bool yes = {{1}}, int64 zero = {{0}}, int64 two = {{2}}> {{
            y, count{", all" * collects} = Loop(rounds, yes, x, zero) <
                body = b (int64 i, bool c, float[?] v, int64 k)
                        => (bool more, float[?] next, int64 later{", int64 now" * collects}) {{
                    last = Gather(v, i)
                    new = Add(x, last)
                    next = Concat <axis = 0> (v, new)
                    later = Add(k, two)
                    now = Identity(k)
                    more = Identity(c)
                }}>
        }}""")
    session = open_session(model, provider, fallback=collects)
    check(session, model, {"rounds": np.array(60), "x": floats(0.5)})
    assert compiles(session) <= 10


def test_nested_loops_swap_their_values_all_at_once(provider, open_session):
    model = parse("""
        g (float[2] a, float[2] b) => (p, q) <int64 rounds = {4}, bool yes = {1}> {
            p, q = Loop(rounds, yes, a, b) <body = outer (int64 i, bool c, float[2] u, float[2] v)
                    => (bool c2, float[2] u2, float[2] v2) {
                c2 = Identity(c)
                u2, v2 = Loop(i, yes, v, u) <body = inner (int64 j, bool d, float[2] s, float[2] t)
                        => (bool d2, float[2] s2, float[2] t2) {
                    d2 = Identity(d)
                    s2 = Identity(t)
                    t2 = Sum(s, a, u)
                }>
            }>
        }""")
    check(open_session(model, provider), model, {"a": floats(1, 2), "b": floats(10, 20)})


RUNNING_SUM = """
    body = b (float[2] sum, float[2] item) => (float[2] next, float[2] out) {
        next = Add(sum, item)
        out = Neg(next)
    }"""


def test_scan_axes_and_directions(provider, open_session):
    model = parse(f"""
        g (float[2] start, float[2, n] x) => (last, all) {{
            last, all = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [-1],
                scan_input_directions = [1], scan_output_axes = [1], scan_output_directions = [1],
                {RUNNING_SUM}>
        }}""")
    session = open_session(model, provider, fallback=True)
    for length in (3, 8):
        check(session, model, {"start": normal(2), "x": normal(2, length)})


def test_scan_in_opset_8_has_a_length_for_each_row(provider, open_session):
    graph = f"""
        g (int64[3] lengths, float[3, 2] start, float[3, 4, 2] x) => (last, all) {{
            last, all = Scan(lengths, start, x) <num_scan_inputs = 1, directions = [1],
                {RUNNING_SUM}>
        }}"""
    model = parse(graph, opset=8)
    feed = {"lengths": ints(4, 1, 3), "start": normal(3, 2), "x": normal(3, 4, 2)}
    check(open_session(model, provider, fallback=True), model, feed)


def test_a_sequence_of_known_length_costs_nothing(provider, open_session):
    model = parse("""
        g (float[n, 6] x) => (y) <int64 size = {2}, int64 last = {-1}, int64 first = {0}> {
            parts = SplitToSequence <axis = 1> (x, size)
            tail = SequenceAt(parts, last)
            new = Exp(tail)
            fewer = SequenceErase(parts, first)
            more = SequenceInsert(fewer, new, first)
            y = ConcatFromSequence <axis = 0, new_axis = 1> (more)
        }""")
    session = open_session(model, provider)
    for rows in (2, 5):
        check(session, model, {"x": normal(rows, 6)})
    assert (compiles(session), stages(session)) == (1, 1)


def test_sequences_outlive_their_stage(provider, open_session):
    model = parse("""
        g (float[n, 2] x) => (seq(float[?]) rows, seq(float[?]) fewer, picked, places) {
            rows = SplitToSequence <keepdims = 0> (x)
            places = NonZero(x)
            sums = ReduceMax <keepdims = 0> (x)
            best = Cast <to = 7> (sums)
            fewer = SequenceErase(rows, best)
            picked = SequenceAt(rows, best)
        }""")
    session = open_session(model, provider, fallback=True)
    for rows in (5, 100):
        check(session, model, {"x": normal(rows, 2)})


def test_functions_take_attributes_defaults_and_optional_inputs(provider, open_session):
    model = parse("""
        g (float[n] x) => (float[n] y, float[n] z) <float top = {0.5}> {
            y = local.Outer <slope = 0.25> (x, top)
            z = local.Outer(x)
        }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Outer <slope: float = 2.0> (x, top) => (y) {
            t = local.Inner <alpha: float = @slope> (x)
            y = Clip(t, "", top)
        }
        <domain: "local", opset_import: ["" : 21]>
        Inner <alpha> (t) => (x) { x = LeakyRelu <alpha: float = @alpha> (t) }""")
    outputs = open_session(model, provider).run(None, {"x": floats(-4, 1)})
    assert_same(outputs, [floats(-1, 0.5), floats(-8, 1)])


def test_an_endless_loop_can_be_cancelled(open_session):
    model = parse("""
        g (float x) => (y) {
            y = Loop("", "", x) <body = b (int64 i, bool c, float v) => (bool c, float w) {
                w = Neg(v)
            }>
        }""")
    options = sanderling.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    with pytest.raises(sanderling.Cancelled):
        open_session(model, "cpu").run(None, {"x": np.float32(1)}, options)
