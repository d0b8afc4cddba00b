"""Races the C API and the addon for Node against ONNX Runtime's: python -m bench.fronts BUILD"""

import subprocess
import sys
import tempfile
from pathlib import Path

import onnx.parser
import onnxruntime

import sanderling
from bench.zoo import MINILM, Zoo

NEGATION = '<ir_version: 10, opset_import: ["": 21]> g (float[1] x) => (float[1] y) { y = Neg(x) }'
FILES = "config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx"


def main(build: Path, scratch: Path) -> None:
    onnx.save(onnx.parser.parse_model(NEGATION), scratch / "negation.onnx")
    theirs = (Path(onnxruntime.__file__).parent / "capi").glob("libonnxruntime.so.*")
    libraries = [sanderling.ort_library_path(), *map(str, theirs)]
    subprocess.run([build / "overhead", scratch / "negation.onnx", *libraries], check=True)

    (scratch / "onnx").mkdir()
    for file in *FILES, "onnx/model_quantized.onnx":
        (scratch / file).symlink_to(Zoo().from_hub(MINILM, file))
    subprocess.run(["node", Path(__file__).parent / "node/race.mjs", scratch], check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
