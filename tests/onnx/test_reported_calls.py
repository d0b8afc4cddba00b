"""Work between two stages is among a session's steps and in its profile, as the CPU's."""

import json
from pathlib import Path

import numpy as np
from small_models import normal, parse

import sanderling

DETECTOR = """
    g (float[1, n, 4] boxes, float[1, 2, n] logits) => (kept, places, classes)
            <int64 most = {3}, float overlap = {1}> {
        [score] scores = Sigmoid(logits)
        [suppress] kept = NonMaxSuppression(boxes, scores, most, overlap)
        [find] places = NonZero(scores)
        [distinct] classes = Unique(kept)
    }"""
CALLS = [("suppress", "NonMaxSuppression"), ("find", "NonZero"), ("distinct", "Unique")]
FEED = {"boxes": normal(1, 5, 4), "logits": normal(1, 2, 5)}


def test_steps_have_them_with_the_reason(provider, open_session):
    session = open_session(parse(DETECTOR), provider, fallback=True)
    session.run(None, FEED)
    steps = session.get_steps()
    calls = [step for step in steps if step.kernel == "host"]
    assert [(*step.nodes, step.op) for step in calls] == CALLS
    assert [step.type for step in calls[:2]] == ["int64[6, 3]", "int64[3, 10]"]
    reason = "" if provider == "cpu" else "the data decides the shape of its result"
    assert {(step.provider, step.reason) for step in calls} == {("cpu", reason)}
    assert steps[0].provider == provider


def test_a_profile_has_their_times(provider, open_session, tmp_path):
    options = sanderling.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "profile")
    session = open_session(parse(DETECTOR), provider, fallback=True, options=options)
    session.run(None, FEED)
    events = json.loads(Path(session.end_profiling()).read_text())
    for name, op in CALLS:
        (event,) = (e for e in events if e.get("args", {}).get("op_name") == op)
        assert name in event["name"]
        assert event["args"]["provider"] == "cpu"


def test_a_model_of_many_stages_reports_them_all(open_session):
    nodes = " ".join(f"x{i + 1} = Unique(x{i})" for i in range(300))
    session = open_session(parse(f"g (float[n] x0) => (x300) {{ {nodes} }}"), "cpu")
    session.run(None, {"x0": np.float32([2, 1, 2])})
    assert [step.op for step in session.get_steps()] == ["Unique"] * 300
