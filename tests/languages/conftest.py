"""The clients' environment, and the two libraries to run them on."""

import os
import subprocess
from pathlib import Path

import onnxruntime
import pytest

import sanderling

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
TOOLS = ROOT / ".env-languages"


@pytest.fixture(scope="session")
def call():
    """Runs a command with the clients' tools on its path, and returns what it prints."""

    def run(*command, cwd=None, check=True, **variables):
        env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        env["PATH"] = f"{TOOLS / 'bin'}{os.pathsep}{env['PATH']}"
        env |= {key: str(value) for key, value in variables.items()}
        return subprocess.run(
            command, cwd=cwd, env=env, check=check, stdout=subprocess.PIPE, text=True
        ).stdout

    return run


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    """Ours and theirs, each as a link in a folder of its own, which is how a user swaps one."""
    [theirs] = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    links = []
    for library in sanderling.ort_library_path(), theirs:
        folder = tmp_path_factory.mktemp("library")
        for name in "libonnxruntime.so", "libonnxruntime.so.1":
            (folder / name).symlink_to(library)
        links.append(folder / "libonnxruntime.so")
    return links


@pytest.fixture(scope="session")
def python(call):
    """The clients' own. The stand-in satisfies their requirement on `onnxruntime`."""
    wheels = list((ROOT / "dist").glob("*.whl"))
    pip = TOOLS / "bin/pip", "install", "--quiet"
    call(*pip, "--force-reinstall", "--no-deps", *wheels)
    call(*pip, *wheels, "--requirement", HERE / "requirements.txt")
    return TOOLS / "bin/python"


@pytest.fixture(scope="session")
def real_package(tmp_path_factory):
    """A folder that has ONNX Runtime's Python package alone."""
    folder = tmp_path_factory.mktemp("real")
    (folder / "onnxruntime").symlink_to(Path(onnxruntime.__file__).parent)
    return folder
