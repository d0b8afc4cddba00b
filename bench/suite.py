"""What is raced, and the files that hold each model."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench import agreement


@dataclass(frozen=True)
class Llama:
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int
    dtype: str = "float16"
    # 4 lets a runtime round activations to 8 bits, and is what the builder writes.
    accuracy_level: int = 4
    # In a mixture, how many experts a layer has, and how many of them a token takes.
    experts: int = 0
    chosen: int = 0
    # In a hybrid, three layers in four have this many heads of linear attention.
    linear_heads: int = 0
    linear_size: int = 128

    @property
    def hidden(self) -> int:
        return self.heads * self.head_size

    @property
    def is_plain(self) -> bool:
        return not self.experts and not self.linear_heads

    def is_linear(self, layer: int) -> bool:
        return self.linear_heads > 0 and layer % 4 != 3

    @property
    def slots(self) -> list[str]:
        """The caches that grow."""
        layers = (layer for layer in range(self.layers) if not self.is_linear(layer))
        return [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    def states(self) -> dict[str, agreement.Array]:
        """The caches of linear attention, as they start."""
        heads, size = self.linear_heads, self.linear_size
        shapes = {"conv": (1, 3 * heads * size, 3), "recurrent": (1, heads, size, size)}
        return {
            f"{layer}.{part}": np.zeros(shape, self.dtype)
            for layer in filter(self.is_linear, range(self.layers))
            for part, shape in shapes.items()
        }

    def cache(self, positions: int, batch: int = 1) -> agreement.Array:
        return np.zeros((batch, self.kv_heads, positions, self.head_size), self.dtype)


@dataclass(frozen=True)
class Case:
    architecture: str
    batch: int
    title: str
    family: str = "suite"
    tolerance: float = agreement.FLOAT32
    providers: tuple[str, ...] = ("webgpu", "cuda", "cpu")
    llama: Llama | None = None
    float16: bool = False
    # Whether it is quantised beforehand, activations included.
    qdq: bool = False
    # Whether each call has another number of tokens.
    varies: bool = False

    @property
    def name(self) -> str:
        form = "-f16" * self.float16 + "-qdq" * self.qdq + "-varied" * self.varies
        return f"{self.architecture}-b{self.batch}{form}"

    @property
    def convolves(self) -> bool:
        return not self.llama and self.architecture not in (
            "minilm",
            "bert",
            "gpt2",
            "modernbert",
            "lstm",
        )

    @property
    def is_open(self) -> bool:
        """Whether it is exported with the dimensions of `open_axes` left open."""
        return self.family in ("float16", "more")

    def model(self, folder: Path) -> Path:
        return folder / f"{self.name}.onnx"

    def capturable_model(self, folder: Path) -> Path:
        return folder / f"{self.name}.capturable.onnx"

    def last_row_model(self, folder: Path) -> Path:
        return folder / f"{self.name}.last-row.onnx"

    def inputs(self, folder: Path) -> Path:
        return folder / f"{self.name}.npz"

    def outputs(self, folder: Path) -> Path:
        return folder / f"{self.name}.outputs.npz"


def language(architecture: str, title: str, providers: tuple[str, ...], llama: Llama) -> Case:
    return Case(architecture, 1, title, "language", agreement.DYNAMIC_INT8, providers, llama)


# The sizes of SmolLM2-135M and of Llama 3.2 1B.
SMALL = Llama(layers=30, heads=9, kv_heads=3, head_size=64, intermediate=1536, vocabulary=49152)
LARGE = Llama(layers=16, heads=32, kv_heads=8, head_size=64, intermediate=8192, vocabulary=128256)
# About those of Qwen3.5-0.8B, and of a mixture of 3.2B parameters that uses a quarter.
HYBRID = Llama(24, 4, 2, 256, intermediate=3584, vocabulary=248320, linear_heads=16)
MIXTURE = Llama(32, 24, 8, 64, intermediate=512, vocabulary=49152, experts=40, chosen=8)
PROMPT_TOKENS = 512
# A long prompt is the same tokens so many times.
LONG_REPEATS = 7
# Decoding starts from a short prompt, and goes on past the first time that a cache grows.
FIRST_TOKENS, DECODED_TOKENS = 32, 288
# The tokens whose logits are checked.
CHECKED_PLACES = range(FIRST_TOKENS - 1, PROMPT_TOKENS, 32)

# One node: the GPU memory in use with only this open is the driver's.
IDLE_MODEL = "idle.onnx"

# Every length from 8 to 128, shuffled. The outputs are checked for the first few.
VARIED_LENGTHS = [int(length) for length in np.random.default_rng(0).permutation(range(8, 129))]
CHECKED_LENGTHS = VARIED_LENGTHS[:4]

# What a server runs, for how many threads; and what is loaded beside it on a GPU.
SERVED_CASE, CALLERS, LOADED_CASE = "minilm-b1-varied", (1, 2, 4, 8), "llama1b-q4f16-b1"

GPU, CPU = ("webgpu", "cuda"), ("cpu",)
SUITE = [
    Case("resnet50", 1, "ResNet-50, batch 1"),
    Case("resnet50", 32, "ResNet-50, batch 32", providers=GPU),
    Case("mobilenetv2", 1, "MobileNetV2, batch 1"),
    Case("mobilenetv2", 32, "MobileNetV2, batch 32", providers=GPU),
    Case("minilm", 1, "MiniLM-L6, 1x128"),
    Case("minilm", 32, "MiniLM-L6, 32x128", providers=GPU),
    Case("vit", 1, "ViT-B/16, batch 1"),
    Case("gpt2", 1, "GPT-2, one decode step"),
]


def in_float16(case: Case, family: str) -> Case:
    title = f"{case.title}, f16"
    return replace(
        case, title=title, family=family, tolerance=agreement.FLOAT16, providers=GPU, float16=True
    )


CASES = {
    case.name: case
    for case in (
        *SUITE,
        Case("ocr-det", 1, "PP-OCR detection, 480x640", providers=CPU),
        Case("ocr-rec", 1, "PP-OCR recognition, 48x320", providers=CPU),
        *(in_float16(case, "float16") for case in SUITE),
        Case(
            "minilm", 1, "MiniLM-L6, a new length each call", "varied", providers=GPU, varies=True
        ),
        Case("minilm-q8", 1, "MiniLM-L6 q8, 1x128", "int8", agreement.CHAOTIC_INT8),
        *(
            replace(
                case,
                family="int8",
                title=f"{case.title}, QDQ",
                tolerance=agreement.CHAOTIC_INT8,
                qdq=True,
            )
            for case in SUITE
            if case.convolves and case.architecture != "vit" and case.batch == 1
        ),
        Case("convnext", 1, "ConvNeXt-T", "others"),
        Case("efficientnet", 1, "EfficientNet-B0", "others"),
        Case("shufflenet", 1, "ShuffleNetV2", "others"),
        Case("swin", 1, "Swin-T", "others"),
        Case("wav2vec2", 1, "wav2vec 2.0 base, 3 s", "others"),
        Case("detr", 1, "DETR, 480x640", "more", providers=GPU),
        Case("hifigan", 1, "HiFi-GAN, 3 s", "more", providers=GPU),
        Case("encodec", 1, "EnCodec's decoder, 3 s", "more"),
        Case("depth", 1, "Depth Anything Small, 518x518", "more", providers=GPU),
        Case("modernbert", 1, "ModernBERT, 6 layers, 1x2048", "more", providers=GPU),
        Case("lstm", 1, "A two-way LSTM, 2x256, 400 steps", "more"),
        in_float16(Case("bert", 8, "BERT-base, 8x128"), "more"),
        Case("whisper", 1, "Whisper-tiny's encoder", "media", providers=GPU),
        in_float16(Case("vae", 1, "SD VAE decoder, 512x512"), "media"),
        Case("detector", 1, "A detector, 640x640", "pictures", providers=GPU),
        Case("upscaler", 1, "An upscaler, 256x256 to 1024x1024", "pictures", providers=GPU),
        Case("segmenter", 1, "A segmenter, 256x256", "pictures", providers=GPU),
        language("llama135m-q4f16", "Llama 135M, q4f16", GPU, SMALL),
        language("llama1b-q4f16", "Llama 1.2B, q4f16", GPU, LARGE),
        language("llama135m-q4", "Llama 135M, q4", CPU, replace(SMALL, dtype="float32")),
        language("llama1b-q4", "Llama 1.2B, q4", CPU, replace(LARGE, dtype="float32")),
        language("hybrid-q4f16", "A hybrid of 0.8B, q4f16", GPU, HYBRID),
        language("mixture-q4f16", "A mixture of 3.2B, q4f16", GPU, MIXTURE),
        language("hybrid-q4", "A hybrid of 0.8B, q4", CPU, replace(HYBRID, dtype="float32")),
        language("mixture-q4", "A mixture of 3.2B, q4", CPU, replace(MIXTURE, dtype="float32")),
    )
}
FAMILIES = list(dict.fromkeys(case.family for case in CASES.values()))


def open_axes(inputs: dict[str, agreement.Array]) -> dict[str, dict[int, str]]:
    """As models are usually exported: the batch, and the lengths of a text and of a cache."""

    def axes_of(name: str) -> dict[int, str]:
        if name.startswith("past"):
            return {0: "batch", 2: "past"}
        return {0: "batch", 1: "tokens"} if inputs[name].dtype == np.int64 else {0: "batch"}

    return {name: axes_of(name) for name in inputs}


def cut_to(length: int, inputs: dict[str, agreement.Array]) -> dict[str, agreement.Array]:
    return {name: np.ascontiguousarray(tokens[:, :length]) for name, tokens in inputs.items()}
