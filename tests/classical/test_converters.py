"""What the converters make of scikit-learn, XGBoost and LightGBM, against ONNX Runtime."""

import lightgbm
import numpy as np
import onnxmltools
import pytest
import xgboost
from classical_models import assert_same, oracle, words
from onnxmltools.convert.common import data_types as booster_types
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    mixture,
    multiclass,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.pipeline import make_pipeline

from bench.converters import convert_sklearn, data_types, to_onnx

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(0)
X, UNSEEN = RANDOM.standard_normal((2, 120, 6), np.float32)
AMOUNT = X[:, 0] + X[:, 1] * X[:, 2] + 0.3 * RANDOM.standard_normal(len(X))
TARGETS = {
    "two": (AMOUNT > 0) * 3 + 2,
    "three": np.array(["low", "mid", "high"])[np.digitize(AMOUNT, [-0.5, 0.5])],
}
FEW = {"n_estimators": 8, "random_state": 0}


def with_gaps(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.15, np.float32("nan"), x)


@pytest.fixture
def check(open_session):
    def check(model, *feeds):
        ours, theirs = open_session(model, "cpu"), oracle(model)
        for side in ["get_inputs", "get_outputs"]:
            types = [[(v.name, v.type) for v in getattr(each, side)()] for each in (ours, theirs)]
            assert types[0] == types[1]
        for feed in feeds:
            assert_same(ours.run(None, feed), theirs.run(None, feed), 1e-4)

    return check


def batches(x):
    return {"X": x}, {"X": x[:1]}


def name_of(estimator):
    return type(estimator).__name__


CLASSIFIERS = [
    tree.DecisionTreeClassifier(random_state=0),
    ensemble.RandomForestClassifier(**FEW),
    ensemble.ExtraTreesClassifier(**FEW, max_depth=3),
    ensemble.GradientBoostingClassifier(**FEW),
    ensemble.AdaBoostClassifier(**FEW),
    ensemble.BaggingClassifier(n_estimators=3, random_state=0),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    linear_model.SGDClassifier(loss="log_loss", random_state=0),
    svm.LinearSVC(),
    svm.SVC(),
    svm.NuSVC(kernel="poly", probability=True, random_state=0),
    naive_bayes.GaussianNB(),
    neighbors.KNeighborsClassifier(),
    neural_network.MLPClassifier((8,), max_iter=5, random_state=0),
    multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    calibration.CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    make_pipeline(
        preprocessing.StandardScaler(),
        decomposition.PCA(4),
        feature_selection.SelectKBest(k=3),
        ensemble.RandomForestClassifier(**FEW),
    ),
]
OTHERS = [
    ensemble.RandomForestRegressor(**FEW),
    ensemble.GradientBoostingRegressor(**FEW),
    ensemble.IsolationForest(n_estimators=3, random_state=0),
    linear_model.Ridge(),
    svm.SVR(),
    svm.OneClassSVM(),
    cluster.KMeans(3, random_state=0),
    mixture.GaussianMixture(2, random_state=0),
    preprocessing.Binarizer(),
    preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
    preprocessing.MinMaxScaler(),
    preprocessing.Normalizer(),
    preprocessing.PolynomialFeatures(),
]


@pytest.mark.parametrize("classes", TARGETS)
@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=name_of)
def test_classifiers(estimator, classes, check):
    check(to_onnx(estimator.fit(X, TARGETS[classes]), X), *batches(UNSEEN))


@pytest.mark.slow
@pytest.mark.parametrize("estimator", OTHERS, ids=name_of)
def test_regressors_and_transformers(estimator, check):
    model = to_onnx(estimator.fit(X, AMOUNT), X, target_opset={"": 21, "ai.onnx.ml": 3})
    check(model, *batches(UNSEEN))


@pytest.mark.parametrize(
    "estimator",
    [
        neighbors.KNeighborsRegressor(),
        gaussian_process.GaussianProcessRegressor(gaussian_process.kernels.RBF(), optimizer=None),
    ],
    ids=name_of,
)
def test_distances_of_doubles(estimator, check):
    model = to_onnx(estimator.fit(X, AMOUNT), X.astype(float), options={"optim": "cdist"})
    assert "CDist" in [node.op_type for node in model.graph.node]
    check(model, *batches(UNSEEN.astype(float)))


def test_missing_values(check):
    pipeline = make_pipeline(impute.SimpleImputer(), linear_model.Ridge())
    check(to_onnx(pipeline.fit(with_gaps(X), AMOUNT), X), *batches(with_gaps(UNSEEN)))


def test_categories(check):
    known = RANDOM.choice(["red", "green", "blå"], (len(X), 2)).astype(object)
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]),
        (preprocessing.OrdinalEncoder(), [1]),
    )
    pipeline = make_pipeline(columns, linear_model.LogisticRegression())
    model = to_onnx(pipeline.fit(known, TARGETS["three"]), known.astype(str))
    check(model, *batches(known), {"X": words(["pink", "red"])})


def test_dicts(check):
    records = [{f"f{i}": float(v) for i, v in enumerate(row) if v > -0.5} for row in X]
    pipeline = make_pipeline(
        feature_extraction.DictVectorizer(), ensemble.RandomForestClassifier(**FEW)
    )
    kind = data_types.DictionaryType(
        data_types.StringTensorType([1]), data_types.FloatTensorType([1])
    )
    model = convert_sklearn(pipeline.fit(records, TARGETS["two"]), initial_types=[("X", kind)])
    check(model, *({"X": record | {"other": 1.0}} for record in records[:5]))


DOCUMENTS = words("The cat sat, and sat.", "A dog ate THE hat!", "the dog; the cat", "no", "")


@pytest.mark.parametrize(
    ("vectorizer", "options"),
    [
        (feature_extraction.text.CountVectorizer(stop_words=["and"]), {}),
        (feature_extraction.text.TfidfVectorizer(ngram_range=(1, 2)), {}),
        (feature_extraction.text.TfidfVectorizer(analyzer="char"), {}),
        (feature_extraction.text.TfidfVectorizer(), {"separators": [" ", "[.,;!]"]}),
    ],
)
def test_text(vectorizer, options, check):
    pipeline = make_pipeline(vectorizer, naive_bayes.MultinomialNB()).fit(
        DOCUMENTS, [0, 1, 0, 1, 1]
    )
    model = convert_sklearn(
        pipeline,
        initial_types=[("X", data_types.StringTensorType([None]))],
        options={id(vectorizer): options | {"locale": "C.UTF-8"}},
    )
    check(model, *batches(DOCUMENTS), {"X": words("Cats and an unknown DOG")})


def test_hashed_features(check):
    hasher = feature_extraction.FeatureHasher(8, input_type="string", dtype=np.float32)
    declared = [("X", data_types.StringTensorType([None, 1]))]
    x = DOCUMENTS[:4, None]
    check(convert_sklearn(hasher.fit(x), initial_types=declared), *batches(x))


BOOSTING = {"n_estimators": 8, "n_jobs": 1}
QUIET = BOOSTING | {"verbose": -1, "min_child_samples": 3}
DECLARED = [("X", booster_types.FloatTensorType([None, X.shape[1]]))]
NUMBERED = [AMOUNT > 0, np.digitize(AMOUNT, [-0.5, 0.5])]


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        *((xgboost.XGBClassifier(**BOOSTING), y.astype(int)) for y in NUMBERED),
        (xgboost.XGBRegressor(**BOOSTING), AMOUNT),
        (xgboost.XGBRegressor(**BOOSTING, objective="count:poisson"), abs(AMOUNT)),
    ],
)
def test_xgboost(estimator, y, check):
    model = onnxmltools.convert_xgboost(estimator.fit(with_gaps(X), y), initial_types=DECLARED)
    check(model, *batches(with_gaps(UNSEEN)))


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        *((lightgbm.LGBMClassifier(**QUIET), y) for y in TARGETS.values()),
        (lightgbm.LGBMRegressor(**QUIET), AMOUNT),
        (lightgbm.LGBMRegressor(**QUIET, min_data_per_group=2, cat_smooth=1), AMOUNT),
    ],
)
def test_lightgbm(estimator, y, check):
    def with_categories(x):
        return with_gaps(np.column_stack([np.floor(x[:, 0] * 3 % 9), x[:, 1:]]))

    estimator.fit(with_categories(X), y, categorical_feature=[0])
    model = onnxmltools.convert_lightgbm(estimator, initial_types=DECLARED)
    check(model, {"X": with_categories(UNSEEN)[:1]}, {"X": with_categories(UNSEEN)})
