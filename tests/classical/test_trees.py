"""Tree ensembles: random ones against ONNX Runtime or a plain walk, and malformed ones."""

import itertools

import numpy as np
import pytest
from classical_models import assert_same, case, floats, normal, oracle
from numpy import inf, nan
from onnx import helper, numpy_helper

import sanderling

MODES = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
TESTS = [np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal]
# Few, so that features often equal thresholds.
NUMBERS = [-inf, -2.5, -1.0, -0.0, 0.0, 1e-30, 1.0, 2.0, 3e38, inf, nan]
FEATURES = 5


def rows(count, dtype=np.float32):
    return np.random.default_rng(count).choice(NUMBERS, (count, FEATURES)).astype(dtype)


def forest(prefix, targets, trees=11, depth=12, votes=None, low=-1.0):
    """The attributes of the older operators. A leaf has `votes` of the `targets`, or all."""
    random = np.random.default_rng(depth)
    nodes, weights = [], []

    def grow(tree, left):
        number, place = len(nodes) - start, len(nodes)
        nodes.append([tree, number, "LEAF", 0, 0.0, 0, 0, 0])
        if left == 0 or ((tree % 4 == 3 or number > 0) and random.random() < 0.35):
            for target in random.permutation(targets)[:votes]:
                weights.append([tree, number, int(target), random.uniform(low, 1) / 4])
            return number
        test = ["BRANCH_" + random.choice(MODES), int(random.integers(FEATURES))]
        test += [float(random.choice(NUMBERS)), int(random.integers(2))]
        no, yes = grow(tree, left - 1), grow(tree, left - 1)
        nodes[place][2:] = [*test, yes, no]
        return number

    for tree in range(trees):
        start = len(nodes)
        grow(tree, depth)
    of_nodes = "treeids nodeids modes featureids values missing_value_tracks_true truenodeids"
    names = [f"nodes_{name}" for name in [*of_nodes.split(), "falsenodeids"]]
    names += [f"{prefix}_{name}" for name in ["treeids", "nodeids", "ids", "weights"]]
    columns = [*zip(*nodes, strict=True), *zip(*weights, strict=True)]
    return dict(zip(names, map(list, columns), strict=True))


def regressor(x, targets=1, votes=None, **more):
    attributes = forest("target", range(targets), votes=votes)
    return case("TreeEnsembleRegressor", x, opset=3, n_targets=targets, **attributes | more)


def classifier(x, classes, voted=None, trees=11, votes=None, low=-1.0, **more):
    attributes = forest("class", voted or range(classes), trees, votes=votes, low=low)
    labels = {"classlabels_strings": list("zyxwv"[:classes])}
    return case("TreeEnsembleClassifier", x, opset=3, **labels | attributes | more)


X = rows(100)
TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
CASES = [
    *(
        regressor(X, n, votes, aggregate_function=how, **base)
        for n, votes, base in [
            (1, 1, {"base_values": [0.5]}),
            (3, 3, {"base_values": [1.0, 2.0, 3.0]}),
            (9, 1, {}),
        ]
        for how in ["SUM", "AVERAGE", "MIN", "MAX"]
    ),
    *(regressor(X, n, post_transform=each) for n in [1, 3] for each in TRANSFORMS),
    regressor(rows(100, np.float64), base_values_as_tensor=np.array([0.1])),
    *(classifier(X, 4, post_transform=each) for each in TRANSFORMS),
    classifier(X, 3, base_values=[0.1, 0.7, -0.2]),
    classifier(X, 5, trees=2, votes=1),
    classifier(rows(100, np.float64), 5, trees=2, votes=1),
    classifier(np.random.default_rng(0).integers(-2, 3, X.shape), 3),
    *(
        classifier(X, 2, [0], trees=4, low=low, post_transform=each, **base)
        for low in [-1.0, 0.0]
        for base in [{}, {"base_values": [0.1]}]
        for each in TRANSFORMS[:3]
    ),
    *(classifier(X, 2, [1], trees=4, low=low, post_transform="LOGISTIC") for low in [-1.0, 0.0]),
]


@pytest.mark.parametrize("case", CASES)
def test_like_onnxruntime(case, open_session):
    model, feed = case
    assert_same(open_session(model, "cpu").run(None, feed), oracle(model).run(None, feed))


def test_beside_a_gpu(provider, open_session):
    model, feed = classifier(X, 4, post_transform="SOFTMAX")
    session = open_session(model, provider, fallback=True)
    assert_same(session.run(None, feed), oracle(model).run(None, feed))


@pytest.mark.parametrize("trees", [21, pytest.param(1501, marks=pytest.mark.slow)])
def test_every_count_of_rows_and_threads_gives_the_same_bits(trees, open_session):
    """Threads share the trees of one row only if there are many."""
    attributes = forest("target", range(2), trees, depth=6)
    model, _ = case("TreeEnsembleRegressor", X, opset=3, n_targets=2, **attributes)
    x, options = rows(2100), sanderling.SessionOptions()
    (expected,) = oracle(model).run(None, {"x0": x})
    for threads in [1, 3]:
        options.intra_op_num_threads = threads
        session = open_session(model, "cpu", options=options)
        for count in [0, 1, 2, 7, 8, 9, 31, 2100]:
            (scores,) = session.run(None, {"x0": x[:count]})
            np.testing.assert_array_equal(scores, expected[:count])


def test_two_classes_that_both_have_votes_are_like_any_others(open_session):
    """ONNX Runtime gives the label 0 or 1 here, by the sign of the second score."""
    model, feed = classifier(X, 2, low=0.0)
    labels, scores = open_session(model, "cpu").run(None, feed)
    assert_same(scores, oracle(model).run(None, feed)[1])
    assert labels.tolist() == ["zy"[best] for best in scores.argmax(1)]


def stump(x, mode="BRANCH_LEQ", **more):
    """1 where the test holds, and else 2."""
    attributes = {
        "n_targets": 1,
        "nodes_treeids": [5, 5, 5],
        "nodes_nodeids": [9, 4, 6],
        "nodes_modes": [mode, "LEAF", "LEAF"],
        "nodes_featureids": [0, 0, 0],
        "nodes_values": [0.0, 0.0, 0.0],
        "nodes_truenodeids": [6, 0, 0],
        "nodes_falsenodeids": [4, 0, 0],
        "target_treeids": [5, 5],
        "target_nodeids": [6, 4],
        "target_ids": [0, 0],
        "target_weights": [1.0, 2.0],
    }
    given = {name: value for name, value in (attributes | more).items() if value is not None}
    return case("TreeEnsembleRegressor", x, opset=3, **given)


@pytest.mark.parametrize(
    ("mode", "limit"), list(itertools.product(MODES, [0.1, -0.7, 1e-60, 1e60]))
)
def test_thresholds_of_doubles_are_exact_for_floats(mode, limit, open_session):
    near = np.float32(min(limit, 3e38))
    x = floats(np.nextafter(near, -inf), near, np.nextafter(near, inf), inf)[:, None]
    model, feed = stump(
        x, f"BRANCH_{mode}", nodes_values=None, nodes_values_as_tensor=np.array([limit, 0, 0])
    )
    holds = TESTS[MODES.index(mode)](x.astype(float), limit)
    assert_same(open_session(model, "cpu").run(None, feed), [np.float32(2 - holds)])


def chain(x, count=40, **more):
    """A TreeEnsemble whose nodes each lead to a leaf and to the next node. Its trees share them."""
    random = np.random.default_rng(count)
    modes = np.uint8(np.arange(count) % 7)
    sets = [[*random.choice(NUMBERS[:-1], 1 + i % 5), nan] for i in range(sum(modes == 6))]
    leads_on = (np.arange(count) % 7 != 5).astype(int)
    children = [
        np.where(side, np.arange(count), np.arange(1, count + 1))
        for side in [leads_on, 1 - leads_on]
    ]
    is_leaf = [leads_on, 1 - leads_on]
    is_leaf[0][-1] = is_leaf[1][-1] = 1
    attributes = {
        "n_targets": 3,
        "tree_roots": list(range(0, count, -(-count // 20))),
        "nodes_modes": modes,
        "nodes_featureids": random.integers(FEATURES, size=count).tolist(),
        "nodes_splits": random.choice(NUMBERS[1:-3], count).astype(x.dtype),
        "nodes_missing_value_tracks_true": (random.integers(2, size=count) | (modes == 5)).tolist(),
        "membership_values": np.concatenate(sets).astype(x.dtype),
        "nodes_truenodeids": children[0].tolist(),
        "nodes_falsenodeids": children[1].tolist(),
        "nodes_trueleafs": is_leaf[0].tolist(),
        "nodes_falseleafs": is_leaf[1].tolist(),
        "leaf_targetids": random.integers(3, size=count + 1).tolist(),
        "leaf_weights": normal(count + 1, dtype=x.dtype),
    }
    return case("TreeEnsemble", x, opset=5, **attributes | more)


def plain_sums(model, x):
    """A TreeEnsemble's, a node at a time."""
    given = {a.name: helper.get_attribute_value(a) for a in model.graph.node[0].attribute}
    it = {k: numpy_helper.to_array(v) if hasattr(v, "dims") else v for k, v in given.items()}
    sets = np.split(it["membership_values"], np.flatnonzero(np.isnan(it["membership_values"])))
    sums = np.zeros((len(x), it["n_targets"]))
    for row, at in itertools.product(range(len(x)), it["tree_roots"]):
        is_leaf = False
        while not is_leaf:
            value, mode = x[row, it["nodes_featureids"][at]], it["nodes_modes"][at]
            holds = (
                value in sets[at // 7] if mode == 6 else TESTS[mode](value, it["nodes_splits"][at])
            )
            is_missing = np.isnan(value) and it["nodes_missing_value_tracks_true"][at]
            side = "true" if holds or is_missing else "false"
            is_leaf, at = it[f"nodes_{side}leafs"][at], it[f"nodes_{side}nodeids"][at]
        sums[row, it["leaf_targetids"][at]] += it["leaf_weights"][at]
    return sums.astype(x.dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("aggregate", "divisor"), [(0, 20), (1, 1)])
def test_shared_nodes_and_sets(dtype, aggregate, divisor, open_session):
    model, feed = chain(rows(50, dtype), aggregate_function=aggregate)
    expected = plain_sums(model, feed["x0"]) / divisor
    assert_same(open_session(model, "cpu").run(None, feed), [expected])


def test_halves_with_a_transform(open_session):
    with np.errstate(over="ignore"):
        model, feed = chain(rows(50, np.float16), post_transform=2)
    expected = 1 / (1 + np.exp(-plain_sums(model, feed["x0"])))
    assert_same(open_session(model, "cpu").run(None, feed), [expected], 4e-3)


def test_a_tree_may_be_as_deep_as_the_file_is_long(open_session):
    count = 100_000
    only_on = {
        "nodes_trueleafs": [0] * (count - 1) + [1],
        "nodes_falseleafs": [0] * (count - 1) + [1],
    }
    onward = list(range(1, count + 1))
    model, feed = chain(
        X[:1], count, tree_roots=[0], nodes_truenodeids=onward, nodes_falsenodeids=onward, **only_on
    )
    assert open_session(model, "cpu").run(None, feed)[0].sum() == normal(count + 1)[-1]


MALFORMED = {
    "form a cycle": stump(X, nodes_truenodeids=[9, 0, 0]),
    "a cycle": chain(X, nodes_trueleafs=[0] * 40, nodes_truenodeids=[1, 0] * 20),
    "tree 5 has no node 7": stump(X, nodes_falsenodeids=[7, 0, 0]),
    "tree 6 has no node 4": stump(X, target_treeids=[5, 6]),
    "two nodes 4": stump(X, nodes_nodeids=[9, 4, 4]),
    "nodes_featureids has the index -1": stump(X, nodes_featureids=[-1, 0, 0]),
    "target_ids has the index 1": stump(X, target_ids=[0, 1]),
    "nodes_truenodeids should have 3": stump(X, nodes_truenodeids=[6]),
    "1 thresholds for 3": stump(X, nodes_values=[0.0]),
    "'BRANCH' is no": stump(X, "BRANCH"),
    "cannot have 0 targets": stump(X, n_targets=0),
    "2 base values for 1": stump(X, base_values=[1.0, 2.0]),
    "tree_roots has the index 40": chain(X, tree_roots=[40]),
    "nodes_falsenodeids has the index 41": chain(X, nodes_falsenodeids=[41] * 40),
    "leaf_targetids has the index 3": chain(X, leaf_targetids=[3] * 41),
    "nodes_modes has the index 7": chain(X, nodes_modes=np.full(40, 7, np.uint8)),
    "fewer sets": chain(X, membership_values=floats(1, nan)),
    "no aggregate_function 4": chain(X, aggregate_function=4),
}


@pytest.mark.parametrize("cause", MALFORMED)
def test_malformed_trees_are_refused_as_the_model_loads(cause, open_session):
    with pytest.raises(sanderling.InvalidModel, match=f"node 'it'.*{cause}"):
        open_session(MALFORMED[cause][0], "cpu")


def test_a_target_without_votes_has_its_base_value(open_session):
    model, feed = stump(floats(-1), n_targets=2, base_values=[0.5, 7.0])
    assert_same(open_session(model, "cpu").run(None, feed), [floats([1.5, 7])])


def test_rows_need_every_feature_that_the_trees_read(open_session):
    model, feed = regressor(X)
    session = open_session(model, "cpu")
    session.run(None, feed)
    with pytest.raises(sanderling.InvalidArgument, match="read feature 4"):
        session.run(None, {"x0": X[:, :4]})
