"""The `sanderling` command."""

import json
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tiny_models import LINEAR, RECTIFIED, X, copies, cpu_only, dense, parse

import sanderling

PROGRAM = Path(sanderling.__file__).parent / "bin" / "sanderling"
EXAMPLES = Path(__file__).parents[2] / "examples"
MODEL_COMMANDS = ["run", "inspect", "bench -n 2", "profile", "check"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(dense(), "dense.onnx")
    np.save("x.npy", X)


def command(line, status=0):
    result = subprocess.run([PROGRAM, *line.split()], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def report(line, status=0):
    return json.loads(command(line + " --json", status).stdout)


def outputs_of(model, arguments=""):
    onnx.save(model, "model.onnx")
    command(f"run model.onnx -o out.npz {arguments}")
    return dict(np.load("out.npz"))


def test_version_and_help():
    started = subprocess.check_output([sys.executable, "-m", "sanderling", "--version"], text=True)
    assert started == f"sanderling {sanderling.__version__}\n"
    assert "profile" in command("--help").stdout
    assert "profile" in command("", status=2).stderr


def test_devices():
    cpu, gpu = report("devices")["devices"]
    assert (cpu["provider"], gpu["provider"], gpu["software"]) == ("cpu", "webgpu", True)
    assert gpu["name"] in command("devices").stdout


@pytest.mark.parametrize("name", MODEL_COMMANDS)
def test_every_command_reports_to_people_and_programs(name, provider):
    line = f"{name} dense.onnx -p {provider} -d batch=5"
    assert report(line)["device"]["provider"] == provider
    shown = command(line)
    assert f"dense.onnx on {provider}" in shown.stdout and "float32[5, 4]" in shown.stdout
    assert "\033" not in shown.stdout and shown.stderr == ""


def save_proto(path, array):
    onnx.save_tensor(onnx.numpy_helper.from_array(array), path)


@pytest.mark.parametrize(
    ("argument", "save"),
    [
        ("in.npy", np.save),
        ("x=a=b.npy", np.save),
        ("fortran.npy", lambda path, x: np.save(path, np.asfortranarray(x))),
        ("swapped.npy", lambda path, x: np.save(path, x.astype(">f4"))),
        ("by_position.npz", np.savez),
        ("compressed.npz", lambda path, x: np.savez_compressed(path, x=x)),
        ("in.pb", save_proto),
    ],
)
def test_run_reads(argument, save):
    save(argument.removeprefix("x="), X)
    assert_allclose(outputs_of(dense(), f"-i {argument}")["linear"], LINEAR, atol=1e-6)


def test_run_writes_files_and_folders():
    command("run dense.onnx -i x.npy -f linear -o one.npy")
    assert_allclose(np.load("one.npy"), LINEAR, atol=1e-6)
    written = report("run dense.onnx -i x.npy -o made/here --format pb")["written"]
    assert list(map(Path, written)) == [Path("made/here/y.pb"), Path("made/here/linear.pb")]
    assert_allclose(onnx.numpy_helper.to_array(onnx.load_tensor(written[0])), RECTIFIED, atol=1e-6)


@pytest.mark.parametrize(
    "x",
    [
        np.array(True),
        np.array([2**62 + 1, -3]),
        np.zeros((0, 2), np.float16),
        np.asfortranarray(np.arange(24, dtype=np.uint8).reshape(2, 3, 4)),
        np.array([["a", ""], ["鹬", "🐦 bird"]]),
        np.array([1.5, -2], ml_dtypes.bfloat16),
    ],
    ids=lambda x: str(x.dtype),
)
def test_arrays_come_back_unchanged(x):
    np.save("x.npy", x)
    dtype = object if x.dtype.kind == "U" else x.dtype
    y = outputs_of(copies(("x", dtype, x.shape)), "-i x.npy")["x_out"]
    assert_array_equal(y.view(x.dtype), x)


def test_run_summarises_outputs():
    np.save("x.npy", np.array([4, -1, 16], np.float64))
    onnx.save(cpu_only(), "model.onnx")
    (y,) = report("run model.onnx -i x.npy")["outputs"]
    assert (y["min"], y["mean"], y["max"], y["not_finite"]) == (2, 3, 4, 1)
    assert y["first"] == [2, None, 4]


def test_random_inputs_follow_the_seed():
    first, again, other = (outputs_of(dense(), f"--seed {seed}")["linear"] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_random_inputs_suit_a_language_model():
    names = "input_ids", "attention_mask", "token_type_ids", "position_ids"
    model = copies(*((name, np.int64, ["batch", "length"]) for name in names))
    ids, mask, types, positions = outputs_of(model, "-d batch=2,length=50").values()
    assert ids.shape == (2, 50) and ids.min() >= 0 and 8 < ids.max() < 32
    assert mask.all() and not types.any()
    assert_array_equal(positions, [range(50)] * 2)


def test_made_up_inputs_take_their_sizes_from_the_given_ones():
    model = copies(
        ("x", np.float32, ["n", 4]),
        ("z", np.float32, ["n"]),
        ("rate", np.int64, []),
        ("free", np.int8, None),
    )
    outputs = outputs_of(model, "-i x.npy --random --fill rate=16000 --shape free=3x1")
    assert [output.shape for output in outputs.values()] == [(2, 4), (2,), (), (3, 1)]
    assert outputs["rate_out"] == 16000
    assert "'z'" in command("run model.onnx -i x.npy", status=2).stderr


@pytest.mark.parametrize("name", MODEL_COMMANDS)
def test_every_command_says_what_it_made_up(name):
    line = f"{name} dense.onnx -p cpu"
    shown = command(line).stdout
    assert "'x' was made up" in shown and "--shape x=1x4 or -d batch=1" in shown
    assert report(line)["inputs"][0]["made_up"]
    assert "--shape" not in report(line + " --shape x=2x4")["advice"]
    given = report(line + " -i x.npy")
    assert not given["advice"] and not given["inputs"][0]["made_up"]


@pytest.mark.parametrize("name", MODEL_COMMANDS)
def test_a_run_that_fails_on_guessed_sizes_fails_the_command(name):
    text = "g (float[1, n] x) => (float[1, 3] y) { y = MatMul(x, w) }"
    onnx.save(parse(text, w=np.ones((5, 3), np.float32)), "model.onnx")
    line = f"{name} model.onnx -p cpu"
    result = report(line, status=2)
    assert "--shape x=1x16" in result["error"]["message"] and "steps" not in result
    assert "--shape x=1x16" in command(line, status=2).stderr
    command(line + " --shape x=1x5")


def test_inspect_shows_the_signature_of_a_model_that_it_cannot_run():
    onnx.save(copies(("x", np.float32, None)), "model.onnx")
    result = report("inspect model.onnx", status=2)
    assert result["signature"]["inputs"][0]["name"] == "x" and "--shape" in str(result["error"])
    assert "x_out" in command("inspect model.onnx", status=2).stdout


def test_a_report_that_cannot_be_written_is_a_failure():
    with open("x.npy", "rb") as read_only:
        result = subprocess.run([PROGRAM, "run", "dense.onnx", "--json"], stdout=read_only)
    assert result.returncode == 1


def test_names_from_a_model_stay_text():
    names = ["../up", "/root", 'quote"\\', "\033[2Jclear\n", "%2E.%2Fup", "long" * 100]
    onnx.save(copies(*((name, np.float32, [1]) for name in names)), "model.onnx")
    result = report("run model.onnx -o out")
    assert [output["name"] for output in result["outputs"]] == [name + "_out" for name in names]
    assert sorted(map(Path, result["written"])) == sorted(Path("out").iterdir())
    assert len(set(result["written"])) == len(names)
    for name in MODEL_COMMANDS:
        assert "\033" not in command(f"{name} model.onnx").stdout


def test_inspect_shows_the_signature_fusion_and_memory():
    model = parse(
        "g (float[n, 4] x) => (float[n, 2] y) { [a] z = MatMul(x, w)  [b] y = Relu(z) }", w=X.T
    )
    onnx.save(model, "model.onnx")
    result = report("inspect model.onnx -p webgpu")
    assert result["signature"]["inputs"][0]["shape"] == ["n", 4]
    assert [(step["provider"], step["nodes"]) for step in result["steps"]] == [
        ("webgpu", ["a", "b"])
    ]
    assert result["memory"]["file_weight_bytes"] == X.nbytes


def test_inspect_says_why_a_kernel_is_on_the_cpu():
    onnx.save(cpu_only(), "model.onnx")
    reason = report("inspect model.onnx -p webgpu")["steps"][0]["reason"]
    assert "float64" in reason and reason in command("inspect model.onnx -p webgpu").stdout
    assert "root" in command("run model.onnx -p webgpu --no-fallback", status=1).stderr


def test_bench_counts_its_runs():
    result = report("bench dense.onnx -p webgpu:limits=default -n 7 --on-device")
    assert (result["runs"], result["submits_per_run"]) == (7, 1)
    assert 0 < result["min_ms"] <= result["median_ms"] <= result["p90_ms"] <= result["max_ms"]


def test_profile_names_nodes_and_kernels_and_writes_a_trace(provider):
    # So many rows take long enough for a coarse clock to see.
    line = f"profile dense.onnx -p {provider} -d batch=10000 --trace trace.json"
    kernels = report(line)["kernels"]
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [(event["name"], event["dur"]) for event in events] == [
        (kernel["node"], kernel["duration_us"]) for kernel in kernels
    ]
    shown = command(line).stdout
    assert "project" in shown and kernels[0]["kernel"] in shown and "█" in shown


def test_check_passes_a_sound_model():
    result = report("check dense.onnx --every-node")
    assert result["agrees"] and result["first_departure"] is None
    assert (result["device"]["provider"], result["tolerance"]) == ("webgpu", 1e-4)


def test_check_finds_the_node_that_overflows_in_float16():
    model = parse(
        """g (float16[8] x) => (float16[8] y) {
            [fine] a = Abs(x)  [overflows] b = MatMul(a, w)  [after] y = MatMul(b, v)
        }""",
        w=np.full((8, 8), 60000, np.float16),
        v=np.full((8, 8), 0.001, np.float16),
    )
    onnx.save(model, "model.onnx")
    departure = report("check model.onnx --fill x=2", status=3)["first_departure"]
    assert (departure["node"], departure["value"]) == ("overflows", "b")
    assert "MatMul 'overflows'" in command("check model.onnx --fill x=2", status=3).stdout


@pytest.mark.parametrize(
    ("line", "status", "code", "words"),
    [
        ("run absent.onnx", 1, "no_such_file", "absent.onnx"),
        ("run x.npy", 1, "invalid_model", ""),
        ("run dense.onnx -p abacus", 1, "provider_unavailable", "abacus"),
        ("run dense.onnx -p webgpu:limits", 2, "invalid_argument", "NAME=VALUE"),
        ("run dense.onnx -d size=1", 2, "invalid_argument", "it has: batch"),
        ("run dense.onnx -d batch=-1", 2, "invalid_argument", "not a size"),
        ("run dense.onnx -i z=x.npy", 2, "invalid_argument", "no input 'z'"),
        ("run dense.onnx -i absent.npy", 2, "invalid_argument", "absent.npy"),
        ("run dense.onnx -i x.npy -i x.npy", 2, "invalid_argument", "no input left"),
        ("run dense.onnx -i x.npy --shape x=9x4", 2, "invalid_argument", "another shape"),
        ("run dense.onnx -f z", 2, "invalid_argument", "'z'"),
        ("run dense.onnx -o both.npy", 2, "invalid_argument", "--fetch"),
        ("run dense.onnx -o absent/out.npz", 2, "invalid_argument", "cannot write"),
    ],
)
def test_errors_name_their_cause(line, status, code, words):
    result = command(line + " --json", status)
    error = json.loads(result.stdout)["error"]
    assert error["code"] == code and words in error["message"] and words in result.stderr


@pytest.mark.parametrize("save", [np.save, np.savez_compressed])
def test_a_file_cut_short_is_an_error(save):
    path = Path("cut.npy" if save is np.save else "cut.npz")
    save(path, X)
    whole = path.read_bytes()
    for size in range(0, len(whole), 19):
        path.write_bytes(whole[:size])
        assert path.name in command(f"run dense.onnx -i {path}", status=2).stderr


def test_the_demo_sees_a_star():
    shown = subprocess.check_output([sys.executable, EXAMPLES / "shapes/classify.py"], text=True)
    assert "Answer  star" in shown
