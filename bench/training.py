"""Races a ResNet-18 training step against PyTorch's, in float32: on a GPU if there is one."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

RATE, MOMENTUM = 0.01, 0.9
CHECKED_STEPS = 3


def measure(step: Callable[[], float], seconds: float) -> dict[str, list[float]]:
    """Each step takes its batch from the host, and ends when the optimizer has."""
    losses, times = [step() for _ in range(CHECKED_STEPS)], list[float]()
    while len(times) < 2 or sum(times) < 1000 * seconds:
        start = time.perf_counter()
        step()
        times.append(1000 * (time.perf_counter() - start))
    return {"losses": losses, "times": times}


def theirs(folder: Path, on_gpu: bool, seconds: float) -> dict[str, list[float]]:
    """Also exports the untrained model."""
    import torch
    import torchvision

    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    model, device = torchvision.models.resnet18(), "cuda" if on_gpu else "cpu"
    x, labels = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("x", "labels"))
    path = folder / "model.onnx"
    torch.onnx.export(model, (x,), path, input_names=["x"], do_constant_folding=False, dynamo=False)
    model.to(device).train()
    optimizer = torch.optim.SGD(model.parameters(), RATE, MOMENTUM)

    def step() -> float:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(x.to(device)), labels.to(device))
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return measure(step, seconds)


def ours(folder: Path, provider: str, seconds: float) -> dict[str, list[float]]:
    import sanderling
    from sanderling.training import SGD, TrainingSession

    options = sanderling.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(provider != "cpu")))
    session = TrainingSession(
        folder / "model.onnx",
        "cross_entropy",
        optimizer=SGD(learning_rate=RATE, momentum=MOMENTUM),
        sess_options=options,
        providers=[provider],
    )
    batch = {name: np.load(folder / f"{name}.npy") for name in ("x", "labels")}

    def step() -> float:
        [loss] = session.train_step(batch)
        session.optimizer_step()
        session.reset_gradients()
        return float(loss)

    return measure(step, seconds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.training", description=__doc__)
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--gpu", nargs="+", choices=["webgpu", "cuda"], default=["webgpu"])
    parser.add_argument("--torch", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.torch:
        print(json.dumps(theirs(Path(args.torch[0]), args.torch[1] == "GPU", args.seconds)))
        return 0

    import sanderling

    python = os.environ.get("SANDERLING_EXPORT_PYTHON", sys.executable)
    has_cuda = [python, "-c", "import torch; exit(not torch.cuda.is_available())"]
    on_gpu = sanderling.get_device() == "GPU" and subprocess.call(has_cuda) == 0
    device, random = "GPU" if on_gpu else "CPU", np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        np.save(f"{name}/x.npy", random.standard_normal((args.batch, 3, 224, 224), np.float32))
        np.save(f"{name}/labels.npy", random.integers(1000, size=args.batch))
        command = [python, "-m", "bench.training", f"--seconds={args.seconds}", "--torch"]
        peer = json.loads(subprocess.check_output([*command, name, device]))
        owns = {p: ours(Path(name), p, args.seconds) for p in (args.gpu if on_gpu else ["cpu"])}
    if not on_gpu:
        print("On the CPU, as there is no GPU that both Sanderling and this PyTorch can use.")
    peer_ms = statistics.median(peer["times"])
    print(f"ResNet-18, batch {args.batch}, SGD with momentum. PyTorch: {peer_ms:.1f} ms a step")
    for provider, own in owns.items():
        if not np.allclose(own["losses"], peer["losses"], rtol=1e-3):
            print(f"the losses differ: {own['losses']} against {peer['losses']}", file=sys.stderr)
            return 1
        own_ms = statistics.median(own["times"])
        print(f"{provider}: {own_ms:.1f} ms, a gain of {peer_ms / own_ms:.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
