"""Training from an ordinary model."""

import re
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto

import sanderling
from bench import trainees
from sanderling.training import SGD, AdamW, TrainingSession
from tests.python.tiny_models import parse
from tests.training.loops import ROOT, train

RANDOM = np.random.default_rng(0)
W = RANDOM.standard_normal((4, 3), np.float32)
X = RANDOM.standard_normal((5, 4), np.float32)
TARGET = RANDOM.random((5, 3), np.float32)
LABELS = np.array([0, 2, -100, 1, 2])
ONE_STEP = SGD(learning_rate=1)


def linear(more="y = Identity(z)", **weights):
    return parse(
        f"g (float[n, 4] x) => (float[n, 3] y) {{ z = MatMul(x, w) {more} }}", w=W, **weights
    )


def gradient_of(session, *batches):
    """With plain SGD at a rate of 1."""
    before = session.get_parameters()
    for batch in batches:
        session.train_step(batch)
    session.optimizer_step()
    session.reset_gradients()
    return before - session.get_parameters()


def cross_entropy(y):
    counted = LABELS >= 0
    chances = np.exp(y) / np.exp(y).sum(1, keepdims=True)
    return -np.log(chances[counted, LABELS[counted]]).mean()


LOSSES = {
    "cross_entropy": cross_entropy,
    "mse": lambda y: ((y - TARGET) ** 2).mean(),
    "l1": lambda y: np.abs(y - TARGET).mean(),
    "bce_with_logits": lambda y: (np.logaddexp(0, y) - y * TARGET).mean(),
    "y": np.sum,
}


@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_and_its_gradient(open_training, loss):
    session = open_training(linear(), loss, optimizer=ONE_STEP)
    given = {"x": X, "labels": LABELS, "target": TARGET}
    batch = {value.name: given[value.name] for value in session.get_inputs()}

    def loss_at(w):
        return LOSSES[loss](X.astype(float) @ w)

    assert session.eval_step(batch)[0].sum() == pytest.approx(loss_at(W), rel=1e-5)
    nudges = np.eye(W.size).reshape(-1, *W.shape) * 1e-6
    slopes = [(loss_at(W + nudge) - loss_at(W - nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(gradient_of(session, batch), slopes, atol=1e-5)


def test_logits_of_any_size_give_a_finite_loss_and_the_right_slope(open_training):
    model = parse("g (float[3] x) => (float[3] y) { y = Add(x, b) }", b=np.zeros(3, np.float32))
    session = open_training(model, "bce_with_logits", optimizer=ONE_STEP)
    batch = {"x": np.float32([-300, 0, 300]), "target": np.float32([1, 1, 0])}
    assert session.eval_step(batch)[0] == pytest.approx((600 + np.log(2)) / 3)
    np.testing.assert_allclose(gradient_of(session, batch) * 3, [-1, -0.5, 1], atol=1e-6)


@pytest.mark.parametrize(
    ("shape", "axis"), [((2, 5, 3), None), ((2, 3, 4, 5), None), ((2, 3, 5), 1)]
)
def test_the_class_axis(open_training, shape, axis):
    kind = f"float[{', '.join(map(str, shape))}]"
    model = parse(f"g ({kind} x) => ({kind} y) {{ y = Mul(x, w) }}", w=np.ones(1, np.float32))
    scores = RANDOM.standard_normal(shape, np.float32)
    by_class = np.moveaxis(scores, shape.index(3), -1)
    labels = RANDOM.integers(3, size=by_class.shape[:-1])
    picked = np.take_along_axis(by_class, labels[..., None], -1)[..., 0]
    [loss] = open_training(model, class_axis=axis).train_step({"x": scores, "labels": labels})
    assert loss == pytest.approx((np.log(np.exp(by_class).sum(-1)) - picked).mean(), rel=1e-5)


def test_gradients_add_up_until_reset(open_training):
    session = open_training(linear(), "y", optimizer=ONE_STEP)
    first, second = {"x": X[:2]}, {"x": X[2:]}
    np.testing.assert_allclose(gradient_of(session, first, second), X.sum(0).repeat(3), atol=1e-5)
    np.testing.assert_allclose(gradient_of(session, first), X[:2].sum(0).repeat(3), atol=1e-5)


@pytest.mark.parametrize("label", [3, -1])
def test_a_step_that_fails_changes_nothing(open_training, label):
    session = open_training(trainees.cnn(classes=3))
    [batch] = trainees.batches(trainees.cnn(classes=3), 1)
    session.train_step(batch)
    before = session.checkpoint()
    with pytest.raises(sanderling.InvalidArgument, match=r"CrossEntropy.*ind"):
        session.train_step(batch | {"labels": np.full(8, label)})
    assert session.checkpoint() == before


def test_state_stays_on_the_gpu_and_nothing_compiles_again():
    model = trainees.cnn()
    session = TrainingSession(model.SerializeToString(), "cross_entropy", providers=["webgpu"])
    batches = trainees.batches(model, 8)
    train(session, batches[:4])
    before = session.get_statistics()
    train(session, batches[4:])
    after = session.get_statistics()
    assert {step.provider for step in session.get_steps()} == {"webgpu"}
    assert after.readbacks - before.readbacks == 4  # the losses
    assert (after.compiles, after.buffers) == (before.compiles, before.buffers)


def test_batch_norm_learns_its_statistics_unless_it_is_frozen(open_training):
    ones, zeros = np.ones(3, np.float32), np.zeros(3, np.float32)
    model = linear(
        "y = BatchNormalization(z, g, b, mean, var)", g=ones, b=zeros, mean=zeros, var=ones
    )
    batch, z = {"x": X, "target": TARGET}, X @ W
    session = open_training(model, "mse")
    assert [weight.name for weight in session.get_parameter_infos()] == ["w", "g", "b"]
    assert session.train_step(batch)[0] == pytest.approx(
        LOSSES["mse"]((z - z.mean(0)) / z.std(0)), 1e-4
    )
    mean, variance = session.get_parameters(False)[-6:].reshape(2, 3)
    np.testing.assert_allclose([mean, variance], [0.1 * z.mean(0), 0.9 + 0.1 * z.var(0)], 1e-5)
    np.testing.assert_allclose(session.eval_step(batch)[1], (z - mean) / variance**0.5, 1e-4)

    frozen = open_training(model, "mse", trainable=["w"])
    assert frozen.train_step(batch)[0] == pytest.approx(LOSSES["mse"](z), 1e-4)
    assert frozen.get_parameters(False).size == W.size


def test_dropout_is_on_only_in_a_train_step(open_training):
    ones = np.ones((200, 50), np.float32)
    model = parse(
        """g (float[200, 50] x) => (float[200, 50] y) {
            z = Mul(x, w)  ratio = Constant<value = float {0.25}>()  y = Dropout(z, ratio)
        }""",
        w=ones,
    )
    session = open_training(model, "y", optimizer=ONE_STEP)
    first, second = (session.train_step({"x": ones})[0] for _ in range(2))
    assert set(np.unique(first)) == {0, np.float32(4 / 3)}
    assert (first == 0).mean() == pytest.approx(0.25, abs=0.02)
    assert ((first == 0) & (second == 0)).mean() == pytest.approx(0.25**2, abs=0.01)
    assert np.array_equal(session.eval_step({"x": ones})[0], ones)
    np.testing.assert_allclose(gradient_of(session), (first + second).ravel(), atol=1e-6)
    on_cpu = TrainingSession(model.SerializeToString(), "y", providers=["cpu"])
    assert np.array_equal(on_cpu.train_step({"x": ones})[0] == 0, first == 0)
    assert not np.array_equal(open_training(model, "y", seed=1).train_step({"x": ones})[0], first)


def test_frozen_layers_cost_no_gradient(open_training):
    model = trainees.cnn(norm=False)
    session = open_training(model, trainable=["w4", "w5"])
    session.train_step(trainees.batches(model, 1)[0])
    assert sum("Conv" in step.op for step in session.get_steps()) == 2


def test_gradients_pass_through_quantised_weights(open_training):
    codes = RANDOM.integers(-100, 100, (3, 3), np.int8)
    model = linear("v = DequantizeLinear(q, s) y = MatMul(z, v)", q=codes, s=np.float32([0.01] * 3))
    session = open_training(model, "y", optimizer=ONE_STEP)
    expected = X.T @ np.ones((5, 3)) @ (codes * 0.01).T
    np.testing.assert_allclose(gradient_of(session, {"x": X}), expected.ravel(), atol=1e-5)


def test_a_frozen_start_may_quantise_its_activations_and_loop(open_training):
    model = parse(
        """g (float[n, 4] x) => (float[n, 3] y) {
            count = Constant<value = int64 {2}>()  s = Constant<value = float {0.5}>()
            more = Loop(count, , x) <body = b (int64 i, bool c, float[n, 4] v)
                                           => (bool d, float[n, 4] u) {
                d = Identity(c)  u = Add(v, v)
            }>
            q = QuantizeLinear(more, s)  r = DequantizeLinear(q, s)  y = MatMul(r, w)
        }""",
        w=W,
    )
    session = open_training(model, "y", optimizer=ONE_STEP)
    expected = np.maximum(np.round(8 * X) / 2, 0).sum(0).repeat(3)
    np.testing.assert_allclose(gradient_of(session, {"x": X}), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ('[stuck] y = ScatterND<reduction = "mul">(z, i, z)', "'stuck' .ScatterND.*no gradient"),
        (
            "[stuck] q = QuantizeLinear(z, s) y = DequantizeLinear(q, s)",
            "'stuck'.*rounding to uint8",
        ),
        ("k = NonZero(z) y = Cast<to = 1>(k)", r"'z' \(MatMul\) goes on past"),
        ("k = ArgMax(z) y = Cast<to = 1>(k)", "no gradient leads from 'y'"),
    ],
)
def test_what_has_no_gradient_is_named_at_creation(nodes, message):
    model = linear(nodes, i=np.array([[0], [1]]), s=np.float32(0.5))
    with pytest.raises(sanderling.Unsupported, match=message):
        TrainingSession(model.SerializeToString(), "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"loss": "hinge"}, r"cross_entropy, mse.*\('y'\), not 'hinge'"),
        ({"trainable": ["v"]}, "no weight 'v'; it has 'w'"),
        ({"trainable": ["i"]}, "'i' is int64"),
        ({"trainable": "w"}, "in a list"),
        ({"prediction": "z"}, "no output 'z'"),
        ({"target": "z"}, "has a value 'z'"),
        ({"optimizer": AdamW(beta2=1)}, "beta2 should be from 0 to under 1"),
        ({"optimizer": SGD(learning_rate=float("nan"))}, "learning rate"),
    ],
)
def test_bad_options_are_named(options, message):
    model = linear(i=np.array([1])).SerializeToString()
    with pytest.raises(sanderling.InvalidArgument, match=message):
        TrainingSession(model, **{"loss": "mse"} | options)


def test_bad_inputs_are_named():
    session = TrainingSession(linear().SerializeToString(), "mse")
    for batch, message in [
        ({"x": X}, "'target' is missing; the model needs 'x', 'target'"),
        ({"x": X, "target": TARGET, "w": W}, "no input 'w'"),
        ({"x": X, "target": TARGET[:1]}, r"target should have the shape \[5, 3\]"),
    ]:
        with pytest.raises(sanderling.InvalidArgument, match=message):
            session.train_step(batch)
    with pytest.raises(sanderling.InvalidArgument, match="12 floats, which take 48 bytes, not 8"):
        session.load_parameters([1, 2])


def as_saved(way, folder):
    model = trainees.mlp()
    graph = model.graph
    if way == "listed as inputs":
        model.ir_version = 3
        for w in graph.initializer:
            graph.input.append(onnx.helper.make_tensor_value_info(w.name, w.data_type, w.dims))
    if way == "in nodes":
        nodes = [
            onnx.helper.make_node("Constant", [], [w.name], value=w) for w in graph.initializer
        ]
        graph.node.extend(nodes)
        del graph.initializer[:]
    if way == "equal ones merged":
        graph.node.append(onnx.helper.make_node("Identity", ["w1"], ["w3"]))
        del graph.initializer[3]
    path = folder / "modèle 1.onnx"
    onnx.save(model, path, save_as_external_data=way == "external", size_threshold=0)
    return path


@pytest.mark.parametrize("way", ["listed as inputs", "in nodes", "equal ones merged", "external"])
def test_a_model_as_people_save_it(tmp_path, way):
    batches = trainees.batches(trainees.mlp(), 4)
    clean = TrainingSession(trainees.mlp().SerializeToString(), "cross_entropy")
    session = TrainingSession(as_saved(way, tmp_path), "cross_entropy")
    assert train(session, batches) == train(clean, batches)
    [y] = onnxruntime.InferenceSession(session.export_model()).run(None, {"x": batches[0]["x"]})
    np.testing.assert_allclose(y, clean.eval_step(batches[0])[1], atol=1e-5)


@pytest.mark.parametrize("network", [trainees.mlp, trainees.cnn, trainees.transformer])
def test_the_export_gives_the_same_outputs_in_ort(open_training, tmp_path, network):
    model = network()
    onnx.helper.set_model_props(model, {"classes": "a b c d"})
    session, batches = open_training(model), trainees.batches(model, 3)
    train(session, batches)
    session.save_model(tmp_path / "trained.onnx")
    onnx.checker.check_model(tmp_path / "trained.onnx", full_check=True)
    theirs = onnxruntime.InferenceSession(tmp_path / "trained.onnx")
    [y] = theirs.run(None, {"x": batches[0]["x"]})
    np.testing.assert_allclose(y, session.eval_step(batches[0], ["y"])[0], atol=1e-5)
    assert theirs.get_modelmeta().custom_metadata_map == {"classes": "a b c d"}
    assert theirs.get_inputs()[0].shape[0] == "batch"


def test_functions_and_branches_train_and_are_exported():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21, "local": 1]>
        g (float[n, 4] x, bool flag) => (float[n, 3] y) {
            z = local.Layer<slope = 0.5>(x, w)
            y = If(flag) <then_branch = a () => (float[n, 3] p) { p = Neg(z) },
                          else_branch = b () => (float[n, 3] q) <float two = {2}>
                                        { q = Mul(z, two) }>
        }
        <domain: "local", opset_import: ["": 21]>
        Layer <slope> (x, w) => (y) { z = MatMul(x, w)  y = LeakyRelu<alpha: float = @slope>(z) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    session = TrainingSession(model.SerializeToString(), "mse", optimizer=AdamW(learning_rate=0.1))
    feeds = {"x": X, "flag": np.array(False)}
    losses = train(session, [feeds | {"target": TARGET}] * 20)
    assert losses[-1] < losses[0] / 4
    onnx.checker.check_model(session.export_model(), full_check=True)
    [y] = onnxruntime.InferenceSession(session.export_model()).run(None, feeds)
    np.testing.assert_allclose(y, session.eval_step(feeds | {"target": TARGET})[1], atol=1e-5)


def test_halves_are_trained_in_floats(open_training):
    model = parse("g (float16[2] x) => (float16[2] y) { y = Mul(x, w) }", w=np.ones(2, np.float16))
    session = open_training(model, "y", optimizer=SGD(learning_rate=1e-4))
    # Each step is too small for a half to show.
    train(session, [{"x": np.ones(2, np.float16)}] * 20)
    [weight] = onnx.load_from_string(session.export_model(["y"])).graph.initializer
    assert weight.data_type == TensorProto.FLOAT16
    np.testing.assert_allclose(onnx.numpy_helper.to_array(weight), 0.998, atol=3e-4)


def test_the_federated_example():
    script = ROOT / "examples/training/federated.py"
    last = subprocess.check_output([sys.executable, script], text=True).splitlines()[-1]
    assert float(re.search(r"([\d.]+)%", last)[1]) > 90
