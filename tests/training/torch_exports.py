"""Exports modules that have constants beside their parameters, in each way that PyTorch can.

python -m tests.training.torch_exports FOLDER writes NAME.WAY.onnx, and the parameters as NAME.npz.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional

WAYS = {
    "dynamo": {"dynamo": True, "external_data": False, "verbose": False},
    "script": {"dynamo": False, "opset_version": 17},
    "unfolded": {"dynamo": False, "opset_version": 14, "do_constant_folding": False},
}
WIDTH, LENGTH = 8, 5


def parameter(*shape):
    return nn.Parameter(torch.randn(shape))


class Block(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend
        self.norm = nn.LayerNorm(WIDTH)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.out = nn.Linear(WIDTH, WIDTH, bias=False)
        self.gain = parameter(WIDTH)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        mixed = self.attend(q, k, v).transpose(1, 2).flatten(2)
        return x + self.gain * functional.gelu(self.out(mixed))


class Vision(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("m", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("s", torch.tensor([0.229, 0.224, 0.225]))
        self.patches = nn.Conv2d(3, WIDTH, 4, 4)
        self.norm = nn.GroupNorm(2, WIDTH)
        self.slope = nn.PReLU()
        self.token = parameter(1, 1, WIDTH)
        self.places = parameter(1, LENGTH, WIDTH)
        self.block = Block(functional.scaled_dot_product_attention)
        self.head = nn.Linear(WIDTH, 4)

    def forward(self, x):
        x = self.patches((x / 255 - self.m) / self.s.view(3, 1, 1))
        x = self.slope(self.norm(x)).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x], 1) + self.places
        return self.head(self.block(x)[:, 0])


class Masked(nn.Module):
    """Attention that is written out, with rotary positions."""

    def __init__(self, fill):
        super().__init__()
        self.register_buffer("hidden", torch.full((LENGTH, LENGTH), fill).triu(1))
        angles = torch.arange(LENGTH)[:, None] * 100 ** -torch.tensor([0, 0.5, 0, 0.5])
        self.register_buffer("c", angles.cos())
        self.register_buffer("s", angles.sin())
        self.relative = parameter(2, LENGTH, LENGTH)

    def turned(self, x):
        return x * self.c + torch.cat([-x[..., 2:], x[..., :2]], -1) * self.s

    def forward(self, q, k, v):
        scores = self.turned(q) @ self.turned(k).transpose(2, 3) * q.shape[-1] ** -0.5
        return (scores + self.relative + self.hidden).softmax(-1) @ v


def causal(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(30, WIDTH)
        self.places = nn.Embedding(LENGTH, WIDTH)
        self.blocks = nn.Sequential(Block(causal), Block(Masked(-torch.inf)), Block(Masked(-1e4)))
        self.head = nn.Linear(WIDTH, 4)

    def forward(self, ids):
        x = self.words(ids) * WIDTH**0.5 + self.places(torch.arange(ids.shape[1]))
        return self.head(self.blocks(x).mean(1))


class Series(nn.Module):
    """It starts with a norm and a position table, which act on the input and yet are weights."""

    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)
        self.places = parameter(LENGTH, WIDTH)
        self.layer = nn.TransformerEncoderLayer(WIDTH, 2, 16, 0.0, batch_first=True)
        self.lstm = nn.LSTM(WIDTH, 6, batch_first=True)
        self.head = nn.Linear(6, 1)
        self.temperature = parameter()

    def forward(self, x):
        x = self.lstm(self.layer(self.norm(x + self.places)))[0]
        return self.head(x[:, -1]) * self.temperature


MODULES = {
    "vision": (Vision, lambda: torch.rand(2, 3, 8, 8) * 255),
    "text": (Text, lambda: torch.randint(30, (2, LENGTH))),
    "new_text": (Text, lambda: torch.randint(30, (2, LENGTH))),
    "series": (Series, lambda: torch.randn(2, LENGTH, WIDTH)),
}


def main(folder):
    for name, (module, example) in MODULES.items():
        torch.manual_seed(0)
        model, x = module().eval(), example()
        for weight in () if name.startswith("new") else model.parameters():
            nn.init.normal_(weight, std=0.3)  # so that its values tell which it is
        for way, options in WAYS.items():
            path = folder / f"{name}.{way}.onnx"
            torch.onnx.export(model, (x,), path, input_names=["x"], **options)
        weights = {key: weight.detach() for key, weight in model.named_parameters()}
        np.savez(folder / f"{name}.npz", **weights)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
