"""The runtimes behind one interface. Each is imported only in the process that times it."""

import ctypes
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import numpy as np

from bench.agreement import Array
from bench.suite import CASES, open_axes
from bench.trial import Trial


class Runner(ABC):
    """Constructing one imports its runtime, which is not timed."""

    api: Any
    session: Any
    binding: Any
    captures = False

    def __init__(self, trial: Trial, inputs: dict[str, Array]) -> None:
        self.trial = trial
        self.inputs = inputs

    @abstractmethod
    def open(self, model: Path) -> None:
        """Creates the session."""

    def run_host_to_host(self) -> list[Array]:
        return list(self.session.run(None, self.inputs))

    @abstractmethod
    def bind_on_gpu(self) -> None:
        """Puts the inputs on the GPU, and asks for the outputs to stay there."""

    @abstractmethod
    def make_probe(self) -> None:
        """Puts four bytes on the session's device."""

    @abstractmethod
    def read_probe(self) -> None:
        """Copies them from the GPU. They come only after all the work queued before."""

    def run_on_gpu(self) -> None:
        self.session.run_with_iobinding(self.binding)
        self.read_probe()

    def outputs_on_gpu(self) -> list[Array]:
        return list(self.binding.copy_outputs_to_cpu())


class Sanderling(Runner):
    def __init__(self, trial: Trial, inputs: dict[str, Array]) -> None:
        import sanderling

        super().__init__(trial, inputs)
        self.api = sanderling

    def open(self, model: Path) -> None:
        options = self.api.SessionOptions()
        options.intra_op_num_threads = self.trial.threads
        if self.trial.on_gpu:
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        named = [(self.trial.provider, self.trial.options)]
        providers = None if self.trial.provider == "default" else named
        self.session = self.api.InferenceSession(model, options, providers)

    def bind_on_gpu(self) -> None:
        upload = self.api.OrtValue.ortvalue_from_numpy
        self.binding = self.session.io_binding()
        for name, array in self.inputs.items():
            self.binding.bind_ortvalue_input(name, upload(array, self.trial.provider))
        for output in self.session.get_outputs():
            self.binding.bind_output(output.name, self.trial.provider)
        self.make_probe()

    def make_probe(self) -> None:
        zero = np.zeros(1, np.float32)
        self.probe = self.api.OrtValue.ortvalue_from_numpy(zero, self.trial.provider)

    def read_probe(self) -> None:
        self.probe.numpy()


class OnnxRuntime(Runner):
    def __init__(self, trial: Trial, inputs: dict[str, Array]) -> None:
        import onnxruntime

        super().__init__(trial, inputs)
        self.api = onnxruntime
        self.captures = trial.options.get("enableGraphCapture") == "1"
        self.binding = None
        onnxruntime.set_default_logger_severity(3)
        if trial.on_gpu:
            import onnxruntime_ep_webgpu

            # The provider's own search path leaves out the environment, so load Vulkan for it.
            ctypes.CDLL("libvulkan.so.1")
            # Without this the provider is listed only if ORT finds a graphics card under /sys.
            os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
            library = onnxruntime_ep_webgpu.get_library_path()
            onnxruntime.register_execution_provider_library("webgpu", library)

    def open(self, model: Path) -> None:
        options = self.api.SessionOptions()
        options.intra_op_num_threads = self.trial.threads
        options.enable_mem_pattern = not self.captures
        if CASES[self.trial.case].is_open:  # It captures a graph only if it is told the sizes.
            for name, axes in open_axes(self.inputs).items():
                for axis, dimension in axes.items():
                    size = self.inputs[name].shape[axis]
                    options.add_free_dimension_override_by_name(dimension, size)
        if self.trial.on_gpu:
            gpus = [d for d in self.api.get_ep_devices() if d.ep_name == "WebGpuExecutionProvider"]
            options.add_provider_for_devices(gpus[:1], self.trial.options)
        # A GPU that fails must fail the trial, not have the CPU timed in its name.
        self.session = self.api.InferenceSession(model, options, enable_fallback=False)

    def run_host_to_host(self) -> list[Array]:
        if not self.captures:
            return super().run_host_to_host()
        # A captured graph replays on fixed buffers, so its caller copies to and from them.
        if self.binding is None:
            self.bind_on_gpu()
        else:
            self.upload()
        self.session.run_with_iobinding(self.binding)
        return self.outputs_on_gpu()

    def bind_on_gpu(self) -> None:
        if self.binding is not None:
            return
        allocate = self.session.create_ortvalue_from_shape_and_type
        self.binding = self.session.io_binding()
        self.values = {
            name: allocate(x.shape, x.dtype, "webgpu") for name, x in self.inputs.items()
        }
        for name, value in self.values.items():
            self.binding.bind_ortvalue_input(name, value)
        right = np.load(CASES[self.trial.case].outputs(Path(self.trial.folder))).values()
        for output, like in zip(self.session.get_outputs(), right, strict=True):
            value = allocate(like.shape, like.dtype, "webgpu")
            self.binding.bind_ortvalue_output(output.name, value)
        self.make_probe()
        self.upload()

    def make_probe(self) -> None:
        if self.trial.on_gpu:
            self.probe = self.session.create_ortvalue_from_shape_and_type([1], np.float32, "webgpu")
            self.probe_copy = self.api.OrtValue.ortvalue_from_numpy(np.zeros(1, np.float32))

    def upload(self) -> None:
        for name, array in self.inputs.items():
            self.values[name].update_inplace(array)

    def read_probe(self) -> None:
        self.api.copy_tensors([self.probe], [self.probe_copy])
