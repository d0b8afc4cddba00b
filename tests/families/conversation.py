"""Feeds a prompt and further tokens to a decoder of the model builder, on either runtime."""

import numpy as np
import onnx
from onnx import helper

# They pass a window of 6, a short rotation of 10 and a sparse block of 16.
STEPS = 9, 1, 1, 24, 1, 1
CAPACITY, SLIDING_CAPACITY = 48, 8
HIDDEN = 128
TOKENS = np.random.default_rng(0).integers(3, 96, (1, sum(STEPS)))


def dtype_of(info):
    return helper.tensor_dtype_to_np_dtype(info.type.tensor_type.elem_type)


class Conversation:
    """If `fixed`, its caches of keys and values have room for all tokens from the start."""

    def __init__(self, path, fixed=False, steps=STEPS):
        self.steps = steps
        self.graph = onnx.load(path, load_external_data=False).graph
        self.inputs = {info.name: info for info in self.graph.input}
        self.is_sparse = any(node.op_type == "SparseAttention" for node in self.graph.node)
        self.fixed = fixed or self.is_sparse
        self.first_state = {name: self.empty(name) for name in self.inputs if "past" in name}

    def head_size(self, cache):
        node = next(node for node in self.graph.node if cache in node.input)
        results = [info for info in self.graph.value_info if info.name == node.output[0]]
        width = results[0].type.tensor_type.shape.dim[-1].dim_value if results else HIDDEN
        return width // helper.get_node_attr_value(node, "num_heads")

    def empty(self, name):
        lengths = {"batch_size": 1, "past_sliding_length": SLIDING_CAPACITY}
        lengths["past_sequence_length"] = CAPACITY * self.fixed
        shape = [
            self.head_size(name)
            if axis.dim_param == "kv_cache_dim"
            else lengths.get(axis.dim_param, axis.dim_value)
            for axis in self.inputs[name].type.tensor_type.shape.dim
        ]
        return np.zeros(shape, dtype_of(self.inputs[name]))

    def feeds(self):
        """Of each step, without the caches."""
        for count, end in zip(self.steps, np.cumsum(self.steps), strict=True):
            tokens, places = TOKENS[:, end - count : end], np.arange(end - count, end)[None]
            if "position_ids" in self.inputs:
                rank = len(self.inputs["position_ids"].type.tensor_type.shape.dim)
                places = places if rank == 2 else np.stack([places, places // 2, places % 5])
            offered = {"input_ids": tokens, "position_ids": places}
            offered["attention_mask"] = np.ones((1, end))
            offered["inputs_embeds"] = np.sin(tokens[..., None] * np.arange(1, HIDDEN + 1)).astype(
                "f2"
            )
            yield {
                name: offered[name].astype(dtype_of(info))
                for name, info in self.inputs.items()
                if name in offered
            }

    @staticmethod
    def present_of(past):
        return past.replace("past_key_values", "past").replace("past", "present")

    def cases(self, oracle):
        """The inputs and logits of each step, with caches that pass through NumPy."""
        state = self.first_state
        for feed in self.feeds():
            logits, *presents = oracle.run(["logits", *map(self.present_of, state)], feed | state)
            yield feed | state, logits
            state = dict(zip(state, presents, strict=True))

    def logits(self, runtime, session, device="cpu"):
        """Of each step. The caches stay with the runtime."""
        value_of = runtime.OrtValue.ortvalue_from_numpy
        state = {name: value_of(x.copy(), device) for name, x in self.first_state.items()}
        for feed in self.feeds():
            binding = session.io_binding()
            for name, x in feed.items():
                binding.bind_cpu_input(name, x)
            binding.bind_output("logits")
            for name, value in state.items():
                binding.bind_ortvalue_input(name, value)
                if self.fixed and name.startswith("past_key_values"):
                    binding.bind_ortvalue_output(self.present_of(name), value)
                else:
                    binding.bind_output(self.present_of(name), device)
            session.run_with_iobinding(binding)
            logits, *presents = binding.get_outputs()
            state = dict(zip(state, presents, strict=True))
            yield logits.numpy().copy()
