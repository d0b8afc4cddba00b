"""Feeds a language model its tokens, with the cache kept as each runtime likes it best."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from bench.agreement import Array
from bench.runners import OnnxRuntime, Runner
from bench.suite import PROMPT_TOKENS, Llama


class Decoder(ABC):
    def __init__(self, runner: Runner, llama: Llama) -> None:
        self.runner = runner
        self.llama = llama
        self.device = runner.trial.provider
        self.length = 0
        runner.make_probe()

    def restart(self) -> None:
        self.length = 0

    def feed(self, tokens: Array) -> None:
        """Returns once the logits are computed. They stay where they are."""
        self.length += tokens.shape[1]
        self.start(tokens, "cpu" if tokens.shape[1] == 1 else self.device)
        if tokens.shape[1] > 1 and self.runner.trial.on_gpu:
            self.runner.read_probe()

    @abstractmethod
    def start(self, tokens: Array, logits_device: str) -> None:
        """Runs the model. The logits will be wanted on that device."""

    @abstractmethod
    def logits(self) -> Array:
        """The latest, on the host."""


class GrowingCache(Decoder):
    """Each run's present is the next one's past."""

    def __init__(self, runner: Runner, llama: Llama) -> None:
        super().__init__(runner, llama)
        first = dict.fromkeys(llama.slots, llama.cache(0)) | llama.states()
        self.pasts = [f"past_key_values.{slot}" for slot in first]
        self.binding = runner.session.io_binding()
        for name in ["logits", *(f"present.{slot}" for slot in first)]:
            self.binding.bind_output(name, self.device)
        upload = runner.api.OrtValue.ortvalue_from_numpy
        self.first = [upload(cache, self.device) for cache in first.values()]

    def restart(self) -> None:
        super().restart()
        self.cache = self.first

    def start(self, tokens: Array, logits_device: str) -> None:
        binding = self.binding
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        for name, past in zip(self.pasts, self.cache, strict=True):
            binding.bind_ortvalue_input(name, past)
        binding.bind_output("logits", logits_device)
        self.runner.session.run_with_iobinding(binding)
        self.result, *self.cache = binding.get_outputs()

    def logits(self) -> Array:
        return np.asarray(self.result.numpy())


class SharedCache(Decoder):
    """As ONNX Runtime GenAI does it: past and present are one buffer of a fixed size."""

    def __init__(self, runner: OnnxRuntime, llama: Llama) -> None:
        super().__init__(runner, llama)
        self.captures = runner.captures
        self.states = llama.states()
        first = {slot: llama.cache(PROMPT_TOKENS) for slot in llama.slots} | llama.states()
        self.cache = {slot: self.allocate(cache) for slot, cache in first.items()}
        self.mask = self.allocate(np.zeros((1, PROMPT_TOKENS), np.int64))
        self.by_count: dict[int, tuple[Any, ...]] = {}

    def restart(self) -> None:
        super().restart()
        for slot, state in self.states.items():
            self.cache[slot].update_inplace(state)

    def allocate(self, like: Array) -> Any:
        if self.device == "cpu":
            return self.runner.api.OrtValue.ortvalue_from_numpy(like)
        allocate = self.runner.session.create_ortvalue_from_shape_and_type
        return allocate(like.shape, like.dtype, self.device)

    def prepare(self, tokens: Array) -> tuple[Any, ...]:
        """A captured graph replays on fixed buffers, so each number of tokens has its own."""
        binding, options = self.runner.session.io_binding(), self.runner.api.RunOptions()
        on_host = np.zeros((*tokens.shape, self.llama.vocabulary), self.llama.dtype)
        ids, logits = self.allocate(tokens), self.allocate(on_host)
        binding.bind_ortvalue_output("logits", logits)
        for slot, cache in self.cache.items():
            binding.bind_ortvalue_input(f"past_key_values.{slot}", cache)
            binding.bind_ortvalue_output(f"present.{slot}", cache)
        if self.captures:
            options.add_run_config_entry("gpu_graph_id", str(len(self.by_count) + 1))
            binding.bind_ortvalue_input("input_ids", ids)
            binding.bind_ortvalue_input("attention_mask", self.mask)
        copy = self.runner.api.OrtValue.ortvalue_from_numpy(on_host)
        return binding, options, ids, logits, copy

    def start(self, tokens: Array, logits_device: str) -> None:
        if tokens.size not in self.by_count:
            self.by_count[tokens.size] = self.prepare(tokens)
        binding, options, ids, self.result, self.copy = self.by_count[tokens.size]
        if self.captures:
            ids.update_inplace(tokens)
            self.mask.update_inplace(
                (np.arange(PROMPT_TOKENS)[None] < self.length).astype(np.int64)
            )
        else:
            binding.bind_cpu_input("input_ids", tokens)
            binding.bind_cpu_input("attention_mask", np.ones((1, self.length), np.int64))
        self.runner.session.run_with_iobinding(binding, options)

    def logits(self) -> Array:
        if self.device == "cpu":
            return np.asarray(self.result.numpy())
        self.runner.api.copy_tensors([self.result], [self.copy])
        return np.asarray(self.copy.numpy())


class FixedCache(GrowingCache):
    """Ours, with each present bound onto its past."""

    def __init__(self, runner: Runner, llama: Llama, capacity: int) -> None:
        super().__init__(runner, llama)
        upload = runner.api.OrtValue.ortvalue_from_numpy
        for i, slot in enumerate(llama.slots):
            self.first[i] = upload(llama.cache(capacity), self.device)
            self.binding.bind_ortvalue_output(f"present.{slot}", self.first[i])


def decoder_for(runner: Runner, llama: Llama) -> Decoder:
    return (
        SharedCache(runner, llama)
        if isinstance(runner, OnnxRuntime)
        else GrowingCache(runner, llama)
    )
