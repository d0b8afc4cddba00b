"""Writes a language case: its models, its tokens, and ORT's exact logits for some of them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from bench.agreement import Array
from bench.gguf_llama import save_gguf
from bench.llama import CapturableWriter, Writer
from bench.suite import CHECKED_PLACES, IDLE_MODEL, LONG_REPEATS, PROMPT_TOKENS, Case, Llama


def save(model: onnx.ModelProto, path: Path) -> None:
    data = path.with_suffix(".data")
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=data.name)


def export_llama(case: Case, llama: Llama, folder: Path) -> None:
    tokens = np.random.default_rng(0).integers(llama.vocabulary, size=(1, PROMPT_TOKENS))
    np.savez(case.inputs(folder), input_ids=tokens)

    def logits_of(model: onnx.ModelProto, prompt: Array) -> Array:
        feed = {"input_ids": prompt, "attention_mask": np.ones_like(prompt)}
        feed |= {f"past_key_values.{slot}": llama.cache(0) for slot in llama.slots}
        feed |= {f"past_key_values.{slot}": state for slot, state in llama.states().items()}
        session = onnxruntime.InferenceSession(model.SerializeToString())
        return np.asarray(session.run(["logits"], feed)[0][0])

    unrounded = replace(llama, accuracy_level=0)
    exact = Writer(unrounded).model()
    expected = {"logits": logits_of(exact, tokens)[CHECKED_PLACES]}
    if llama.is_plain:
        save_gguf(exact, llama, tokens, case.model(folder).with_suffix(".gguf"))
        last_row = Writer(unrounded).model(last_row=True)
        expected["after_long"] = logits_of(last_row, np.tile(tokens, LONG_REPEATS))
    np.savez(case.outputs(folder), allow_pickle=False, **expected)

    idle = '<ir_version: 10, opset_import: ["": 21]> g (float[4] x) => (float[4] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(idle), folder / IDLE_MODEL)
    save(CapturableWriter(llama).model(), case.capturable_model(folder))
    if llama.is_plain:
        save(Writer(llama).model(last_row=True), case.last_row_model(folder))
    save(Writer(llama).model(), case.model(folder))
