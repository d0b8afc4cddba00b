"""Classifies many drawings over a Ray cluster: the one that RAY_ADDRESS names, or else a local one.

A session pickles, so each worker is handed one and opens it on the best device that it has.
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import ray
from ray.util import ActorPool

import sanderling

MODEL = Path(__file__).parents[1] / "shapes/shapes.onnx"
WORKERS, BATCHES, BATCH = 2, 16, 64

Images = npt.NDArray[np.float32]


class Worker:
    def __init__(self, session: sanderling.InferenceSession) -> None:
        self.session = session

    def classify(self, images: Images) -> npt.NDArray[np.intp]:
        [scores] = self.session.run(None, {self.session.get_inputs()[0].name: images})
        return np.asarray(scores.argmax(axis=1))


def squares(random: np.random.Generator) -> Images:
    images = np.zeros((BATCH, 1, 32, 32), np.float32)
    for image, first in zip(images[:, 0], random.integers(3, 9, BATCH), strict=True):
        image[first:-first, first:-first] = 1
        image[first + 1 : -first - 1, first + 1 : -first - 1] = 0
    return images


def main() -> None:
    options = sanderling.SessionOptions()
    options.intra_op_num_threads = 1  # Ray gives each worker one core.
    # From bytes, so that the model travels with it: other machines may not have the file.
    session = sanderling.InferenceSession(MODEL.read_bytes(), options)
    random = np.random.default_rng(0)
    batches = [squares(random) for _ in range(BATCHES)]

    with ray.init(include_dashboard=False):
        pool = ActorPool([ray.remote(Worker).remote(session) for _ in range(WORKERS)])
        answers = np.concatenate([*pool.map(lambda worker, x: worker.classify.remote(x), batches)])

    alone = np.concatenate([Worker(session).classify(images) for images in batches])
    print(f"{len(answers)} drawings on {WORKERS} workers, {(answers == alone).sum()} as on one")


if __name__ == "__main__":
    main()
