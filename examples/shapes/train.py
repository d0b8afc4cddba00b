"""Trains shapes.onnx, a small convolutional network, on outlines that this script draws.

It takes about a minute on one core, and needs PyTorch:

    make export-env && .env-export/bin/python examples/shapes/train.py
"""

from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
import torch
from torch import nn

Points = npt.NDArray[np.complex128]

SIZE = 32
STEPS = 1200
BATCH = 48


def polygon(corners: int, inner_radius: float = 1.0) -> Points:
    """Corners in the complex plane, every second one at `inner_radius`."""
    index = np.arange(corners)
    return np.where(index % 2, inner_radius, 1.0) * np.exp(2j * np.pi * index / corners)


def heart() -> Points:
    t = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    height = 13 * np.cos(t) - 5 * np.cos(2 * t) - 2 * np.cos(3 * t) - np.cos(4 * t)
    return np.asarray((16 * np.sin(t) ** 3 - 1j * (height + 2)) / 17, np.complex128)


OUTLINES = {
    "circle": polygon(24),
    "square": polygon(4),
    "triangle": polygon(3),
    "star": polygon(10, inner_radius=0.42),
    "heart": heart(),
}


def draw(corners: Points, random: np.random.Generator) -> npt.NDArray[np.float32]:
    """The outline turned, stretched and moved, with an unsteady pen and a few stray dots."""
    corners = corners + 0.025 * random.normal(size=(len(corners), 2)) @ [1, 1j]
    corners = corners * np.exp(2j * np.pi * random.random()) * random.uniform(9, 15)
    corners = corners.real * random.uniform(0.85, 1.15) + 1j * corners.imag
    corners = corners + (SIZE / 2 + random.uniform(-2, 2, 2)) @ [1, 1j]
    pen = np.linspace(corners, np.roll(corners, 1), 300 // len(corners)).ravel()
    nib = random.uniform(0, 0.6) * np.array([1, -1, 1j, -1j])
    ink = (pen[:, None] + nib).ravel()
    image = (random.random((SIZE, SIZE)) < random.uniform(0, 0.02)).astype(np.float32)
    image[ink.imag.astype(int).clip(0, SIZE - 1), ink.real.astype(int).clip(0, SIZE - 1)] = 1
    return image


def examples(count: int, random: np.random.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    outlines = list(OUTLINES.values())
    labels = random.integers(len(outlines), size=count)
    images = np.stack([draw(outlines[label], random) for label in labels])
    return torch.from_numpy(images[:, None]), torch.from_numpy(labels)


def block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def train(random: np.random.Generator) -> nn.Sequential:
    network = nn.Sequential(
        block(1, 12, kernel=5, stride=2),
        block(12, 24),
        nn.MaxPool2d(2),
        block(24, 32),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, len(OUTLINES)),
    )
    optimizer = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        images, labels = examples(BATCH, random)
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(network(images), labels))
        optimizer.step()
        schedule.step()
    return network.append(nn.Softmax(dim=1)).eval()


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    network = train(random)
    images, labels = examples(2000, random)
    print(f"Right on {(network(images).argmax(1) == labels).float().mean():.1%} of new drawings")

    path = Path(__file__).with_name("shapes.onnx")
    torch.onnx.export(
        network,
        (images[:1],),
        path,
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"labels": " ".join(OUTLINES)})
    onnx.save(model, path)


if __name__ == "__main__":
    main()
