"""The benchmark suite: eight models with static shapes, and the files that hold each."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Case:
    architecture: str
    batch: int
    title: str

    @property
    def name(self) -> str:
        return f"{self.architecture}-b{self.batch}"

    def model(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"

    def inputs(self, folder: Path) -> Path:
        return folder / f"{self.name}.npz"

    def outputs(self, folder: Path) -> Path:
        return folder / f"{self.name}.outputs.npz"


SUITE = {
    case.name: case
    for case in (
        Case("resnet50", 1, "ResNet-50, batch 1"),
        Case("resnet50", 32, "ResNet-50, batch 32"),
        Case("mobilenetv2", 1, "MobileNetV2, batch 1"),
        Case("mobilenetv2", 32, "MobileNetV2, batch 32"),
        Case("minilm", 1, "MiniLM-L6, 1x128"),
        Case("minilm", 32, "MiniLM-L6, 32x128"),
        Case("vit", 1, "ViT-B/16, batch 1"),
        Case("gpt2", 1, "GPT-2, one decode step"),
    )
}
