"""A cache that stays with the runtime grows in place, and behaves as any other tensor does."""

from dataclasses import replace

import numpy as np
import pytest

import sanderling
from bench import agreement
from bench.llama import Writer
from tests.language.llamas import FORMS, TINY, Feeder

PROMPT = [3, 1, 4, 1, 5, 9, 2]


@pytest.fixture
def feeder(open_session, any_provider):
    def open_llama(form=Writer, llama=TINY, tolerance=agreement.FLOAT32):
        model = form(llama).model()
        return Feeder(open_session(model, any_provider), model, any_provider, llama, tolerance)

    return open_llama


@pytest.mark.parametrize("form", FORMS)
def test_a_step_makes_nothing_and_copies_no_history(feeder, form):
    llama = feeder(form)
    state = llama.feed(llama.start(), PROMPT)
    for token in range(4):
        state = llama.feed(state, [token])
    before = llama.session.get_statistics()
    for token in range(5):
        state = llama.feed(state, [token])
    after = llama.session.get_statistics()
    for count in "compiles", "binds", "buffers", "bind_groups", "pipelines":
        assert getattr(after, count) == getattr(before, count), count

    steps = llama.session.get_steps()
    assert sum("Attention" in step.op for step in steps) == TINY.layers
    assert not [step for step in steps if "Softmax" in step.op]
    if llama.device != "cpu":
        # Four products, the attention, and one for rotating and appending; and the embedding.
        assert (after.dispatches - before.dispatches) / 5 <= 6 * TINY.layers + 14
        # The copies of the pasts are there, and have nothing to do.
        assert sum(not step.kernel for step in steps) == len(TINY.slots)
    llama.check_cache(state)


def test_float16(feeder):
    llama = feeder(llama=replace(TINY, dtype="float16"), tolerance=agreement.FLOAT16)
    state = llama.feed(llama.start(), PROMPT)
    for token in range(3):
        state = llama.feed(state, [token])
    llama.check_cache(state)


def test_a_cache_outgrows_its_room(feeder):
    llama = feeder()
    state = llama.start()
    for count in 5, 250, 5, 1, 1, 1, 300, 1:
        state = llama.feed(state, np.arange(count) % TINY.vocabulary)
    llama.check_cache(state)


def test_one_past_feeds_several_futures(feeder):
    llama = feeder()
    trunk = llama.feed(llama.start(), PROMPT)
    beams = [llama.feed(trunk, [token]) for token in range(3)]
    for token in range(2):
        beams = [llama.feed(beam, [token + 7]) for beam in beams]
    for state in trunk, *beams:
        llama.check_cache(state)


def test_rewinding_to_an_earlier_past(feeder):
    llama = feeder()
    history = [llama.feed(llama.start(), PROMPT)]
    for token in range(4):
        history.append(llama.feed(history[-1], [token]))
    del history[2:]
    history.append(llama.feed(history[-1], [30, 31]))
    history.append(llama.feed(history[-1], [32]))
    for state in history:
        llama.check_cache(state)


def test_a_cache_that_was_read_or_replaced_goes_on(feeder):
    llama = feeder()
    state = llama.feed(llama.start(), PROMPT)
    llama.check_cache(state)
    ours, theirs = llama.feed(state, [1])
    theirs[1] = -theirs[1]
    ours[1].update_inplace(theirs[1])
    state = llama.feed((ours, theirs), [2])
    llama.check_cache(llama.feed(state, [3]))


def test_one_tensor_as_two_pasts(feeder):
    llama = feeder()
    ours, theirs = llama.feed(llama.start(), PROMPT)
    llama.check_cache(llama.feed((ours[:1] * 4, theirs[:1] * 4), [1]))


def test_a_cache_moves_to_another_session(feeder, open_session):
    first = feeder()
    state = first.feed(first.feed(first.start(), PROMPT), [1])
    model = Writer(TINY).model()
    for second in feeder(), Feeder(open_session(model, "cpu"), model, "cpu", TINY):
        second.check_cache(second.feed(state, [2]))
    first.check_cache(first.feed(state, [3]))


def test_a_batch_whose_rows_differ_in_length(feeder):
    llama = feeder()
    state = llama.feed(llama.start(2), [PROMPT, PROMPT[::-1]])
    state = llama.feed(state, [[1], [2]])
    mask = np.ones((2, len(PROMPT) + 2), np.int64)
    mask[1, -3:] = 0
    llama.feed(state, [[3], [4]], mask)


def test_a_failed_step_leaves_the_past_whole(feeder):
    llama = feeder()
    state = llama.feed(llama.start(), PROMPT)
    with pytest.raises(sanderling.InvalidArgument, match="out of"):
        llama.feed(state, [TINY.vocabulary])
    llama.check_cache(llama.feed(state, [1]))
    llama.check_cache(state)
