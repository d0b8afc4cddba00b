"""OpenVINO and llama.cpp, which run in the environment of peers.yml."""

import os
import sys
from pathlib import Path

import numpy as np

from bench.agreement import Array
from bench.decoders import Decoder
from bench.runners import Runner
from bench.suite import LONG_REPEATS, PROMPT_TOKENS


class HostRunner(Runner):
    """It takes no data on a GPU."""

    def bind_on_gpu(self) -> None:
        raise NotImplementedError

    def read_probe(self) -> None:
        """Its calls return only when they are done."""

    def make_probe(self) -> None:
        """So it needs none."""


class OpenVino(HostRunner):
    def open(self, model: Path) -> None:
        # Without this package, importing it reports nothing to Intel.
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        # Left to itself, it would compute in bfloat16 where the processor has that.
        config = {
            "INFERENCE_PRECISION_HINT": "f32",
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_NUM_THREADS": self.trial.threads,
        }
        self.session = openvino.Core().compile_model(model, "CPU", config).create_infer_request()

    def run_host_to_host(self) -> list[Array]:
        outputs = self.session.infer(self.inputs, share_inputs=True, share_outputs=True)
        return list(outputs.values())


class LlamaCpp(HostRunner):
    def open(self, model: Path) -> None:
        import llama_cpp

        if self.trial.on_gpu and not llama_cpp.llama_supports_gpu_offload():
            raise RuntimeError("it was compiled without CMAKE_ARGS=-DGGML_VULKAN=on")
        self.api = llama_cpp
        threads = self.trial.threads or len(os.sched_getaffinity(0))
        self.session = llama_cpp.Llama(
            str(model.with_suffix(".gguf")),
            n_gpu_layers=-1 if self.trial.on_gpu else 0,
            n_ctx=LONG_REPEATS * PROMPT_TOKENS,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=self.trial.options["flash"] == "1",
            verbose=False,
        )


class LlamaCppDecoder(Decoder):
    """It computes the logits of the last token alone."""

    def restart(self) -> None:
        super().restart()
        self.runner.session.reset()

    def start(self, tokens: Array, logits_device: str) -> None:
        self.runner.session.eval(tokens[0].tolist())
        self.row = self.runner.api.llama_get_logits_ith(self.runner.session.ctx, -1)

    def logits(self) -> Array:
        row = np.ctypeslib.as_array(self.row, (1, 1, self.llama.vocabulary))
        return row.astype(self.llama.dtype, copy=False)
