"""Sound as Whisper hears it."""

import numpy as np
from decoder import Array

RATE = 16_000
WINDOW, HOP = 400, 160


def resampled(sound: Array, rate: int) -> Array:
    """At RATE."""
    length = len(sound) * RATE // rate
    return np.fft.irfft(np.fft.rfft(sound), length) * (RATE / rate)


def mel_filters(bands: int) -> Array:
    """Triangles of equal area on a scale that is linear to 15 mel, or 1 kHz, then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2 / 1000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * np.exp(step * (mels - 15)))
    bins = np.fft.rfftfreq(WINDOW, 1 / RATE)
    corners = np.lib.stride_tricks.sliding_window_view(edges, 3)
    return np.array([np.interp(bins, f, [0, 2 / (f[2] - f[0]), 0]) for f in corners])


def log_mel(sound: Array, bands: int) -> Array:
    """[bands, frames], over the loudest 80 dB, in units of 40 dB."""
    padded = np.pad(sound, WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:-1]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    levels = np.log10(np.maximum(mel_filters(bands) @ power.T, 1e-10))
    return np.asarray((np.maximum(levels, levels.max() - 8) + 4) / 4, np.float32)
