"""Names the shape in a drawing: 32 lines of 32 characters, in which `#` is ink.

python examples/shapes/classify.py [DRAWING]
"""

import statistics
import sys
import time
from itertools import zip_longest
from pathlib import Path

import numpy as np
import numpy.typing as npt

import sanderling as ort

HERE = Path(__file__).parent
SIZE = 32
RUNS = 100


def read_drawing(path: Path) -> npt.NDArray[np.float32]:
    image = np.zeros((SIZE, SIZE), np.float32)
    for row, line in zip(image, path.read_text().splitlines(), strict=False):
        row[:] = [character == "#" for character in line[:SIZE].ljust(SIZE)]
    return image


def picture(image: npt.NDArray[np.float32]) -> list[str]:
    """Two rows of pixels to a line, which makes them about square."""
    cells = (image[0::2] + 2 * image[1::2]).astype(int)
    lines = ["│" + "".join(" ▀▄█"[cell] for cell in row) + "│" for row in cells]
    return [f"┌{'─' * SIZE}┐", *lines, f"└{'─' * SIZE}┘"]


def main() -> None:
    image = read_drawing(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE / "drawing.txt")
    # Best first, so a hardware GPU is used if there is one, small though this model is.
    providers = ort.get_available_providers()
    session = ort.InferenceSession(HERE / "shapes.onnx", providers=providers)

    milliseconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        (probabilities,) = session.run(None, {"image": image[None, None]})
        milliseconds.append(1000 * (time.perf_counter() - start))

    labels = session.get_modelmeta().custom_metadata_map["labels"].split()
    ranking = sorted(zip(probabilities[0], labels, strict=True), reverse=True)
    report = [
        "",
        f"Answer  {ranking[0][1]}",
        "",
        *(f"{label:9}{chance:6.1%} {'█' * round(20 * chance)}" for chance, label in ranking),
        "",
        f"Device  {session.get_device_name()}",
        f"        {session.get_providers()[0]}",
        f"Time    {statistics.median(milliseconds):.3f} ms, the median of {RUNS} runs",
        f"        {milliseconds[0]:.3f} ms for the first",
    ]
    for left, right in zip_longest(picture(image), report, fillvalue=""):
        print(f"{left}  {right}".rstrip())


if __name__ == "__main__":
    main()
