"""Runs a transformer's decoder step by step, with its cache left where it is computed."""

from typing import Any

import numpy as np
import numpy.typing as npt

import sanderling as ort

Array = npt.NDArray[Any]
PAST, PRESENT = "past_key_values", "present"


class Decoder:
    """A present that comes back as the next past grows in place."""

    def __init__(
        self,
        session: ort.InferenceSession,
        heads: int,
        head_size: int,
        options: ort.RunOptions | None = None,
    ) -> None:
        self.session, self.options = session, options
        self.device = session.get_providers()[0].removesuffix("ExecutionProvider").lower()
        self.types = {value.name: value.type for value in session.get_inputs()}
        self.length = 0
        # Those of the model's inputs that stay from one step to the next.
        self.kept: dict[str, ort.OrtValue] = {}
        for name, kind in self.types.items():
            if name.startswith(PAST):
                dtype = np.float16 if kind == "tensor(float16)" else np.float32
                self.keep(name, np.zeros((1, heads, 0, head_size), dtype))

    def keep(self, name: str, array: Array) -> None:
        self.kept[name] = ort.OrtValue.ortvalue_from_numpy(array, self.device)

    def step(self, tokens: list[int]) -> Array:
        """The logits of the token that follows these."""
        start, self.length = self.length, self.length + len(tokens)
        offered: dict[str, Array] = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, self.length), np.int64),
            "position_ids": np.arange(start, self.length, dtype=np.int64)[None],
            "use_cache_branch": np.array([start > 0]),
        }
        binding = self.session.io_binding()
        for name in offered.keys() & self.types.keys():
            binding.bind_cpu_input(name, offered[name])
        for name, value in self.kept.items():
            binding.bind_ortvalue_input(name, value)

        # What attends to an encoder's output is computed once, in the first step.
        pasts = [name for name in self.kept if name.startswith(PAST)]
        pasts = [name for name in pasts if start == 0 or ".encoder." not in name]
        binding.bind_output("logits", "cpu")
        for name in pasts:
            binding.bind_output(name.replace(PAST, PRESENT), self.device)
        self.session.run_with_iobinding(binding, self.options)
        logits, *presents = binding.get_outputs()
        self.kept.update(zip(pasts, presents, strict=True))
        return np.asarray(logits.numpy()[0, -1], np.float32)
