"""What a process leaves of its races, however it ends."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import parse

X = np.random.default_rng(0).integers(-3, 4, (40, 40)).astype(np.float32)
MODEL = parse("g (float[40, 40] x) => (float[40, 40] y) { y = MatMul(x, w) }", w=X)


def has_winners():
    files = Path(os.environ["SANDERLING_CACHE"]).glob("*.sanderling-cache")
    return any(b"tunings" in file.read_bytes() for file in files)


def enter_a_race(deterministic=False):
    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.use_deterministic_compute = deterministic
    providers = [("webgpu", {"tuning": "1"})]
    session = sanderling.InferenceSession(MODEL.SerializeToString(), options, providers)
    for _ in range(4):
        np.testing.assert_array_equal(session.run(None, {"x": X})[0], X @ X)
    return session


def race_to_the_end():
    session = enter_a_race()
    while not has_winners():
        time.sleep(0.05)
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], X @ X)


def test_winners_are_kept_and_serve_the_next_process(tmp_path):
    apart(race_to_the_end, SANDERLING_CACHE=str(tmp_path))
    apart(race_to_the_end, SANDERLING_CACHE=str(tmp_path))


def leave_after(seconds):
    leave_after.session = enter_a_race()
    time.sleep(float(seconds))


@pytest.mark.parametrize("seconds", [0, 0.15, 0.4])
def test_a_process_may_end_in_the_middle_of_a_race(seconds):
    assert "rror" not in apart(leave_after, seconds, SANDERLING_CACHE="off")


def stay_out_of_races():
    session = enter_a_race(deterministic=True)
    time.sleep(3)  # as long as a race takes
    assert not has_winners()
    del session


def test_a_deterministic_session_enters_none(tmp_path):
    apart(stay_out_of_races, SANDERLING_CACHE=str(tmp_path))
