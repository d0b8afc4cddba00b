"""One small Llama in each of the forms that exporters give it, and a way to feed one."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper

from bench import agreement
from bench.llama import Writer
from bench.suite import Llama
from sanderling import OrtValue

TINY = Llama(2, 4, 2, 16, intermediate=96, vocabulary=50, dtype="float32", accuracy_level=0)


class SeparateProjections(Writer):
    """As most models for transformers.js are: Q, K and V apart, and rotated by position_ids."""

    def inputs(self):
        positions = helper.make_tensor_value_info("position_ids", TensorProto.INT64, [None, None])
        return [*super().inputs(), positions]

    def rotated(self, x):
        return self.node(".RotaryEmbedding", x, "position_ids", *self.rotary)

    def project(self, x):
        llama = self.llama
        counts = llama.heads, llama.kv_heads, llama.kv_heads
        q, k, v = (self.linear(x, llama.hidden, heads * llama.head_size) for heads in counts)
        return self.rotated(q), self.rotated(k), v

    def attention(self, x, layer):
        pasts, presents = cache_names(layer)
        return self.node(
            ".GroupQueryAttention",
            *(*self.project(x), *pasts, self.last_places, self.total),
            outputs=["?", *presents],
            num_heads=self.llama.heads,
            kv_num_heads=self.llama.kv_heads,
        )


class RepeatedHeads(SeparateProjections):
    """MultiHeadAttention, after a Concat with the past and a copy of each head for its group."""

    def numbers(self, *values):
        return self.constant(np.array(values))

    def repeated(self, x, past, present):
        llama = self.llama
        by_head = self.node("Reshape", x, self.numbers(0, 0, llama.kv_heads, llama.head_size))
        new = self.node("Transpose", by_head, perm=[0, 2, 1, 3])
        self.node("Concat", past, new, outputs=[present], axis=2)
        group = self.numbers(1, 1, llama.heads // llama.kv_heads, 1, 1)
        copies = self.node("Expand", self.node("Unsqueeze", present, self.numbers(2)), group)
        return self.node("Reshape", copies, self.numbers(0, llama.heads, -1, llama.head_size))

    def causal_mask(self):
        length = self.node("Cast", self.total, to=TensorProto.INT64)
        keys = self.node("Range", self.constant(np.array(0)), length, self.constant(np.array(1)))
        queries = self.node("Unsqueeze", "position_ids", self.numbers(1, 3))
        hidden, seen = (self.constant(np.array(x, self.llama.dtype)) for x in (-np.inf, 0))
        return self.node("Where", self.node("Greater", keys, queries), hidden, seen)

    def attention(self, x, layer):
        q, *new = self.project(x)
        k, v = map(self.repeated, new, *cache_names(layer))
        mask = self.causal_mask()
        return self.node(".MultiHeadAttention", q, k, v, "", "", mask, num_heads=self.llama.heads)


class StandardAttention(RepeatedHeads):
    """ONNX's own operator."""

    def attention(self, x, layer):
        pasts, presents = cache_names(layer)
        return self.node(
            "Attention",
            *(*self.project(x), self.causal_mask(), *pasts),
            outputs=["?", *presents],
            q_num_heads=self.llama.heads,
            kv_num_heads=self.llama.kv_heads,
        )


FORMS = [Writer, SeparateProjections, RepeatedHeads, StandardAttention]


def cache_names(layer):
    prefixes = "past_key_values", "present"
    return [[f"{prefix}.{layer}.{part}" for part in ("key", "value")] for prefix in prefixes]


class Feeder:
    """Runs a language model here and on ONNX Runtime's CPU, and holds the logits to agree."""

    def __init__(self, session, model, provider, llama, tolerance=agreement.FLOAT32):
        self.session, self.llama, self.tolerance = session, llama, tolerance
        self.device = provider.partition("-")[0]
        source = model.SerializeToString() if hasattr(model, "SerializeToString") else model
        self.oracle = onnxruntime.InferenceSession(source)
        self.pasts = [f"past_key_values.{slot}" for slot in llama.slots]
        self.presents = [f"present.{slot}" for slot in llama.slots]

    def start(self, batch=1):
        """A state is our cache and ONNX Runtime's."""
        empty = [self.llama.cache(0, batch)] * len(self.pasts)
        return [OrtValue.ortvalue_from_numpy(x, self.device) for x in empty], empty

    def feed(self, state, tokens, mask=None):
        """Returns the next state. Keeps both runtimes' logits."""
        ours, theirs = state
        tokens = np.atleast_2d(tokens)
        start = theirs[0].shape[2]
        positions = np.arange(start, start + tokens.shape[1])
        offered = {
            "input_ids": tokens,
            "attention_mask": np.ones((len(tokens), positions[-1] + 1), np.int64)
            if mask is None
            else mask,
            "position_ids": np.tile(positions, (len(tokens), 1)),
        }
        feed = {x.name: offered[x.name] for x in self.oracle.get_inputs() if x.name in offered}

        binding = self.session.io_binding()
        for name, array in feed.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("logits")
        for past, present, value in zip(self.pasts, self.presents, ours, strict=True):
            binding.bind_ortvalue_input(past, value)
            binding.bind_output(present, self.device)
        self.session.run_with_iobinding(binding)
        logits, *ours = binding.get_outputs()
        self.logits = logits.numpy()

        feed |= zip(self.pasts, theirs, strict=True)
        self.expected, *theirs = self.oracle.run(["logits", *self.presents], feed)
        assert agreement.difference(self.logits, self.expected) < self.tolerance, positions
        return ours, theirs

    def check_cache(self, state):
        for ours, theirs in zip(*state, strict=True):
            assert agreement.difference(ours.numpy(), theirs) < self.tolerance
