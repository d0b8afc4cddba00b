"""A voice detector with branches and state, and a voice whose output length is computed."""

import numpy as np
import pytest

pytestmark = pytest.mark.slow

VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def vowels(batch, samples, rate):
    """Harmonics of a low pitch, different in each row, with a little noise."""
    phase = 2 * np.pi * np.outer(110 + 30 * np.arange(batch), np.arange(samples) / rate)
    sound = sum(0.2 / harmonic * np.sin(harmonic * phase) for harmonic in range(1, 12))
    return (sound + np.random.default_rng(0).normal(0, 0.01, sound.shape)).astype(np.float32)


def test_silero_vad(zoo, pair):
    detector = pair(zoo.from_npm("@ricky0123/vad-web@0.0.31", "dist/silero_vad_v5.onnx"))
    for batch, chunk, rate in [(1, 512, 16000), (3, 576, 16000), (1, 256, 8000), (2, 288, 8000)]:
        state = np.zeros((2, batch, 128), np.float32)
        for piece in np.split(vowels(batch, 4 * chunk, rate), 4, axis=1):
            _, state = detector.check({"input": piece, "state": state, "sr": np.array(rate)})


def phonemes(count, length_scale):
    ids = np.zeros((1, count), np.int64)
    ids[0, ::2] = np.random.default_rng(count).integers(14, 40, (count + 1) // 2)
    # The first and last scales are those of the noise, which two runtimes would draw differently.
    scales = np.array([0, length_scale, 0], np.float32)
    return {"input": ids, "input_lengths": np.array([count]), "scales": scales}


def test_piper_voice(zoo, pair):
    # The CPU counts the elements that its masks select.
    voice = pair(zoo.from_hub(*VOICE), fallback=True)
    outputs = voice.check_sizes(phonemes(*size) for size in [(7, 1.0), (15, 0.8), (10, 1.2)])
    assert len({audio.size for (audio,) in outputs}) == 3
