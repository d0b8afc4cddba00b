"""Image classifiers, a detector and an encoder exported from PyTorch, and PP-OCR."""

import numpy as np
import pytest

from bench.zoo import OCR

pytestmark = pytest.mark.slow

HELLO = [
    "#...#.#####.#.....#......###.",
    "#...#.#.....#.....#.....#...#",
    "#...#.#.....#.....#.....#...#",
    "#####.####..#.....#.....#...#",
    "#...#.#.....#.....#.....#...#",
    "#...#.#.....#.....#.....#...#",
    "#...#.#####.#####.#####..###.",
]


def pictures(batch, height, width):
    """Patches of colour under a little noise, in the range of a normalised photograph."""
    random = np.random.default_rng([batch, height, width])
    patches = random.normal(size=(batch, 3, height, width))
    patches = patches[:, :, np.arange(height) // 16][..., np.arange(width) // 16]
    return (patches + 0.1 * random.normal(size=patches.shape)).astype(np.float32)


def pages(batch, height, width):
    """A black word on white paper, further to the right on each page."""
    ink = np.kron([[dot == "#" for dot in row] for row in HELLO], np.ones((4, 3)))
    paper = np.ones((batch, 3, height, width), np.float32)
    top = (height - len(ink)) // 2
    for index, page in enumerate(paper):
        left = 8 + 5 * index
        page[:, top : top + ink.shape[0], left : left + ink.shape[1]] -= 2 * ink
    return paper


@pytest.mark.parametrize(
    ("recipe", "sizes"),
    [
        ("resnet50", [(2, 96, 128), (3, 75, 70), (1, 224, 224)]),
        ("vit", [(1, 224, 224)]),
        ("densenet", [(2, 64, 96), (3, 75, 70), (1, 128, 128)]),
        ("detr", [(2, 96, 64), (2, 75, 110), (1, 128, 160)]),
        ("sam_encoder", [(2, 256, 256), (1, 256, 256)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_exported_from_pytorch(zoo, pair, recipe, sizes):
    model = pair(zoo.exported(recipe))
    model.check_sizes({"images": pictures(*size)} for size in sizes if size[0] > 1)
    # An axis of length one can broadcast, so it may be compiled for separately.
    model.check_sizes({"images": pictures(*size)} for size in sizes if size[0] == 1)


def test_ocr_detection(zoo, pair):
    detector = pair(zoo.from_npm(OCR, "assets/ch_PP-OCRv4_det_infer.onnx"))
    sizes = [(1, 64, 128), (1, 160, 192), (1, 96, 256)]
    outputs = detector.check_sizes({"x": pages(*size)} for size in sizes)
    outputs.append(detector.check({"x": pages(2, 64, 160)}))
    for (text,) in outputs:
        assert text[0, 0, text.shape[2] // 2, 50] > 0.5 > text[0, 0, 0, -1]


def test_ocr_recognition(zoo, pair):
    reader = pair(zoo.from_npm(OCR, "assets/ch_PP-OCRv4_rec_infer.onnx"))
    outputs = reader.check_sizes({"x": pages(*size)} for size in [(2, 48, 112), (3, 48, 131)])
    outputs.append(reader.check({"x": pages(1, 48, 320)}))
    for (scores,) in outputs:
        # Class 0 is the blank between characters, and HELLO has four different letters.
        assert len(set(scores[0].argmax(axis=-1)) - {0}) == 4
