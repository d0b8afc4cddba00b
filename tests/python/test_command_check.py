"""`sanderling check` with references, and on models that round their activations."""

import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic
from test_command import command, folder, report, save_proto  # noqa: F401
from tiny_models import LINEAR, RECTIFIED, copies, parse

import sanderling
from bench import trainees


@pytest.fixture(autouse=True)
def python_with_ort(monkeypatch):
    monkeypatch.setenv("SANDERLING_PYTHON", sys.executable)


@pytest.mark.parametrize(
    "references",
    ["named.npz", "ordered.npz", "y.npy -r linear.pb", "linear=linear.pb -r y.npy", "set", "ort"],
)
def test_references(references):
    np.savez("named.npz", linear=LINEAR, y=RECTIFIED)
    np.savez_compressed("ordered.npz", RECTIFIED.astype(float), LINEAR)
    np.save("y.npy", RECTIFIED)
    save_proto("linear.pb", LINEAR)
    Path("set").mkdir()
    save_proto("set/output_0.pb", RECTIFIED)
    save_proto("set/output_1.pb", LINEAR)
    result = report(f"check dense.onnx -i x.npy -r {references}")
    assert result["agrees"] and [output["name"] for output in result["outputs"]] == ["y", "linear"]


@pytest.mark.parametrize("reference", ["out", "out.npz", "ort"])
def test_sequences_strings_and_odd_names(reference):
    model = copies(("a/b", np.float32, [2]), ("words", object, [3]))
    model.graph.node.append(onnx.helper.make_node("SequenceConstruct", ["a/b"] * 11, ["file"]))
    model.graph.output.append(onnx.helper.make_tensor_sequence_value_info("file", 1, [2]))
    onnx.save(model, "model.onnx")
    command("run model.onnx -o out")
    command("run model.onnx -o out.npz")
    result = report(f"check model.onnx -r {reference}")
    assert [output["difference"] for output in result["outputs"]] == [0, 0, 0]


@pytest.mark.parametrize("wrong", [RECTIFIED * 1.01, RECTIFIED[:1], RECTIFIED.astype(str)])
def test_a_reference_that_differs(wrong):
    np.save("y.npy", wrong)
    line = "check dense.onnx -i x.npy -r y.npy"
    result = report(line, status=3)
    assert result["agrees_with_cpu"] and result["not_compared"] == ["linear"]
    shown = command(line, status=3).stdout
    assert "agrees with our CPU" in shown and "not in the reference" in shown


@pytest.mark.parametrize(
    ("references", "words"),
    [
        ("other.npz", "no output 'z'; it has: y, linear"),
        ("z=x.npy", "no output 'z'"),
        (".", "none of the model's outputs"),
        ("absent.npy", "absent.npy"),
        ("x.npy -r y=x.npy", "given twice"),
        ("x.npy -r x.npy -r x.npy", "no output left"),
    ],
)
def test_a_bad_reference_is_named(references, words):
    np.savez("other.npz", y=RECTIFIED, z=LINEAR)
    assert words in command(f"check dense.onnx -r {references}", status=2).stderr


def test_ort_is_named_and_its_failure_is_no_verdict():
    assert onnxruntime.__version__ in command("check dense.onnx -r ort").stdout
    onnx.save(parse("g (bfloat16[2] x) => (bfloat16[2] y) { y = Cos(x) }"), "model.onnx")
    assert "ONNX Runtime cannot run" in command("check model.onnx -r ort", status=1).stderr


def test_without_ort(monkeypatch):
    stand_in = Path(sanderling.__file__).parent / "_stand_in"
    monkeypatch.setenv("PYTHONPATH", f"{stand_in}{os.pathsep}{stand_in.parents[1]}")
    assert "Sanderling under that name" in command("check dense.onnx -r ort", status=1).stderr
    monkeypatch.setenv("SANDERLING_PYTHON", "./absent")
    assert "pip install onnxruntime" in command("check dense.onnx -r ort", status=1).stderr


def dynamic_int8(fused):
    """Deep enough that one element rounded the other way changes how all later ones round."""
    onnx.save(trainees.transformer(length=32, width=64, layers=6, classes=1), "float.onnx")
    quantize_dynamic("float.onnx", "model.onnx", op_types_to_quantize=["MatMul"])
    if fused:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = "fused.onnx"
        onnxruntime.InferenceSession("model.onnx", options)
        Path("fused.onnx").replace("model.onnx")
    np.save("x.npy", np.random.default_rng(2).integers(20, size=(2, 32)))


@pytest.mark.parametrize("fused", [False, True])
def test_dynamic_int8_agrees_and_a_wrong_answer_does_not(fused):
    dynamic_int8(fused)
    assert report("check model.onnx -i x.npy -p cpu --every-node")["agrees"]
    assert report("check model.onnx -i x.npy -p cpu -r ort")["agrees"]
    command("run model.onnx -i x.npy -o y.npy")
    np.save("y.npy", -np.load("y.npy"))
    assert not report("check model.onnx -i x.npy -p cpu -r y.npy", status=3)["agrees"]


@pytest.mark.parametrize(("layers", "status"), [(1, 3), (12, 0)])
def test_the_tolerance_follows_how_much_the_model_magnifies_rounding(layers, status):
    net, x = trainees.Network(onnx.TensorProto.FLOAT, 64), "x"
    for _ in range(layers):
        x = net.layer_norm(net.op("Relu", net.project(x, 64, 64)), 64)
    onnx.save(net.model(64), "float.onnx")
    quantize_dynamic("float.onnx", "model.onnx")
    command("check model.onnx -d batch=8 -r ort")
    command("run model.onnx -d batch=8 -o y.npy")
    np.save("y.npy", np.load("y.npy") * 1.05)
    command("check model.onnx -d batch=8 -r y.npy", status)
    command("check model.onnx -d batch=8 -r y.npy --tolerance 0.03", status=3)


def test_outputs_that_are_all_nan_get_a_warning():
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Sqrt(x) }"), "model.onnx")
    assert "no finite element" in command("check model.onnx -p cpu --fill x=-1").stderr
