"""Uses a client as its README does, and prints the results as JSON. It runs in their environment.

python programs.py CLIENT [ARGUMENT...]
"""

import json
import sys
from pathlib import Path

import numpy as np

SENTENCES = ["The small birds run along the edge of the sea.", "Été à la plage"]


def genai(folder):
    import onnxruntime_genai as og

    model = og.Model(folder)
    tokenizer, parameters = og.Tokenizer(model), og.GeneratorParams(model)
    parameters.set_search_options(max_length=16, do_sample=False)
    generator = og.Generator(model, parameters)
    generator.append_tokens(tokenizer.encode("One, two, three, four,"))
    while not generator.is_done():
        generator.generate_next_token()
    return {"exact": tokenizer.decode(generator.get_sequence(0)), "device": model.device_type}


def sherpa(model, sound):
    import sherpa_onnx

    config = sherpa_onnx.VadModelConfig(sherpa_onnx.SileroVadModelConfig(model), sample_rate=16000)
    detector, spans = sherpa_onnx.VoiceActivityDetector(config), []
    for piece in np.array_split(samples := np.load(sound), len(samples) // 512):
        detector.accept_waveform(piece)
    detector.flush()
    while not detector.empty():
        spans.append([detector.front.start, len(detector.front.samples)])
        detector.pop()
    return {"exact": spans}


def extensions(*names):
    import onnxruntime
    from huggingface_hub import snapshot_download
    from onnxruntime_extensions import gen_processing_models, get_library_path
    from transformers import AutoTokenizer

    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(get_library_path())
    results = []
    for name in names:
        folder = snapshot_download(name, allow_patterns=["config.json", "tokenizer*.json"])
        model, _ = gen_processing_models(AutoTokenizer.from_pretrained(folder), pre_kwargs={})
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        feed = {session.get_inputs()[0].name: np.array(SENTENCES[:1])}
        results.append([output.tolist() for output in session.run(None, feed)])
    return {"exact": results}


def optimum(name):
    from optimum.onnxruntime import ORTModelForFeatureExtraction
    from transformers import AutoTokenizer

    model = ORTModelForFeatureExtraction.from_pretrained(
        name, subfolder="onnx", file_name="model.onnx"
    )
    inputs = AutoTokenizer.from_pretrained(name)(SENTENCES, padding=True, return_tensors="pt")
    return {"numbers": model(**inputs).last_hidden_state.tolist()}


def sentence_transformers(name):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(name, backend="onnx", model_kwargs={"file_name": "onnx/model.onnx"})
    return {"numbers": model.encode(SENTENCES).tolist()}


def faster_whisper(sound):
    from faster_whisper.vad import get_speech_timestamps

    return {"exact": get_speech_timestamps(np.load(sound))}


def imports():
    """Their own models cannot be had everywhere."""
    import insightface.model_zoo
    import kokoro_onnx
    import rembg

    return {"exact": [each.__name__ for each in (insightface, kokoro_onnx, rembg)]}


if __name__ == "__main__":
    client, *arguments = sys.argv[1:]
    results = globals()[client](*arguments)
    print(json.dumps(results | {"is_ours": "libsanderling" in Path("/proc/self/maps").read_text()}))
