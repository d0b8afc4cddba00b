"""Uses a client as its README does, and prints the results as JSON. It runs in their environment.

python programs.py onnxruntime|sanderling CLIENT [ARGUMENT...]
"""

import json
import sys
import wave

import numpy as np

SENTENCE = "The small birds run along the edge of the sea."


def fastembed(folder):
    from fastembed import TextEmbedding

    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    texts = [SENTENCE, "Été à la plage", "short"]
    # With workers of its own too, which are new processes.
    vectors = [*model.embed(texts), *model.embed(texts, batch_size=1, parallel=2)]
    return {"numbers": np.stack(vectors).tolist()}


def piper(voice, path):
    from piper import PiperVoice, SynthesisConfig

    steady = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    with wave.open(path, "wb") as file:
        PiperVoice.load(voice).synthesize_wav(f"{SENTENCE} Then they fly.", file, steady)
    return {"numbers": samples_of(path).tolist()}


def samples_of(path):
    with wave.open(path) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / 2**15


def silero(path):
    import torch
    from silero_vad import get_speech_timestamps, load_silero_vad

    voice = samples_of(path)
    voice = np.interp(np.arange(0, len(voice), 22050 / 16000), np.arange(len(voice)), voice)
    sound = torch.tensor(np.concatenate([np.zeros(16000), voice] * 2), dtype=torch.float32)
    model = load_silero_vad(onnx=True)
    spans = get_speech_timestamps(sound, model)
    return {"exact": spans, "numbers": model.audio_forward(sound, 16000).tolist()}


def rapidocr():
    from PIL import Image, ImageDraw
    from rapidocr import RapidOCR

    image = Image.new("RGB", (640, 200), "white")
    ImageDraw.Draw(image).text(
        (30, 30), "Small birds run\nalong the sea 2026", "black", font_size=44
    )
    result = RapidOCR()(np.array(image))
    return {"exact": [result.txts, result.boxes.tolist()], "numbers": result.scores}


def magika():
    from magika import Magika

    with open(__file__, "rb") as file:
        contents = [file.read(), json.dumps({"a": list(range(99))}).encode(), SENTENCE.encode() * 9]
    results = [Magika().identify_bytes(each) for each in contents]
    return {"exact": [r.output.label for r in results], "numbers": [r.score for r in results]}


if __name__ == "__main__":
    runtime, client, *arguments = sys.argv[1:]
    if runtime == "sanderling":
        import sanderling

        sanderling.replace_onnxruntime()
    results = globals()[client](*arguments)
    with open("/proc/self/maps") as maps:
        results["loaded_ort"] = "onnxruntime_pybind11_state" in maps.read()
    print(json.dumps(results))
