import numpy as np
import onnx
import pytest

import sanderling
from bench import agreement, trainees
from sanderling.training import SGD, AdamW, Lora, TrainingSession
from tests.lora.probing import active, by_name, loss_and_gradients, randomize
from tests.lora.two_layers import STORAGES, TwoLayers, run_in_onnxruntime
from tests.training.loops import train

BOTH = Lora(rank=4, alpha=6, targets=["first", "last"])
FORMS = [(storage, "float32") for storage in STORAGES]
FORMS += [(storage, "float16") for storage in ("matmul", "nbits_zeros", "blocks")]
TOLERANCES = {"float32": agreement.FLOAT32, "float16": 2e-3}


def by_numpy(network, factors, batch):
    """The loss, its gradients and the prediction, in float64."""
    scale = BOTH.alpha / BOTH.rank
    a0, b0, a1, b1 = (x.astype(float) for x in factors.values())
    w0, w1 = network.matrices[0] + a0 @ b0 * scale, network.matrices[1] + a1 @ b1 * scale
    hidden = np.tanh(batch["x"] @ w0)
    y = hidden @ w1
    dy = 2 * (y - batch["target"]) / y.size
    dw0, dw1 = batch["x"].T @ (dy @ w1.T * (1 - hidden**2)) * scale, hidden.T @ dy * scale
    return np.mean((y - batch["target"]) ** 2), [dw0 @ b0.T, a0.T @ dw0, dw1 @ b1.T, a1.T @ dw1], y


@pytest.mark.parametrize(("storage", "dtype"), FORMS)
def test_gradients_and_exports(
    open_training, open_session, provider, slow_on_gpu, tmp_path, storage, dtype
):
    if (storage, dtype) != ("nbits_zeros", "float16"):
        slow_on_gpu()
    network, tolerance = TwoLayers(storage, dtype), TOLERANCES[dtype]
    session = open_training(network.model, "mse", lora=BOTH, optimizer=SGD())
    factors, batch = randomize(session), network.batch()
    expected_loss, expected, y = by_numpy(network, factors, batch)
    loss, gradients = loss_and_gradients(session, batch)
    assert loss == pytest.approx(expected_loss, rel=tolerance)
    for actual, wanted in zip(gradients.values(), expected, strict=True):
        assert agreement.difference(actual, wanted.astype(np.float32)) < tolerance

    model, path, feed = session.export_model(), tmp_path / "adapter", {"x": batch["x"]}
    session.save_adapter(path)
    onnx.checker.check_model(model)
    exported = open_session(model, provider)
    for actual in (
        session.eval_step(batch)[1],
        exported.run(None, feed, active(path))[0],
        run_in_onnxruntime(model, feed, path),
    ):
        assert agreement.difference(actual, y.astype(dtype)) < tolerance

    base = network.model.SerializeToString()
    ours = [one.run(None, feed)[0] for one in (exported, open_session(base, provider))]
    theirs = [run_in_onnxruntime(one, feed) for one in (model, base)]
    # Both compute float16 in float32, and where they round depends on what they fuse.
    for pair in ours, theirs:
        assert agreement.difference(*pair) <= (tolerance if dtype == "float16" else 0)


@pytest.mark.parametrize(
    ("storage", "dtype"),
    [("matmul", "float16"), ("gemm", "float32"), ("nbits4", "float16"), ("blocks", "float32")],
)
def test_weights_are_held_once_and_as_they_are_stored(open_training, slow_on_gpu, storage, dtype):
    slow_on_gpu()
    network = TwoLayers(storage, dtype, (256, 256, 512))
    session = open_training(network.model, "mse", lora=BOTH)
    train(session, [network.batch()])
    session.eval_step(network.batch())
    # The first layer has no gradient to pass on, and is packed as for inference.
    assert 1 <= session.get_statistics().weight_bytes / network.model.ByteSize() * 1.01 < 1.4


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["nbits4", "matmul"])
def test_a_layer_that_no_binding_holds_as_floats(on_provider, provider, storage):
    network = TwoLayers(storage, widths=(32, 1024, 33 << 10))
    on_provider["providers"] = [(provider, {"limits": "default"} if provider == "webgpu" else {})]
    model = network.model.SerializeToString()
    session = TrainingSession(model, "mse", lora=BOTH, optimizer=SGD(), **on_provider)
    factors, batch = randomize(session), network.batch(2)
    gradients = loss_and_gradients(session, batch)[1].values()
    for actual, wanted in zip(gradients, by_numpy(network, factors, batch)[1], strict=True):
        assert agreement.difference(actual, wanted.astype(np.float32)) < agreement.FLOAT32
    assert session.get_statistics().weight_bytes < 1.1 * len(model)


def test_a_new_adapter_changes_nothing_and_then_learns(
    open_training, open_session, provider, slow_on_gpu
):
    slow_on_gpu()
    network = TwoLayers("nbits4")
    session = open_training(network.model, "mse", lora=BOTH, optimizer=AdamW(learning_rate=0.02))
    batch = network.batch()
    (base,) = open_session(network.model, provider).run(None, {"x": batch["x"]})
    np.testing.assert_allclose(session.eval_step(batch)[1], base, atol=1e-5)
    losses = train(session, [batch] * 30)
    assert losses[-1] < losses[0] / 10


def test_a_checkpoint_resumes(open_training, slow_on_gpu):
    slow_on_gpu()
    network = TwoLayers("nbits4", "float16")
    batches = [network.batch() for _ in range(4)]
    first = open_training(network.model, "mse", lora=BOTH, seed=5)
    train(first, batches[:2])
    saved = first.checkpoint()
    assert len(saved) < 3.5 * first.get_parameters().nbytes
    second = open_training(network.model, "mse", lora=BOTH, checkpoint=saved)
    assert train(second, batches[2:]) == train(first, batches[2:])
    assert second.export_adapter() == first.export_adapter()

    for lora, words in [
        (None, "no weight 'first.lora_A.weight'"),
        (Lora(rank=2, alpha=6, targets=BOTH.targets), r"float32\[64, 4\], and the model as"),
        (Lora(rank=4, targets=BOTH.targets), "another alpha"),
        (Lora(rank=4, alpha=6), "has no 'last.lora_A.weight'"),
    ]:
        with pytest.raises(sanderling.InvalidArgument, match=words):
            open_training(network.model, "mse", lora=lora, checkpoint=saved)


def open_on_cpu(model, lora, loss="mse", **options):
    return TrainingSession(model.SerializeToString(), loss, lora=lora, providers=["cpu"], **options)


def test_the_seed_fixes_how_an_adapter_starts():
    sessions = [open_on_cpu(TwoLayers().model, {}, seed=seed) for seed in (1, 1, 2)]
    one, same, other = (session.get_parameters() for session in sessions)
    assert np.array_equal(one, same) and not np.array_equal(one, other)
    a, b = by_name(sessions[0], one).values()
    assert (a.shape, b.shape) == ((64, 8), (8, 96))
    assert -1 / 8 <= a.min() < -0.12 and 0.12 < a.max() <= 1 / 8 and not b.any()


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (None, ["layers.0.attn.q_proj"]),
        (["q_proj"], ["layers.0.attn.q_proj"]),
        (["attn"], ["layers.0.attn.q_proj"]),
        (["layers.0"], ["layers.0.attn.q_proj"]),
        (["head"], ["head"]),
        (["w1"], ["head"]),
        (["/head/MatMul", "*_proj"], ["layers.0.attn.q_proj", "head"]),
        (["*"], ["layers.0.attn.q_proj", "head"]),
    ],
)
def test_targets(targets, expected):
    model = TwoLayers().model
    model.graph.node[0].name, model.graph.node[2].name = "/layers.0/attn/q_proj/Op", "/head/MatMul"
    names = [x.name for x in open_on_cpu(model, {"targets": targets}).get_parameter_infos()]
    assert names == [f"{layer}.lora_{factor}.weight" for layer in expected for factor in "AB"]


def test_norms_keep_their_statistics():
    model = trainees.cnn()
    session = open_on_cpu(model, Lora(targets=["*"]), "cross_entropy")
    assert session.get_parameters(False).size == session.get_parameters().size
    shape = [2, *session.get_inputs()[0].shape[1:]]
    batch = {"x": np.random.default_rng(0).random(shape, np.float32), "labels": np.array([0, 1])}
    loss, y = session.eval_step(batch)
    assert train(session, [batch] * 2)[0] == pytest.approx(loss, rel=1e-5)
    np.testing.assert_allclose(run_in_onnxruntime(session.export_model(), batch), y, atol=1e-4)


@pytest.mark.parametrize(
    ("lora", "options", "words"),
    [
        (Lora(rank=0), {}, "rank cannot be 0"),
        (Lora(rank=2.5), {}, "whole number"),
        (Lora(alpha=float("nan")), {}, "alpha should be a positive"),
        (Lora(targets=[]), {}, "targets is empty"),
        (Lora(targets="first"), {}, "must be in a list"),
        (Lora(targets=["firs"]), {}, "no linear layer 'firs'; did you mean 'first'"),
        ({"r": 4}, {}, "lora has a rank, an alpha and targets"),
        (Lora(), {"trainable": ["w0"]}, "leave trainable out"),
    ],
)
def test_mistakes_are_named(lora, options, words):
    with pytest.raises(sanderling.InvalidArgument, match=words):
        open_on_cpu(TwoLayers().model, lora, **options)


def test_what_has_no_adapter():
    with pytest.raises(sanderling.InvalidArgument, match="without lora"):
        open_on_cpu(TwoLayers().model, None).export_adapter()
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        square (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }""")
    with pytest.raises(sanderling.InvalidArgument, match="no linear layer to adapt"):
        open_on_cpu(model, Lora())


def test_an_adapter_counts_against_the_memory_limit():
    options = sanderling.SessionOptions(memory_limit=1 << 20)
    with pytest.raises(sanderling.OutOfMemory):
        open_on_cpu(TwoLayers().model, Lora(rank=1 << 20), sess_options=options)
