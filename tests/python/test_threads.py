"""Threads that share a session, and runs that do not wait."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python import tiny_models

FOREVER = {"trips": np.array(1 << 62), "x": np.ones(1, np.float32)}
THREE_TRIPS = {"trips": np.array(3), "x": np.ones(1, np.float32)}


def with_seats(count, memory_limit=0):
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.max_concurrent_runs", str(count))
    options.memory_limit = memory_limit
    return options


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def busy(session):
    """Has another thread in the middle of a run that never ends."""
    options = sanderling.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, None, FOREVER, options)
        try:
            wait_until(lambda: session.get_statistics().compiles >= 2)
            yield
            assert not endless.done()
        finally:
            options.terminate = True
        assert isinstance(endless.exception(), sanderling.Cancelled)


def test_a_short_run_does_not_wait_for_a_long_one(open_session, provider):
    session = open_session(tiny_models.endless(), provider)
    other = open_session(tiny_models.dense(), provider)
    with busy(session):
        assert session.run(None, THREE_TRIPS)[0] == -1
        assert np.allclose(other.run(["y"], {"x": tiny_models.X})[0], tiny_models.RECTIFIED)


def test_a_queued_run_is_cancelled_while_the_one_ahead_goes_on(open_session, provider):
    session = open_session(tiny_models.endless(), provider, options=with_seats(1))
    options = sanderling.RunOptions()
    with busy(session):
        threading.Timer(0.05, setattr, (options, "terminate", True)).start()
        with pytest.raises(sanderling.Cancelled):
            session.run(None, THREE_TRIPS, options)
    assert session.run(None, THREE_TRIPS)[0] == -1


@pytest.mark.parametrize("count", ["0", "65", "two", "2 ", ""])
def test_the_number_of_seats_is_checked(open_session, count):
    with pytest.raises(sanderling.InvalidArgument, match="max_concurrent_runs must be from 1 to"):
        open_session(tiny_models.dense(), "cpu", options=with_seats(count))


def exit_with_daemons_at_work(provider):
    session = sanderling.InferenceSession(tiny_models.dense().SerializeToString(), None, [provider])

    def serve():
        while True:
            session.run(None, {"x": tiny_models.X})

    for _ in range(3):
        threading.Thread(target=serve, daemon=True).start()
    wait_until(lambda: session.get_statistics().runs > 100)


def test_the_process_exits_cleanly_while_daemon_threads_run(provider):
    apart(exit_with_daemons_at_work, provider)


def outer_maximum():
    """Needs n by n floats of workspace, and little else."""
    return tiny_models.parse(
        """outer (float[n, 1] a, float[1, n] b) => (float[n, 1] y) {
            all = MatMul(a, b)
            y = ReduceMax(all, axes)
        }""",
        axes=np.array([1]),
    )


def check_outer_maximum(session, number, size):
    a = np.full((size, 1), number, np.float32)
    b = np.arange(size, dtype=np.float32)[None]
    assert np.array_equal(session.run(None, {"a": a, "b": b})[0], a * (size - 1))


def test_workspaces_are_given_up_when_threads_fall_idle(open_session, provider):
    session = open_session(outer_maximum(), provider, options=with_seats(3))
    check_outer_maximum(session, 1, 1024)
    alone = session.get_statistics().plan_bytes
    with ThreadPoolExecutor(3) as pool:
        while session.get_statistics().plan_bytes == alone:
            list(pool.map(lambda number: check_outer_maximum(session, number, 1024), range(12)))
    assert session.get_statistics().plan_bytes <= 3 * alone
    wait_until(lambda: session.get_statistics().plan_bytes == alone)
    assert session.get_steps()


def test_runs_take_turns_where_the_memory_limit_has_room_for_one(open_session, provider):
    limit = 28 << 20
    session = open_session(outer_maximum(), provider, options=with_seats(4, limit))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: check_outer_maximum(session, number, 2048), range(24)))
    assert session.get_statistics().plan_bytes <= limit
    with pytest.raises(sanderling.OutOfMemory):
        check_outer_maximum(session, 1, 4096)


def test_threads_grow_different_futures_of_one_cache(open_session, provider):
    model = tiny_models.parse(
        """grow (float[2, p, 4] past, float[2, 1, 4] new) => (float[2, t, 4] present) {
            doubled = Add(new, new)
            present = Concat <axis = 1> (past, doubled)
        }"""
    )
    session = open_session(model, provider, options=with_seats(4))

    def step(past, number):
        binding = session.io_binding()
        binding.bind_ortvalue_input("past", past)
        binding.bind_cpu_input("new", np.full((2, 1, 4), number, np.float32))
        binding.bind_output("present", provider)
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0]

    start = step(sanderling.OrtValue.ortvalue_from_numpy(np.zeros((2, 0, 4), np.float32)), 7)

    def decode(thread):
        cache, numbers = start, [100 * thread + place for place in range(12)]
        for number in numbers:
            cache = step(cache, number)
        assert cache.numpy()[1, :, 3].tolist() == [2 * number for number in [7, *numbers]]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(decode, range(16)))


def test_a_run_that_does_not_wait_fails_when_its_result_is_waited_for(open_session, provider):
    model = tiny_models.parse(
        "pick (int64[n] ids) => (float[n, 3] y) { [pick] y = Gather(w, ids) }",
        w=tiny_models.WEIGHTS,
    )
    session = open_session(model, provider)
    options = sanderling.RunOptions()
    options.add_run_config_entry("disable_synchronize_execution_providers", "1")
    binding = session.io_binding()
    binding.bind_output("y", provider)

    binding.bind_cpu_input("ids", np.array([1, 9]))
    with pytest.raises(sanderling.InvalidArgument, match=r"'pick'.*9") as failure:
        session.run_with_iobinding(binding, options)
        binding.synchronize_outputs()
    came_late = any(entry.name == "synchronize_outputs" for entry in failure.traceback)
    assert came_late == (provider != "cpu")

    binding.bind_cpu_input("ids", np.array([3, 0]))
    session.run_with_iobinding(binding, options)
    assert np.array_equal(binding.copy_outputs_to_cpu()[0], tiny_models.WEIGHTS[[3, 0]])
