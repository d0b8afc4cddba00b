"""One random graph for each seed, and how its results are compared with ONNX Runtime's."""

import random
from dataclasses import dataclass

import numpy as np
import onnx
import onnxruntime
import rules_contractions  # noqa: F401 (each of these fills the table)
import rules_idioms  # noqa: F401
import rules_movement  # noqa: F401
import rules_pointwise  # noqa: F401
import rules_reductions  # noqa: F401
from graph_builder import MAX_ELEMENTS, Builder, product
from graph_rules import RULES

# The error allowed, as a share of the largest value in the graph (or of 1). Each rounding to
# float16 adds up to 2^-11 of it, and a dozen steps' worth, of either sign, stay within four.
TOLERANCE = {np.dtype(np.float32): 1e-4, np.dtype(np.float16): 4 * 2**-11}
MAX_INTEGER = 2**14


def is_usable(x):
    """Whether later rules can read it without growing large or overflowing."""
    small = x.kind == "float" or x.grid.bound <= MAX_INTEGER
    return small and max(product(x.shape)) <= MAX_ELEMENTS and x.rank <= 5


def apply_rule(g):
    """Applies one rule, most often to the newest value that suits it. Returns the results."""
    rule = g.pick(*RULES)
    candidates = [x for x in g.values if rule.takes(x)]
    if candidates:
        x = candidates[-1] if g.chance(0.7) else g.pick(*candidates)
    elif not g.values or g.chance(0.2):
        x = g.fresh(g.pick("float", *rule.kinds), g.shape(g.pick(*rule.ranks), rule.empty))
    else:
        return []
    results = (rule.takes(x) and rule.apply(g, x)) or []
    return results if isinstance(results, list) else [results]


def grow(seed, float_type, significant_bits):
    """Returns the builder, the values that the rules made, and those chosen as outputs."""
    g = Builder(seed, float_type, significant_bits)
    made, wanted = [], g.random.randint(1, 12)
    while len(made) < wanted:
        results = apply_rule(g)
        made += results
        g.values += filter(is_usable, results)
    read = {name for node in g.nodes for name in node.input}
    return g, made, [x for x in made if x.name not in read or g.chance(0.1)]


@dataclass
class Run:
    feeds: dict
    expected: dict  # by the output's name
    allowed_error: float


@dataclass
class Sample:
    model: onnx.ModelProto
    runs: list


def sample(seed):
    """A float16 graph is held against its float32 twin, which gets the same numbers."""
    half = random.Random(f"half {seed}").random() < 0.15
    bits = 10 if half else 22
    twin, made, outputs = grow(seed, np.float32, bits)
    g = grow(seed, np.float16, bits)[0] if half else twin

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    model = twin.model(made).SerializeToString()
    peer = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    runs = []
    for twin_feeds, feeds in zip(twin.feeds, g.feeds, strict=True):
        results = dict(zip(made, peer.run(None, twin_feeds), strict=True))
        largest = max(
            np.abs(y).max(initial=1) if x.kind == "float" else 1 for x, y in results.items()
        )
        with np.errstate(over="ignore"):
            expected = {x.name: results[x].astype(g.dtype(x.kind)) for x in outputs}
        runs.append(Run(feeds, expected, TOLERANCE[g.float_type] * float(largest)))
    return Sample(g.model(outputs), runs)


def check(session, run):
    results = session.run(list(run.expected), run.feeds)
    for (name, expected), actual in zip(run.expected.items(), results, strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            f"{name} is {actual.dtype}{actual.shape}, not {expected.dtype}{expected.shape}"
        )
        # Not numpy.testing, which takes longer than the run itself.
        allowed = run.allowed_error if expected.dtype in TOLERANCE else 0
        differs = actual != expected  # where float16 overflows, both are the same infinity
        error = np.abs(actual[differs].astype(float) - expected[differs]).max(initial=0)
        assert error <= allowed, f"{name} is off by {error}, and may be by {allowed}"
