"""Unmodified clients of ONNX Runtime's C API give on our library what they give on its own."""

import json
import shutil
from pathlib import Path

import numpy as np

from bench import agreement
from tests.languages.conftest import HERE, ROOT, TOOLS

MODEL = ROOT / "examples/shapes/shapes.onnx"
WORK = ROOT / "build/languages"
GO_BINDING = "github.com/yalue/onnxruntime_go@v1.38.0"


def compare(ours, theirs):
    """Each has printed the library that it ran on, and then the scores."""
    (our_name, our_scores), (their_name, their_scores) = (
        printed.strip().splitlines()[-2:] for printed in (ours, theirs)
    )
    assert ("Sanderling" in our_name, "Sanderling" in their_name) == (True, False)
    scores = [np.array(each.split(), float) for each in (our_scores, their_scores)]
    assert agreement.difference(*scores) < agreement.FLOAT32


def test_cpp(call, libraries, tmp_path):
    """It is linked against ONNX Runtime, and then finds us."""
    program, headers = tmp_path / "client", TOOLS / "include/onnxruntime/core/session"
    call(ROOT / ".env/bin/g++", HERE / "client.cc", f"-I{headers}", libraries[1], "-o", program)
    compare(*(call(program, MODEL, LD_LIBRARY_PATH=each.parent) for each in libraries))


def test_rust(call, libraries):
    project = shutil.copytree(HERE / "rust", WORK / "rust", dirs_exist_ok=True)
    command = "cargo", "run", "--quiet", MODEL
    compare(*(call(*command, cwd=project, ORT_DYLIB_PATH=each) for each in libraries))


def test_java(call, libraries):
    for package in ("default-jdk-headless", "javac"), ("maven", "mvn"):
        call(ROOT / "scripts/find-program", *package)
    artifact = "com.microsoft.onnxruntime:onnxruntime:1.29.0"
    call("mvn", "-q", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={WORK}")
    java = "java", "-cp", WORK / "onnxruntime-1.29.0.jar"
    swap = f"-Donnxruntime.native.onnxruntime.path={libraries[0]}"
    compare(*(call(*java, *extra, HERE / "Client.java", MODEL) for extra in ([swap], [])))


def test_the_addon_of_onnxruntime_node(call, libraries, tmp_path):
    call(ROOT / "scripts/install-project", HERE / "node", tmp_path)
    client = shutil.copy(HERE / "node/client.mjs", tmp_path)
    theirs = call("node", client, MODEL)
    [library] = tmp_path.glob("node_modules/onnxruntime-node/bin/*/linux/x64/libonnxruntime.so.1")
    library.unlink()
    library.symlink_to(libraries[0])
    compare(call("node", client, MODEL), theirs)


def test_the_go_bindings_own_tests(call, libraries, python):
    go = {"GOPATH": WORK / "go", "GOFLAGS": "-modcacherw", "CGO_ENABLED": 1, "CC": "gcc"}
    folder = json.loads(call("go", "mod", "download", "-json", GO_BINDING, cwd="/", **go))["Dir"]
    [extensions] = Path(python).parents[1].glob("lib/python3.12/site-packages/*/_extensions_*.so")

    def passed(library):
        paths = {
            "ONNXRUNTIME_SHARED_LIBRARY_PATH": library,
            "ONNXRUNTIME_EXTENSIONS_SHARED_LIBRARY_PATH": extensions,
        }
        lines = call("go", "test", "-json", "-count=1", cwd=folder, check=False, **go, **paths)
        events = [json.loads(line) for line in lines.splitlines()]
        return {each["Test"] for each in events if each["Action"] == "pass" and "Test" in each}

    ours, theirs = map(passed, libraries)
    assert len(theirs) > 50
    assert theirs - ours == {"TestAllocatorGetStats"}  # which reads the counters of their arena
