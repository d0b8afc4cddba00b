"""Writes what the web tests load: python -m tests.web.fixtures FOLDER

PYTHONPATH must have tests/properties.
"""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper
from random_graphs import sample

from bench.llama import Writer
from bench.suite import Llama
from bench.web.cases import JS_TYPES, Cases, link
from bench.zoo import MINILM, OCR, SMOLLM2
from examples.generative.convert import converted
from tests.conformance.expected_failures import EVERYWHERE, NEED_THE_CPU, NOT_RUN_ON_WEBNN
from tests.conformance.onnx_cases import CASES, reason_for
from tests.models.exporting_zoo import ExportingZoo
from tests.models.test_speech import VOICE, phonemes
from tests.models.test_vision import pages
from tests.web.adapter_fixtures import adapters
from tests.web.classical import classical_models
from tests.web.networks import NETWORKS, kernels_by_length

RANDOM_GRAPHS = 600
TINY_LLAMA = Llama(2, 2, 1, 16, intermediate=64, vocabulary=64, dtype="float32", accuracy_level=0)
SMALL = {
    "affine": """(float[batch, 2] x) => (float[batch, 2] y, float[batch, 2] z) {
        w = Constant<value = float[2, 2] {1, 2, 3, 4}>()
        [product] y = MatMul(x, w)
        [negation] z = Neg(y)
    }""",
    "fixed": "(float[3] x) => (float[3] y) { y = Neg(x) }",
    "parse": "(string[n] x) => (double[n] y) { y = Cast<to = 11>(x) }",
    "bytes": "(int8[2, 2] x) => (int32[2, 2] y) { y = MatMulInteger(x, x) }",
    "chain": "(float[1] x) => (float[1] y) { y0 = Identity(x) "
    + " ".join(f"y{i + 1} = Add(y{i}, x)" for i in range(39))
    + " y = Add(y39, x) }",
    "identity": """(float[n] x) => (float[n] y, int64[1] length) {
        y = Identity(x)
        length = Shape(x)
    }""",
    "append": """(float[2, t, 4] past, float[2, n, 4] x) => (float[2, m, 4] present) {
        present = Concat<axis = 1>(past, x)
    }""",
    "overwrite": """(float[4, 2] past, float[1, 2] x, int64[1, 1] at) => (float[4, 2] present) {
        present = ScatterND(past, at, x)
    }""",
    "sum": "(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }",
    "choice": """(float[n] x) => (float[n] y, bool[n] small) {
        [root] r = Sqrt(x)
        [comparison] small = Less(x, r)
        [selection] s = Where(small, x, r)
        [negation] y = Neg(s)
    }""",
    "gather": "(float[n] x, int64[m] i) => (float[m] y) { y = Gather(x, i) }",
    "invert": "(uint8[n] x) => (uint8[n] y) { y = BitwiseNot(x) }",
    "indexed": """(float[2, 3] x, int64[2] g, int32[2, 1] e, int64[1, 2] n, int64[2, 1] s)
        => (float[2, 2] taken, float[2, 1] picked, float[1] found, float[2, 3] placed) {
        [columns] taken = Gather<axis = 1>(x, g)
        [elements] picked = GatherElements<axis = 1>(x, e)
        [tuples] found = GatherND(x, n)
        [rows] placed = ScatterND(x, s, x)
    }""",
    "stray": """(float[3] x) => (float[2] y) <int64[2] i = {0, 3}> { [fixed] y = Gather(x, i) }""",
    "extremes": """(float[m, n] x) => (int64[m] first, int64[m] last, int64[m] least) {
        first = ArgMax<axis = 1, keepdims = 0>(x)
        last = ArgMax<axis = 1, keepdims = 0, select_last_index = 1>(x)
        least = ArgMin<axis = 1, keepdims = 0>(x)
    }""",
    "division": """(int32[n] a, int32[n] b) => (int32[n] quotient, int32[n] remainder) {
        quotient = Div(a, b)
        remainder = Mod<fmod = 1>(a, b)
    }""",
    "sequence": """(float[n] x) => (float[n] y, seq(float[n]) s) {
        y = Neg(x)
        s = SequenceConstruct(x)
    }""",
    "bfloat16": "(float[n] x) => (bfloat16[n] y) { y = Cast<to = 16>(x) }",
    "strings": "(string[n] x) => (string[n] y) { y = StringConcat(x, x) }",
    "unknown": "(float[n] x) => (float[n] y) { y = Frobnicate(x) }",
    "outer": """(float[n, 1] x) => (float[1, 1] y) {
        row = Transpose(x)
        a = MatMul(x, row)
        b = Softmax(a)
        c = Softmax<axis = 0>(a)
        d = MatMul(b, c)
        e = MatMul(d, a)
        y = ReduceMax(e)
    }""",
    "redness": """(float[1, 3, 24, width] image) => (float[1, 1, 24, width] mask) {
        w = Constant<value = float[1, 3, 1, 1] {40, 0, -40}>()
        score = Conv(image, w)
        mask = Sigmoid(score)
    }""",
    "classes": "(float[1, 8, 8, 3] image) => (float[1, 8, 8, 3] scores) { scores = Neg(image) }",
    "count": """(int64 n, float[1] x) => (float[1] y) {
        y = Loop(n, , x) <body = g (int64 i, bool go, float[1] s) => (bool again, float[1] more) {
            one = Constant<value_float = 1.0>()
            again = Identity(go)
            more = Add(s, one)
        }>
    }""",
}


def parse(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> model {graph}')


def doubling_chain(path, layers, width, location):
    """y[0] = x[0] * 2^layers. The weights are nearly all zero, so their file takes little room."""
    nodes = "\n".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(layers))
    model = parse(f"(float[1, {width}] x0) => (float[1, {width}] x{layers}) {{ {nodes} }}")
    size = 4 * width * width
    for i in range(layers):
        weight = model.graph.initializer.add(name=f"w{i}", dims=[width, width], data_type=1)
        weight.data_location = onnx.TensorProto.EXTERNAL
        for key, value in ("location", location), ("offset", i * size), ("length", size):
            weight.external_data.add(key=key, value=str(value))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
    with open(path.parent / location, "wb") as data:
        data.truncate(layers * size)
        for i in range(layers):
            data.seek(i * size)
            data.write(np.float32(2).tobytes())


def scattered_sum(folder, count):
    """Adds 0, 1, 2 and so on to its input, each from a file of its own."""
    nodes = "\n".join(f"x{i + 1} = Add(x{i}, w{i})" for i in range(count))
    model = parse(f"(float[n, 300] x0) => (float[n, 300] x{count}) {{ {nodes} }}")
    for i in range(count):
        weight = numpy_helper.from_array(np.full(300, i, np.float32), f"w{i}")
        model.graph.initializer.append(weight)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    onnx.save(
        model, folder / "model.onnx", save_as_external_data=True, all_tensors_to_one_file=False
    )


def small_models(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, graph in SMALL.items():
        onnx.save(parse(graph), folder / f"{name}.onnx")
    doubling_chain(folder / "dossier été/split.onnx", 2, 32, "poids #1 100%.bin")
    doubling_chain(folder / "inner/escapes.onnx", 1, 32, "../outside.bin")
    (folder / "nested/data").mkdir(parents=True, exist_ok=True)
    doubling_chain(folder / "nested/model.onnx", 1, 32, "data/weights.bin")
    doubling_chain(folder / "large.onnx", 24, 1024, "large.bin")
    doubling_chain(folder / "huge.onnx", 70, 4096, "huge.bin")
    scattered_sum(folder / "scattered", 2000)
    sums = "\n".join(f"x{i + 1} = CumSum(x{i}, axis)" for i in range(2500))
    signs = "\n".join(f"x{i + 1} = Neg(x{i})" for i in range(2500, 5000))
    deep = f"(float[1] x0) => (float[1] x5000) <int64 axis = {{0}}> {{ {sums} {signs} }}"
    onnx.save(parse(deep), folder / "deep.onnx")
    wide = parse("(float[n, 512] x) => (float[n, 512] y) { y = MatMul(x, w) }")
    wide.graph.initializer.append(numpy_helper.from_array(np.eye(512, dtype=np.float32), "w"))
    onnx.save(wide, folder / "wide.onnx")
    onnx.save(kernels_by_length().model(), folder / "lengths.onnx")
    onnx.save(Writer(TINY_LLAMA).model(), folder / "llama.onnx")
    adapters(folder)


def onnx_cases(folder):
    """All that JavaScript has the types for."""
    cases = Cases(folder)
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for name, case in CASES.items():
        # The default entry point lacks these.
        if name.startswith(("ai_onnx_ml_", "dequantizepacked_", "pack_", "unpack_")):
            continue
        values = [*case.inputs.values(), *case.outputs.values()]
        if all(isinstance(v, np.ndarray) and v.dtype.name in JS_TYPES for v in values):
            model = folder / f"models/{name}.onnx"
            onnx.save(case.model, model)
            notes = {
                "rtol": case.rtol,
                "atol": case.atol,
                "fails": reason_for(name, EVERYWHERE),
                "needsCpu": reason_for(name, NEED_THE_CPU),
                "notOnWebNN": reason_for(name, NOT_RUN_ON_WEBNN),
            }
            cases.add(name, model, case.inputs, case.outputs, **notes)
    cases.save()
    print(f"JavaScript has the types for {len(cases.cases)} of ONNX's {len(CASES)} cases.")


def random_graphs(folder):
    cases = Cases(folder)
    (folder / "models").mkdir(parents=True, exist_ok=True)
    for seed in range(RANDOM_GRAPHS):
        graph = sample(seed)
        model, run = folder / f"models/{seed}.onnx", graph.runs[-1]
        onnx.save(graph.model, model)
        cases.add(f"graph-{seed}", model, run.feeds, run.expected, rtol=0, atol=run.allowed_error)
    cases.save()


def products_of_halves(folder):
    """Just large enough for subgroup matrices, which take an emulator long to compile."""
    cases, random = Cases(folder), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)

    def whole(*shape):
        return random.integers(-2, 3, shape).astype(np.float16)

    def add(name, product, x, tolerance=0, **weights):
        """Small whole numbers make every sum exact."""
        y = f"float16[{', '.join('?' * x.ndim)}] y"
        model = parse(f"(float16{list(x.shape)} x) => ({y}) {{ p = {product} y = Relu(p) }}")
        model.opset_import.add(domain="com.microsoft", version=1)
        model.graph.initializer.extend(numpy_helper.from_array(w, n) for n, w in weights.items())
        onnx.save(model, folder / f"{name}.model")
        cases.add(name, folder / f"{name}.model", {"x": x}, tolerance=tolerance)

    add("batched", "MatMul(x, w)", whole(4, 61, 503), w=whole(4, 503, 59))
    add(
        "4-bit",
        "com.microsoft.MatMulNBits<K = 512, N = 120, bits = 4, block_size = 32>(x, w, scales)",
        whole(120, 512),
        w=random.integers(0, 256, (120, 16, 16), np.uint8),
        scales=whole(120, 16),
        tolerance=1e-3,
    )
    attention = "com.microsoft.MultiHeadAttention<num_heads = 4>(x, x, x)"
    add("attention", attention, whole(1, 70, 64) / 2, tolerance=1e-3)
    if os.environ.get("SANDERLING_SLOW_TESTS"):
        add("ragged", "MatMul(x, w)", whole(2, 331, 203), w=whole(203, 397))
        add("conv", "Conv<pads = [1, 1, 1, 1]>(x, w)", whole(2, 24, 15, 17), w=whole(136, 24, 3, 3))
    cases.save()


def real_models(folder, zoo):
    cases = Cases(folder)
    for name, size in ("rec", (1, 48, 112)), ("det", (1, 64, 128)):
        model = zoo.from_npm(OCR, f"assets/ch_PP-OCRv4_{name}_infer.onnx")
        cases.add(f"ocr-{name}", model, {"x": pages(*size)})
    cases.save()
    for file in (
        *("config.json", "tokenizer.json", "tokenizer_config.json"),
        *("onnx/model.onnx", "onnx/model_quantized.onnx"),
    ):
        link(folder / MINILM / file, zoo.from_hub(MINILM, file))
    if os.environ.get("SANDERLING_SLOW_TESTS"):
        converted()  # the chat page's default
        exported = zoo.exported("smollm2").parent
        for file in exported.rglob("*.*"):
            link(folder / SMOLLM2 / file.relative_to(exported), file)


def networks(folder, zoo):
    """Each at two sizes."""
    cases, random = Cases(folder), np.random.default_rng(0)
    folder.mkdir(parents=True, exist_ok=True)
    runs = {}
    for name, (build, shapes) in NETWORKS.items():
        onnx.save(build().model(), folder / f"{name}.model")
        runs[name] = (
            folder / f"{name}.model",
            [{"x": random.standard_normal(shape, np.float32)} for shape in shapes],
        )
    for name, sizes in ("rec", [(1, 48, 112), (2, 48, 131)]), ("det", [(1, 64, 128), (1, 96, 160)]):
        model = zoo.from_npm(OCR, f"assets/ch_PP-OCRv4_{name}_infer.onnx")
        runs[f"ocr-{name}"] = model, [{"x": pages(*size)} for size in sizes]
    texts = [random.integers(1000, 10000, shape) for shape in [(1, 9), (2, 24)]]
    runs["minilm"] = (
        zoo.from_hub(MINILM, "onnx/model.onnx"),
        [
            {
                "input_ids": ids,
                "attention_mask": np.minimum(ids // 3000, 1),
                "token_type_ids": 0 * ids,
            }
            for ids in texts
        ],
    )
    for name, (model, feeds) in runs.items():
        for size, inputs in enumerate(feeds):
            cases.add(f"{name}-{size}", model, inputs)
    cases.save()


def speech(path, zoo):
    """Three utterances of a synthetic voice at 22,050 Hz, between silences."""
    voice = onnxruntime.InferenceSession(zoo.from_hub(*VOICE))
    silence = np.zeros(50_000, np.float32)
    parts = [silence]
    for count in 121, 81, 161:
        parts += [voice.run(None, phonemes(count, 1.2))[0].ravel(), silence]
    np.concatenate(parts).tofile(path)


if __name__ == "__main__":
    root, models = Path(sys.argv[1]), ExportingZoo()
    small_models(root / "small")
    classical_models(root / "ml")
    onnx_cases(root / "onnx")
    random_graphs(root / "random")
    products_of_halves(root / "halves")
    real_models(root / "real", models)
    networks(root / "networks", models)
    speech(root / "real/speech.f32", models)
