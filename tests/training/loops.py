import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def train(session, batches):
    """Returns the losses."""
    losses = []
    for batch in batches:
        losses.append(session.train_step(batch)[0].sum().item())
        session.optimizer_step()
        session.reset_gradients()
    return losses


def recorded_batches(session, run):
    names = [value.name for value in session.get_inputs()]
    pairs = zip(run["inputs"], run["targets"], strict=True)
    return [dict(zip(names, pair, strict=True)) for pair in pairs]


def run_module(environment, module, *arguments):
    """Runs a module in the environment that this variable names, and returns what it prints."""
    python = os.environ.get(environment, sys.executable)
    command = [python, "-m", module, *map(str, arguments)]
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, f"{python} ended with {done.returncode}:\n{done.stderr[-1000:]}"
    return done.stdout
