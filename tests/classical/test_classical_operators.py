"""Each operator but the trees, against ONNX Runtime."""

import numpy as np
import pytest
from classical_models import assert_same, case, floats, ints, normal, oracle, words
from numpy import inf, nan

import sanderling

TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"]
X = normal(11, 4)
ODD_ROWS = floats([-3, 1, 2], [0, 0, 0], [-1, -2, -4], [-1, 0, -2])


def numbers(*shape):
    return normal(*shape).ravel().tolist()


def linear(columns, labels, x=X, **more):
    weights = {"coefficients": numbers(columns, 4), "intercepts": numbers(columns)}
    return case("LinearClassifier", x, classlabels_ints=labels, **weights, **more)


def svm(counts, kernel="RBF", x=X, odds=False, **more):
    classes, vectors = len(counts), sum(counts)
    duels = classes * (classes - 1) // 2
    given = {
        "classlabels_ints": list(range(10, 10 + classes)),
        "vectors_per_class": counts,
        "support_vectors": numbers(vectors, 4),
        "coefficients": numbers(classes - 1, vectors),
        "rho": numbers(duels),
        "kernel_type": kernel,
        "kernel_params": [0.3, 0.5, 3.0],
    }
    if odds:
        given |= {"prob_a": numbers(duels, 1), "prob_b": numbers(1, duels)}
    return case("SVMClassifier", x, **given | more)


def svr(**more):
    given = {"coefficients": numbers(4), "rho": [0.2], "kernel_params": [0.3, 0.5, 2.0]}
    return case("SVMRegressor", X, **given | more)


def contrib(*parts, **attributes):
    return case(*parts, domain="com.microsoft", **attributes)


def tokenizer(*texts, **how):
    return contrib("Tokenizer", words(*texts), **{"mark": 0, "mincharnum": 1} | how, pad_value="#")


ANYWHERE = [
    case("ArrayFeatureExtractor", X, ints(3, 0, 0)),
    case("ArrayFeatureExtractor", X[0], ints([0, 1], [2, 2])),
    case("ArrayFeatureExtractor", normal(2, 3, 4), np.array(1)),
    case("Binarizer", floats([-1, 0.5, 0.6, inf]), threshold=0.5),
    case("FeatureVectorizer", X, X[:, :1], normal(11, 2, 2), inputdimensions=[2, 3, 4]),
    case("FeatureVectorizer", ints(1, 2, 3), inputdimensions=[3]),
    case("Imputer", ODD_ROWS, imputed_value_floats=[5.0, 6.0, 7.0]),
    case("Imputer", floats([1, nan, 0]), imputed_value_floats=[5.0], replaced_value_float=nan),
    case("Imputer", ints([1, 2], [2, 1]), imputed_value_int64s=[5, 6], replaced_value_int64=2),
    *(case("Normalizer", ODD_ROWS, norm=norm) for norm in ["MAX", "L1", "L2"]),
    case("Normalizer", floats(nan, 1, 2)),
    case("Normalizer", ints(1, 2), norm="L1"),
    case("Scaler", X, offset=numbers(4), scale=numbers(1, 4)),
    case("Scaler", ints(1, 2), offset=[0.5], scale=[3.0]),
    *(
        case(
            "LabelEncoder",
            np.arange(-5, 3 * count + 5).reshape(1, -1),
            opset=2,
            keys_int64s=list(range(3 * count, 0, -3)),
            values_floats=numbers(count),
            default_float=9.0,
        )
        for count in [1, 2, 3, 8, 9, 100]
    ),
    case(
        "LabelEncoder",
        floats(nan, 1, -0.0, inf, 7),
        opset=4,
        keys_floats=[inf, nan, 1.0, 0.0],
        values_int64s=[1, 2, 3, 4],
    ),
    case("LabelEncoder", ints(1), opset=2, keys_int64s=[1, 1], values_int64s=[2, 3]),
    case("OneHotEncoder", floats([1.5, nan], [7, -0.5]), cats_int64s=[1, 0, 1]),
    *(linear(3, [7, 8, 9], post_transform=each) for each in TRANSFORMS),
    *(linear(1, [4, 5], post_transform=each) for each in TRANSFORMS),
    linear(2, [4, 5], X[0]),
    linear(3, [7, 8, 9], ints([1, 2, 3, 4])),
    *(
        case("LinearRegressor", X, coefficients=numbers(n, 4), targets=n, post_transform=each)
        for n in [1, 3]
        for each in TRANSFORMS
    ),
    case(
        "LinearRegressor", floats([0.01], [0.3], [0.9]), coefficients=[1.0], post_transform="PROBIT"
    ),
    case(
        "LinearRegressor",
        floats([1]),
        coefficients=[0.0, 1.0, 2.0],
        targets=3,
        post_transform="SOFTMAX_ZERO",
    ),
    *(svm([2, 3, 1, 4], kernel) for kernel in ["LINEAR", "POLY", "RBF", "SIGMOID"]),
    *(svm(counts, post_transform=each) for counts in [[2, 3], [2, 0, 3]] for each in TRANSFORMS),
    svm([2, 3], x=floats([inf, 0, 0, 0])),
    *(
        case(
            "SVMClassifier",
            X,
            classlabels_ints=list(range(n)),
            coefficients=numbers(n, 4),
            rho=[0.1],
            kernel_params=[0.0] * 3,
        )
        for n in [2, 3]
    ),
    svr(n_supports=0, post_transform="LOGISTIC"),
    svr(n_supports=4, support_vectors=numbers(4, 4), kernel_type="POLY"),
    svr(n_supports=4, support_vectors=numbers(4, 4), kernel_type="RBF", one_class=1),
    *(contrib("CDist", X, normal(5, 4), metric=each) for each in ["euclidean", "sqeuclidean"]),
    case("ZipMap", X, classlabels_int64s=[5, 1, 3, 1]),
]

TEXTS = "Über den  Wolken, a b-c!", "", "x"
WITH_THE_CPU = [
    case("ArrayFeatureExtractor", words("a", "b", "c"), ints(2, 0)),
    case("Scaler", np.array([1e9 + 0.25]), offset=[1e9], scale=[2.0]),
    case("CategoryMapper", words("b", "?"), cats_strings=["a", "b"], cats_int64s=[4, 5]),
    case("CategoryMapper", ints(1, 2), cats_strings=["a", "b"], cats_int64s=[1, 1]),
    case("LabelEncoder", words("a", "?"), classes_strings=["a", "b", "a"], default_int64=7),
    case("LabelEncoder", ints(-1, 1), classes_strings=["a", "b"], default_string="?"),
    case("LabelEncoder", words(["a", ""]), opset=2, keys_strings=["a"], values_strings=["é"]),
    case(
        "LabelEncoder",
        np.arange(400.0),
        opset=4,
        keys_tensor=np.arange(0.0, 600, 2),
        values_tensor=np.arange(300),
        default_tensor=ints(-7),
    ),
    case("OneHotEncoder", words("b", "?"), cats_strings=["a", "b"]),
    case("OneHotEncoder", ints(3, 1), cats_int64s=[1, 3], zeros=0),
    case(
        "LinearClassifier",
        X,
        coefficients=numbers(4),
        intercepts=[0.0],
        classlabels_strings=["n", "y"],
    ),
    *(svm(counts, odds=True) for counts in [[2, 3], [2, 3, 1, 4]]),
    # Features that nobody has scaled.
    svm([2, 1], x=floats([1000.5, 0, 0, 0]), support_vectors=[1e3, 0, 0, 0] + [-1e3, 1, 0, 0] * 2),
    case("ZipMap", X, classlabels_strings=["z", "é", "a", "z"]),
    case("ZipMap", X[0, :2], classlabels_strings=["a", "b"]),
    case("ZipMap", X[:0], classlabels_int64s=[1, 2, 3, 4]),
    case("DictVectorizer", {"a": 1.0, "z": 2.0}, string_vocabulary=["a", "b", "a"]),
    case("DictVectorizer", {7: 1.5, -2: 2.0}, int64_vocabulary=[-2, 0, 7]),
    *(
        case("CastMap", {3: 1.5, 1: -2.5, 9: 1.0}, cast_to=to, map_form=form, max_map=5)
        for to in ["TO_FLOAT", "TO_STRING", "TO_INT64"]
        for form in ["DENSE", "SPARSE"]
    ),
    contrib("CDist", normal(3, 2, dtype=float), normal(5, 2, dtype=float), metric="euclidean"),
    contrib("MurmurHash3", words("", "a", "ab", "abc", "abcd", "Wölkchen"), seed=3),
    *(contrib("MurmurHash3", x, positive=0) for x in [X, ints(3, -1), np.int32([5])]),
    tokenizer(*TEXTS, tokenexp=r"\w+", mincharnum=2),
    tokenizer(*TEXTS, tokenexp=r"\b[a-z]|[a-z]+n|x*"),
    tokenizer(TEXTS, TEXTS[::-1], tokenexp=".", mark=1),
    tokenizer(*TEXTS, separators=[" +", "[,!-]"], mark=1),
    tokenizer(*TEXTS, separators=["e", " "], mincharnum=2),
    tokenizer(*TEXTS, separators=[""]),
    tokenizer("", " ", separators=[" "], mark=1),
]


def name_of(case):
    return case[0].graph.name


@pytest.mark.parametrize("case", ANYWHERE, ids=name_of)
def test_core_ops_are_enough(case, provider, open_session):
    model, feed = case
    assert_same(open_session(model, provider).run(None, feed), oracle(model).run(None, feed))


@pytest.mark.parametrize("case", WITH_THE_CPU, ids=name_of)
@pytest.mark.parametrize("provider", ["cpu", pytest.param("webgpu", marks=pytest.mark.slow)])
def test_with_the_cpu(case, provider, open_session):
    model, feed = case
    session = open_session(model, provider, fallback=True)
    assert_same(session.run(None, feed), oracle(model).run(None, feed))


# ONNX Runtime refuses these, or departs from the specification.
SPECIFIED = [
    (case("Binarizer", floats(nan, 1)), floats(0, 1)),
    (case("Binarizer", ints(0, 1), threshold=0.5), ints(0, 1)),
    (case("Scaler", floats(1, 2), scale=[2.0]), floats(2, 4)),
    (case("LabelEncoder", floats(nan), opset=2, keys_floats=[nan], values_int64s=[3]), ints(3)),
    (case("LabelEncoder", ints(1), opset=4, keys_int64s=[1, 1], values_int64s=[2, 3]), ints(3)),
    (case("DictVectorizer", {"b": 2**60}, string_vocabulary=["a", "b"]), ints([0, 2**60])),
    (case("DictVectorizer", {4: "x"}, int64_vocabulary=[4, 5]), words(["x", ""])),
    (case("CastMap", {2: "1.5", 0: "-3"}), floats([-3, 1.5])),
]


@pytest.mark.parametrize(("case", "expected"), SPECIFIED)
def test_as_specified(case, expected, open_session):
    model, feed = case
    assert_same(open_session(model, "cpu").run(None, feed), [expected])


REFUSED = {
    "category '7' is unknown": case("OneHotEncoder", ints(1, 7), cats_int64s=[1], zeros=0),
    "category 'z' is unknown": case("OneHotEncoder", words("z"), cats_strings=["a"], zeros=0),
    "either cats_strings or": case("OneHotEncoder", ints(1)),
    "2 keys and 1 values": case(
        "LabelEncoder", ints(1), opset=2, keys_int64s=[1, 2], values_int64s=[1]
    ),
    "should be string, as the keys": case(
        "LabelEncoder", ints(1), opset=2, keys_strings=["a"], values_int64s=[1]
    ),
    "should have 4 features": linear(3, [7, 8, 9], normal(2, 5)),
    "1 labels for 2 classes": linear(1, [4]),
    "2 labels for 3 classes": linear(3, [7, 8]),
    "do not make 3 rows": case("LinearRegressor", X, coefficients=numbers(4), targets=3),
    "rho should have": svm([1, 1, 1], rho=[0.0]),
    "vectors_per_class should": svm([1, 1], vectors_per_class=[3, -1]),
    "prob_a and prob_b": svm([1, 1], prob_a=[1.0]),
    "should have 2 features, as scale": case("Scaler", X, scale=[1.0, 2.0]),
    "should have 2 values": case("ZipMap", X, classlabels_int64s=[1, 2]),
    "out of range": case("ArrayFeatureExtractor", X, ints(4)),
    "key -1 is negative": case("CastMap", {-1: 1.0}, map_form="SPARSE"),
    "'x' is not a number": case("CastMap", {1: "x"}),
    "should be a map": case("DictVectorizer", X, int64_vocabulary=[1]),
    "one of sqeuclidean, euclidean": contrib("CDist", X, X, metric="cosine"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_errors_name_the_node_and_the_cause(cause, open_session):
    model, feed = REFUSED[cause]
    with pytest.raises(sanderling.Error, match=f"node 'it'.*{cause}"):
        open_session(model, "cpu").run(None, feed)
