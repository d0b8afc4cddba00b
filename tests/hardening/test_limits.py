"""Past a stated limit a model is refused, with little work and little memory."""

import os
import resource
import signal
import threading

import numpy as np
import onnx
import pytest

import sanderling
from tests.hardening.apart import apart
from tests.python.tiny_models import RECTIFIED, X, dense, parse

ENDLESS = """g (float[1] x) => (float[1] y) {
    y = Loop(, , x) <body = b (int64 i, bool c, float[1] v) => (bool d, float[1] u) {
        d = Identity(c)  u = Neg(v)
    }>
}"""


def filled(*shape):
    nodes = "big = Expand(x, shape)  rolled = CumSum(big, zero)  y = ReduceMax(rolled)"
    return parse(
        f"g (float[1] x) => (float y) {{ {nodes} }}", shape=np.array(shape), zero=np.array(0)
    )


def many_nodes():
    """Built as bytes, as onnx would take long."""
    node = onnx.GraphProto(node=[onnx.helper.make_node("Neg", ["x"], ["y"])]).SerializeToString()
    # A TensorProto's raw data is field 9, and a ModelProto's graph field 7.
    return b"\x3a" + onnx.TensorProto(raw_data=node * 2_000_000).SerializeToString()[1:]


def doubling_loop():
    return parse("""g (float[1] x) => (float[n] y) {
        y = Loop(, , x) <body = b (int64 i, bool c, float[m] v) => (bool d, float[k] u) {
            d = Identity(c)  u = Concat<axis = 0>(v, v)
        }>
    }""")


def sparse():
    model = parse("g (float[1] x) => (float y) { s = Add(x, w)  y = ReduceMax(s) }")
    values, indices = (
        onnx.numpy_helper.from_array(a, "w") for a in (np.float32([1]), np.array([0]))
    )
    model.graph.sparse_initializer.add(values=values, indices=indices, dims=[1 << 32])
    return model


def shrunk_from_a_long_axis():
    nodes = "big = Expand(x, shape)  y = Resize(big, , , sizes)"
    graph = f"g (float[1] x) => (float[2] y) {{ {nodes} }}"
    return parse(graph, shape=np.array([1 << 33]), sizes=np.array([2]))


def pooled(shape, **attributes):
    """A kernel's tables grow with these numbers, and are made before its results."""
    listed = ", ".join(f"{name} = {values}" for name, values in attributes.items())
    nodes = f"big = Expand(x, shape)  y = AveragePool<{listed}>(big)"
    return parse(f"g (float[1] x) => (float[a, b, c] y) {{ {nodes} }}", shape=np.array(shape))


def deep_product():
    nodes = "a = Expand(x, wide)  b = Expand(x, tall)  y = MatMul(a, b)"
    graph = f"g (float[1] x) => (float[64, 64] y) {{ {nodes} }}"
    return parse(graph, wide=np.array([64, 1 << 32]), tall=np.array([1 << 32, 64]))


PAST_A_LIMIT = {
    "nodes": (many_nodes, "more nodes than the limit of 500000"),
    "rank": (lambda: filled(*[1] * 17), "16"),
    "size that overflows": (lambda: filled(1 << 40, 1 << 40), "overflow|limit"),
    "length to resize": (shrunk_from_a_long_axis, "Resize.*length 8589934592 is out of range"),
    "memory": (lambda: filled(1 << 30), "session's memory limit of 67108864"),
    "memory, as a loop goes on": (doubling_loop, "memory limit"),
    "memory, while loading": (sparse, "memory limit"),
    "memory, for a product's passes": (deep_product, "memory limit"),
    "memory, for a pool's positions": (
        lambda: pooled([1, 1, 5], kernel_shape=[5], pads=[1 << 27, 2]),
        "memory limit",
    ),
    "memory, for a pool's window": (
        lambda: pooled([1, 1, 1 << 27], kernel_shape=[1 << 27]),
        "memory limit",
    ),
    "memory, for a pool's channels": (
        lambda: pooled([1, 1 << 27, 3], kernel_shape=[2]),
        "memory limit",
    ),
}


def refuse(name):
    make, message = PAST_A_LIMIT[name]
    model = make()
    model = model if isinstance(model, bytes) else model.SerializeToString()
    with open("/proc/self/statm") as pages:
        room = int(pages.read().split()[0]) * resource.getpagesize() + (256 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
    options = sanderling.SessionOptions(intra_op_num_threads=1, memory_limit=64 << 20)
    with pytest.raises(sanderling.Error, match=message):
        sanderling.InferenceSession(model, options, ["cpu"]).run(None, {"x": np.float32([1])})


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_refusal_under_a_memory_cap(name):
    apart(refuse, name)


def test_the_memory_limit_leaves_the_session_usable(open_session, provider):
    session = open_session(
        dense(), provider, options=sanderling.SessionOptions(memory_limit=4 << 20)
    )
    for _ in range(3):
        with pytest.raises(sanderling.OutOfMemory, match="memory limit"):
            session.run(None, {"x": np.zeros((1 << 20, 4), np.float32)})
        np.testing.assert_allclose(session.run(["y"], {"x": X})[0], RECTIFIED, atol=1e-6)


def test_by_default_the_limit_is_the_machines_memory(open_session):
    with pytest.raises(sanderling.OutOfMemory, match="machine's memory"):
        open_session(filled(1 << 37), "cpu").run(None, {"x": np.float32([1])})


INDEXING = {
    "Gather": "y = Gather(x, i)",
    "GatherElements": "y = GatherElements(x, i)",
    "GatherND": "y = GatherND(x, i)",
    "ScatterElements": "u = Cast<to = 1>(i)  y = ScatterElements(x, i, u)",
    "ScatterND": "u = ReduceMax<keepdims = 0>(x)  y = ScatterND(x, i, u)",
}


@pytest.mark.parametrize("name", INDEXING)
def test_an_index_out_of_range_is_an_error(open_session, provider, name):
    session = open_session(
        parse(f"g (float[4] x, int64[1] i) => (float[] y) {{ {INDEXING[name]} }}"), provider
    )
    for index in 4, -5, 1 << 31, (1 << 32) + 1, -(1 << 63):
        with pytest.raises(sanderling.InvalidArgument, match=f"{name}.*ind"):
            session.run(None, {"x": X[0], "i": np.array([index])})
    assert session.run(None, {"x": X[0], "i": np.array([3])})[0].size in (1, 4)


def interrupt(provider):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may have it ignored
    session = sanderling.InferenceSession(parse(ENDLESS).SerializeToString(), None, [provider])
    options = sanderling.RunOptions()
    for given in None, options:
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        with pytest.raises(KeyboardInterrupt):
            session.run(None, {"x": np.float32([1])}, given)
    assert not options.terminate
    other = sanderling.InferenceSession(dense().SerializeToString(), None, [provider])
    assert np.allclose(other.run(["y"], {"x": X})[0], RECTIFIED)


def test_ctrl_c_ends_an_endless_loop(provider):
    apart(interrupt, provider)
