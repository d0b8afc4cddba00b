"""No module leads back to itself by its imports, be they late or for types alone."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# What js/build.mjs lets this name stand for.
PLATFORMS = [ROOT / "js/src/platform/browser.ts", ROOT / "js/src/platform/node.ts"]


def python_module(folder, name):
    path = folder.joinpath(*name.split("."))
    files = path.with_suffix(".py"), path.with_suffix(".pyi"), path / "__init__.py"
    return next((file for file in files if file.exists()), None)


def python_imports(file):
    top = ROOT / "python" if file.is_relative_to(ROOT / "python") else ROOT
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (python_module(top, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folder = file.parents[node.level - 1] if node.level else top
            module = node.module or "__init__"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}" if node.module else alias.name
                yield python_module(folder, inner) or python_module(folder, module)


def script_imports(file):
    for name in re.findall(r"\b(?:from |import |import\()'([.#][^']*)'", file.read_text()):
        if name == "#platform":
            yield from PLATFORMS
        else:
            yield (file.parent / re.sub(r"\.js$", ".ts", name)).resolve()


@pytest.mark.parametrize(
    ("pattern", "imports"),
    [
        ("python/sanderling/**/*.py", python_imports),
        ("bench/**/*.py", python_imports),
        ("bench/web/*.mjs", script_imports),
        ("js/src/**/*.ts", script_imports),
    ],
)
def test_imports_form_no_circle(pattern, imports):
    graph = {file: set(imports(file)) - {None} for file in ROOT.glob(pattern)}
    assert any(graph.keys() & imported for imported in graph.values())
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        circle = (str(file.relative_to(ROOT)) for file in reversed(error.args[1]))
        pytest.fail(" imports ".join(circle), pytrace=False)
