"""Exports small networks, and trains them in PyTorch: python -m tests.training.torch_runs FOLDER

For each there is NAME.onnx, and NAME.npz with its batches and PyTorch's losses.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

STEPS, BATCH = 20, 8


class Residual(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.body(x)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(30, 16)
        self.places = nn.Parameter(torch.randn(6, 16) * 0.1)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(16, 2, 32, 0.0, act, batch_first=True, norm_first=first)
            for act, first in (("gelu", True), ("relu", False))
        )
        self.head = nn.Linear(16, 4)

    def forward(self, ids):
        x = self.words(ids) + self.places
        for layer in self.layers:
            x = layer(x)
        return self.head(x.mean(1))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 6, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(12, 6, batch_first=True)
        self.head = nn.Linear(6, 4)

    def forward(self, x):
        return self.head(self.gru(self.lstm(x)[0])[0][:, -1])


def mlp():
    return nn.Sequential(
        nn.Linear(12, 24), nn.ReLU(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 4)
    )


def cnn():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        Residual(nn.Conv2d(8, 8, 3, padding=1, groups=2, bias=False), nn.BatchNorm2d(8), nn.SiLU()),
        nn.Conv2d(8, 12, 3, stride=2, padding=1),
        nn.LeakyReLU(),
        nn.AvgPool2d(2, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(12, 4),
    )


def classes():
    return torch.randint(4, (STEPS, BATCH))


def floats(*shape):
    return lambda: torch.randn(STEPS, BATCH, *shape)


def adamw(parameters):
    return torch.optim.AdamW(parameters, lr=3e-3, eps=1e-6, weight_decay=0.05)


def sgd(parameters):
    return torch.optim.SGD(parameters, lr=0.05, momentum=0.9, weight_decay=0.01)


# The network, its inputs, its targets, the loss, the optimizer and the largest gradient norm.
RUNS = {
    "mlp": (mlp, floats(12), classes, nn.CrossEntropyLoss(), adamw, None),
    "mlp_mse": (mlp, floats(12), floats(4), nn.MSELoss(), sgd, 0.5),
    "mlp_l1": (mlp, floats(12), floats(4), nn.L1Loss(), sgd, None),
    "mlp_bce": (mlp, floats(12), lambda: floats(4)().sigmoid(), nn.BCEWithLogitsLoss(), adamw, 0.1),
    "cnn": (cnn, floats(3, 12, 12), classes, nn.CrossEntropyLoss(), sgd, None),
    "transformer": (
        Transformer,
        lambda: torch.randint(30, (STEPS, BATCH, 6)),
        classes,
        nn.CrossEntropyLoss(),
        adamw,
        1.0,
    ),
    "recurrent": (Recurrent, floats(4, 5), classes, nn.CrossEntropyLoss(), adamw, None),
}


def main(folder):
    for name, (network, inputs, targets, criterion, optimizer, largest_norm) in RUNS.items():
        torch.manual_seed(0)
        model, inputs, targets = network(), inputs(), targets()
        # As people export it, and as ONNX Runtime's generator wants it.
        for suffix, mode, opset in (("", "EVAL", 17), ("_training", "TRAINING", 15)):
            torch.onnx.export(
                model,
                (inputs[0],),
                folder / f"{name}{suffix}.onnx",
                input_names=["x"],
                output_names=["y"],
                dynamic_axes={"x": {0: "batch"}, "y": {0: "batch"}},
                training=getattr(torch.onnx.TrainingMode, mode),
                do_constant_folding=False,
                opset_version=opset,
                dynamo=False,
            )
        model.train()
        optimizer, losses = optimizer(model.parameters()), []
        for x, target in zip(inputs, targets, strict=True):
            optimizer.zero_grad()
            loss = criterion(model(x), target)
            loss.backward()
            if largest_norm:
                nn.utils.clip_grad_norm_(model.parameters(), largest_norm)
            optimizer.step()
            losses.append(loss.item())
        np.savez(folder / f"{name}.npz", inputs=inputs, targets=targets, losses=losses)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
