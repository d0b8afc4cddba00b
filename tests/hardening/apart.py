"""Runs a function in a process of its own, where it may be signalled, capped or killed."""

import inspect
import os
import subprocess
import sys

from tests.training.loops import ROOT


def apart(function, *arguments, **variables):
    """The arguments become strings. Fails if the function does, or the process dies.

    Returns what it wrote to standard error.
    """
    module = (
        os.path.relpath(inspect.getfile(function), ROOT).removesuffix(".py").replace(os.sep, ".")
    )
    code = f"import sys; from {module} import {function.__name__} as f; f(*sys.argv[1:])"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, f"{done.stdout[-1000:]}\n{done.stderr[-3000:]}"
    return done.stderr
