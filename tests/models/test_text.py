"""MiniLM, a sentence encoder, in each precision that it is shipped in."""

import numpy as np
import pytest

from bench import agreement
from bench.zoo import MINILM

SIZES = [(2, 9), (3, 24), (5, 4)]
START, END = 101, 102
# The small birds run along the edge of the sea, and they look for food in the wet sand when each
# wave goes back down the beach.
WORDS = [
    *(1996, 2235, 5055, 2448, 2247, 1996, 3341, 1997, 1996, 2712, 1010, 1998, 2027, 2298, 2005),
    *(2833, 1999, 1996, 4954, 5472, 2043, 2169, 4400, 3632, 2067, 2091, 1996, 3509, 1012),
]


def sentences(batch, length):
    """Passages of real text, each shorter than the one before and padded to the length."""
    ids = np.zeros((batch, length), np.int64)
    for index, row in enumerate(ids):
        words = WORDS[index:][: max(0, length - 2 - index)]
        tokens = [START, *words, END][:length]
        row[: len(tokens)] = tokens
    mask = (ids > 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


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
    # This file is chaotic: if one activation in an early layer rounds the other way, the output
    # moves by about a tenth. ONNX Runtime differs from itself by up to 0.12 between two of its
    # optimisation levels. So most inputs must agree, and none may be much further off than that.
    minilm = pair(zoo.from_hub(MINILM, "onnx/model_quantized.onnx"), tolerance=0.2)
    minilm.check_sizes(sentences(batch, length) for batch in (2, 3) for length in range(5, 11))
    assert np.median(minilm.differences) < agreement.DYNAMIC_INT8


@pytest.mark.slow
def test_minilm_q4(zoo, pair):
    minilm = pair(zoo.exported("minilm_q4"), agreement.FOUR_BIT)
    minilm.check_sizes(sentences(*size) for size in SIZES)
