"""Nodes with very many inputs or outputs, each with lengths of its own."""

import numpy as np
from small_models import assert_same, normal, parse

COUNT = 70


def listed(pattern):
    return ", ".join(pattern.format(i=i) for i in range(COUNT))


def test_parts_are_joined_and_cut_apart_again(open_session):
    model = parse(f"""
        g ({listed("float[n{i}, m{i}] x{i}")}) => (all, {listed("y{i}")}) {{
            all = Concat <axis = 0> ({listed("x{i}")})
            negated = Neg(all)
            {" ".join(f"n{i} = Shape <end = 1> (x{i})" for i in range(COUNT))}
            sizes = Concat <axis = 0> ({listed("n{i}")})
            {listed("y{i}")} = Split(negated, sizes)
        }}""")
    session = open_session(model, "cpu")
    for period, columns in [(3, 4), (5, 2)]:
        parts = [normal(2 + i % period, columns) + i for i in range(COUNT)]
        outputs = session.run(None, {f"x{i}": part for i, part in enumerate(parts)})
        assert_same(outputs, [np.concatenate(parts), *(-part for part in parts)])
    assert session.get_statistics().compiles == 1


def test_a_long_sum_of_lengths_can_be_reshaped(provider, open_session):
    model = parse(f"""
        g ({listed("float[n{i}, 4] x{i}")}) => (y) <int64[3] shape = {{-1, 2, 2}}> {{
            all = Concat <axis = 0> ({listed("x{i}")})
            y = Reshape(all, shape)
        }}""")
    session = open_session(model, provider)
    for period in (3, 2):
        parts = [normal(2 + i % period, 4) + i for i in range(COUNT)]
        outputs = session.run(None, {f"x{i}": part for i, part in enumerate(parts)})
        assert_same(outputs, [np.concatenate(parts).reshape(-1, 2, 2)])
    assert session.get_statistics().compiles == 1
