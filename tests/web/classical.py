"""The models of cases/ml.mjs, and ONNX Runtime's answers."""

import json

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from sklearn.ensemble import RandomForestClassifier

from bench.converters import to_onnx

TEXTS = {
    "maps": """(map(string, float) x) => (seq(map(int64, float)) y) {
        row = ai.onnx.ml.DictVectorizer <string_vocabulary = ["a", "b"]> (x)
        y = ai.onnx.ml.ZipMap <classlabels_int64s = [7, 3]> (row)
    }""",
    "words": """(string[n] x) => (string[n, m] y) {
        y = com.microsoft.Tokenizer <tokenexp = "[a-zé]+", mark = 0, mincharnum = 1,
                                     pad_value = "#"> (x)
    }""",
}


def classical_models(folder):
    folder.mkdir(parents=True, exist_ok=True)
    header = '<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 1, "com.microsoft" : 1]> main'
    for name, text in TEXTS.items():
        onnx.save(onnx.parser.parse_model(header + text), folder / f"{name}.onnx")

    seen, x = np.random.default_rng(0).standard_normal((2, 300, 4), np.float32)
    kinds = np.array(["low", "mid", "high"])[np.digitize(seen[:, 0] * seen[:, 1], [-0.2, 0.2])]
    forest = RandomForestClassifier(20, random_state=0).fit(seen, kinds)
    onnx.save(to_onnx(forest, x), folder / "forest.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "forest.ort")
    labels, maps = onnxruntime.InferenceSession(folder / "forest.onnx", options).run(None, {"X": x})
    answers = {"x": x.ravel().tolist(), "labels": labels.tolist(), "maps": maps}
    (folder / "forest.json").write_text(json.dumps(answers))
