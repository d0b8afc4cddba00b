"""Says a text with a Piper voice, into a sound file. It needs the program espeak-ng."""

import argparse
import re
import subprocess

import numpy as np
import soundfile
from decoder import Array
from hub import Repository

VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
PAUSE_S = 0.2


def phonemes_of(sentence: str, language: str) -> str:
    """In the International Phonetic Alphabet, with the punctuation that eSpeak would drop."""
    command = ["espeak-ng", "-q", "--ipa", "-v", language, "--stdin"]
    clauses = []
    for clause in re.split(r"(?<=[,;:])\s+", sentence):
        said = subprocess.check_output(command, input=clause, encoding="utf-8")
        clauses.append(" ".join(said.split()) + clause[len(clause.rstrip(",;:.!?")) :])
    return " ".join(clauses)


class Voice:
    def __init__(self, model: Repository, file: str = VOICE, steady: bool = False) -> None:
        self.config = model.json(f"{file}.json")
        if steady:
            self.config["inference"] |= {"noise_scale": 0, "noise_w": 0}
        self.rate: int = self.config["audio"]["sample_rate"]
        self.session = model.open(file)

    def say_sentence(self, sentence: str) -> Array:
        table, settings = self.config["phoneme_id_map"], self.config["inference"]
        phonemes = phonemes_of(sentence, self.config["espeak"]["voice"])
        # It was trained with marks at both ends, and a blank between each two symbols.
        symbols = "_".join(["^", *(phoneme for phoneme in phonemes if phoneme in table), "$"])
        ids = np.array([[table[symbol][0] for symbol in symbols]], np.int64)
        scales = [settings[name] for name in ("noise_scale", "length_scale", "noise_w")]
        feed = {"input": ids, "input_lengths": [ids.size], "scales": scales}
        if self.config["num_speakers"] > 1:
            feed["sid"] = [0]
        (sound,) = self.session.run(None, feed)
        return np.pad(sound.ravel(), (0, int(PAUSE_S * self.rate)))

    def say(self, text: str) -> Array:
        sentences = re.split(r"(?<=[.!?])\s+", text.strip())
        return np.concatenate([self.say_sentence(sentence) for sentence in sentences])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text")
    parser.add_argument("--output", default="speech.wav")
    parser.add_argument("--model", default="rhasspy/piper-voices")
    parser.add_argument("--file", default=VOICE)
    parser.add_argument("--steady", action="store_true", help="say it the same way each time")
    args = parser.parse_args()

    voice = Voice(Repository(args.model), args.file, args.steady)
    sound = voice.say(args.text)
    soundfile.write(args.output, sound, voice.rate)
    print(f"Wrote {len(sound) / voice.rate:.1f} s of speech to {args.output}.")


if __name__ == "__main__":
    main()
