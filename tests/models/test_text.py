"""MiniLM, a sentence encoder, in each precision that it is shipped in."""

import numpy as np
import pytest

from bench import agreement

MINILM = "Xenova/all-MiniLM-L6-v2"
SIZES = [(2, 9), (3, 24), (5, 4)]


def sentences(batch, length):
    """Random words, with every row but the first padded to the length."""
    random = np.random.default_rng([batch, length])
    lengths = np.append(length, random.integers(1, length + 1, batch - 1))
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {
        "input_ids": random.integers(2000, 30000, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": np.zeros_like(mask),
    }


def test_minilm_compiles_once_for_twenty_sizes(zoo, pair):
    minilm = pair(zoo.from_hub(MINILM, "onnx/model.onnx"))
    sizes = [(batch, length) for length in (6, 2, 17, 3, 9) for batch in (3, 2, 5, 4)]
    minilm.check_sizes(sentences(*size) for size in sizes)
    assert minilm.session.get_statistics().compiles == 1


def test_minilm_with_one_sentence_or_one_token(zoo, pair):
    minilm = pair(zoo.from_hub(MINILM, "onnx/model.onnx"))
    for size in [(1, 7), (1, 1), (2, 1), (2, 7)]:
        minilm.check(sentences(*size))


@pytest.mark.slow
def test_minilm_f16(zoo, pair):
    minilm = pair(zoo.exported("minilm_f16"), agreement.FLOAT16)
    minilm.check_sizes(sentences(*size) for size in SIZES)


@pytest.mark.slow
def test_minilm_int8(zoo, pair):
    minilm = pair(zoo.from_hub(MINILM, "onnx/model_quantized.onnx"), agreement.DYNAMIC_INT8)
    minilm.check_sizes(sentences(*size) for size in SIZES)


@pytest.mark.slow
def test_minilm_q4(zoo, pair):
    minilm = pair(zoo.exported("minilm_q4"), agreement.FOUR_BIT)
    minilm.check_sizes(sentences(*size) for size in SIZES)
