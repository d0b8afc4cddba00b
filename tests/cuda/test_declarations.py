"""The CUDA provider declares NVIDIA's constants, structs and functions itself. They must match."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROVIDER = ROOT / "src/providers/cuda"
# The folders of NVIDIA's headers, listed as in PATH.
HEADERS = os.environ.get("SANDERLING_NVIDIA_HEADERS")


def constants():
    """Each of ours, with NVIDIA's name for it or an empty string."""
    source = (PROVIDER / "constants.h").read_text()
    for space, body in re.findall(r"namespace sanderling::cuda::(\w+) \{(.*?)\n\} ", source, re.S):
        for ours, theirs in re.findall(r"\b(k[A-Z]\w*)[^,;]*[,;](?: +// (CU\w+))?", body):
            yield f"{space}::{ours}", theirs


def functions():
    """Each of ours, with the symbol that it loads."""
    source = (PROVIDER / "api.h").read_text()
    for library, body in re.findall(r"struct (\w+) final : Library \{(.*?)\n\};", source, re.S):
        for ours, theirs in re.findall(r'(\w+)\{\s*this,\s*"(\w+)"\}', body):
            yield f"{library}::{ours}", theirs


def test_every_declaration_is_checked():
    named = [ours for ours, theirs in constants() if theirs]
    assert len(named) == len(re.findall(r"\bk[A-Z]", (PROVIDER / "constants.h").read_text()))
    assert len(list(functions())) == len(re.findall(r"\bthis,", (PROVIDER / "api.h").read_text()))


@pytest.mark.skipif(not HEADERS, reason="`make test-cuda-headers` fetches NVIDIA's headers")
def test_declarations_match_nvidias_headers():
    lines = ['#include "tests/cuda/declarations.inc"']
    lines += [f"VALUE({ours}, {theirs});" for ours, theirs in constants()]
    lines += [f"CALL({ours}, {theirs});" for ours, theirs in functions()]
    command = ["g++", "-std=c++20", "-fsyntax-only", "-w", "-I.", "-Isrc", "-Iinclude"]
    command += [f"-isystem{folder}" for folder in HEADERS.split(os.pathsep)]
    compiled = subprocess.run(
        [*command, "-xc++", "-"], input="\n".join(lines), cwd=ROOT, capture_output=True, text=True
    )
    assert compiled.returncode == 0, compiled.stderr
