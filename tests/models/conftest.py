"""Real models, fetched or exported into the cache, and the comparison with ONNX Runtime."""

import re

import onnxruntime
import pytest

from bench import agreement
from tests.models.exporting_zoo import ExportingZoo

HEAVY_OPS = re.compile("Conv|MatMul|Attention|Recurrent")


class Pair:
    """One model in Sanderling and on ONNX Runtime's CPU."""

    def __init__(self, path, session, provider, tolerance):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Its higher levels fail to load a LayerNorm written out in float16.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        self.oracle = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.session = session
        self.provider = provider
        self.tolerance = tolerance
        self.differences = []

    def check(self, feed):
        """Runs both, checks that they agree and where the heavy work ran, and returns ours."""
        outputs = self.session.run(None, feed)
        expected = self.oracle.run(None, feed)
        sizes = {name: value.shape for name, value in feed.items()}
        for info, ours, theirs in zip(self.session.get_outputs(), outputs, expected, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), (info.name, sizes)
            self.differences.append(agreement.difference(ours, theirs))
            assert self.differences[-1] < self.tolerance, (info.name, sizes)
        heavy = [step for step in self.session.get_steps() if HEAVY_OPS.search(step.op)]
        assert heavy
        assert [step for step in heavy if step.provider != self.provider] == []
        return outputs

    def check_sizes(self, feeds):
        """Checks every feed, and that none after the first needed a compile."""
        outputs, compiles = [], []
        for feed in feeds:
            outputs.append(self.check(feed))
            compiles.append(self.session.get_statistics().compiles)
        assert compiles == compiles[:1] * len(compiles)
        return outputs


@pytest.fixture(scope="session")
def zoo():
    return ExportingZoo()


@pytest.fixture
def pair(open_session, provider):
    def open_both(path, tolerance=agreement.FLOAT32, *, fallback=False):
        return Pair(path, open_session(path, provider, fallback=fallback), provider, tolerance)

    return open_both
