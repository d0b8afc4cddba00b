"""The published models that are raced, and an input for each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from bench.agreement import Array
from bench.zoo import MINILM, OCR, Zoo

Sample = tuple[Path, dict[str, Array]]


def minilm(file: str) -> Sample:
    ids = np.random.default_rng(0).integers(1000, 10000, (1, 128))
    text = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return Zoo().from_hub(MINILM, f"onnx/{file}.onnx"), text


def ocr(stage: str, height: int, width: int) -> Sample:
    # Dark bars on white, which both models take for text.
    dark_columns = np.random.default_rng(0).random(width) < 0.5
    bars = (np.arange(height)[:, None] % 48 // 16 == 1) & dark_columns
    page = np.tile(1 - 2 * bars.astype(np.float32), (1, 3, 1, 1))
    return Zoo().from_npm(OCR, f"assets/ch_PP-OCRv4_{stage}_infer.onnx"), {"x": page}


PUBLISHED: dict[str, Callable[[], Sample]] = {
    "minilm-q8": partial(minilm, "model_quantized"),
    "ocr-det": partial(ocr, "det", 480, 640),
    "ocr-rec": partial(ocr, "rec", 48, 320),
}
