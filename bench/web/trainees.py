"""Writes the networks of the training race as artifacts: python -m bench.web.trainees FOLDER"""

import json
import sys
from pathlib import Path

import onnx

from bench import artifacts, trainees

# Each with its batch size.
NETWORKS = {
    "MLP 784-512-512-10": (trainees.mlp(784, 512, 10), 64),
    "CNN 28 px, 16 and 32 channels": (trainees.cnn(28, 16, 10, 1, norm=False), 32),
    "CNN with BatchNorm 32 px, 32 and 64 channels": (trainees.cnn(32, 32, 10), 32),
    "Transformer, 2 layers of 128, 32 tokens": (trainees.transformer(32, 128, 2, 1000, 10), 16),
}


def main(root: Path) -> None:
    listed = []
    for number, (title, (model, size)) in enumerate(NETWORKS.items()):
        folder = root / str(number)
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(model, folder / "model.onnx")
        artifacts.generate(folder / "model.onnx", folder, "cross_entropy", "adamw")
        [batch] = trainees.batches(model, 1, size)
        feeds = {name: [x.dtype.name, x.ravel().tolist(), x.shape] for name, x in batch.items()}
        (folder / "batch.json").write_text(json.dumps(feeds))
        listed.append(f"{title}, batch {size}")
    (root / "titles.json").write_text(json.dumps(listed))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
