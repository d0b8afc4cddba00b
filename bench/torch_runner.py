"""The ceiling: PyTorch with NVIDIA's own libraries, replaying a CUDA graph."""

from pathlib import Path

import torch

from bench.agreement import Array
from bench.recipes import Traced, recipe_for
from bench.runners import Runner
from bench.suite import CASES


class Torch(Runner):
    def open(self, model: Path) -> None:
        """Builds the network that was exported to `model`."""
        case = CASES[self.trial.case]
        torch.set_grad_enabled(False)
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False  # That is no float32, and would not agree.
        network = Traced(recipe_for(case)).eval()
        if hasattr(network.network, "set_attn_implementation"):
            network.network.set_attn_implementation("sdpa")
        network.to("cuda", torch.float16 if case.float16 else torch.float32)
        if case.float16:
            network.to(memory_format=torch.channels_last)
        self.values = [torch.from_numpy(array).cuda() for array in self.inputs.values()]
        for _ in range(3):
            network(*self.values)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            results = network(*self.values)
        self.results = results if isinstance(results, list) else [results]
        self.session = network

    def run_host_to_host(self) -> list[Array]:
        for value, array in zip(self.values, self.inputs.values(), strict=True):
            value.copy_(torch.from_numpy(array))
        self.graph.replay()
        return self.outputs_on_gpu()

    def bind_on_gpu(self) -> None:
        """They are there already."""

    def make_probe(self) -> None:
        """CUDA can wait without one."""

    def read_probe(self) -> None:
        torch.cuda.synchronize()

    def run_on_gpu(self) -> None:
        self.graph.replay()
        self.read_probe()

    def outputs_on_gpu(self) -> list[Array]:
        return [result.cpu().numpy() for result in self.results]
