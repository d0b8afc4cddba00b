"""Writes down what is said in a sound file, with Whisper."""

import argparse
from collections.abc import Iterator

import numpy as np
import soundfile
from decoder import Array, Decoder
from hub import Repository
from mel import RATE, log_mel, resampled
from tokenizers import Tokenizer

PASSAGE = 30 * RATE  # the samples that it hears at once


class Whisper:
    def __init__(self, model: Repository, language: str = "en") -> None:
        self.tokenizer = Tokenizer.from_file(str(model.path("tokenizer.json"))).compile()
        self.config = model.json("config.json")
        self.rules = rules = model.json("generation_config.json")
        self.prompt = [rules["decoder_start_token_id"], rules["no_timestamps_token_id"]]
        if rules["is_multilingual"]:
            if f"<|{language}|>" not in rules["lang_to_id"]:
                raise SystemExit(f"The model knows no language with the code '{language}'.")
            task = rules["lang_to_id"][f"<|{language}|>"], rules["task_to_id"]["transcribe"]
            self.prompt[1:1] = task
        self.encoder = model.open("onnx/encoder_model.onnx")
        self.decoder = model.open("onnx/decoder_model_merged.onnx")

    def tokens_in(self, passage: Array) -> Iterator[int]:
        features = log_mel(
            np.pad(passage, (0, PASSAGE - len(passage))), self.config["num_mel_bins"]
        )
        (heard,) = self.encoder.run(["last_hidden_state"], {"input_features": features[None]})
        heads = self.config["decoder_attention_heads"]
        decoder = Decoder(self.decoder, heads, self.config["d_model"] // heads)
        decoder.keep("encoder_hidden_states", heard)

        logits = decoder.step(self.prompt)
        logits[self.rules["begin_suppress_tokens"]] = -np.inf
        while decoder.length < self.rules["max_length"]:
            logits[self.rules["suppress_tokens"]] = -np.inf
            token = int(logits.argmax())
            if token == self.rules["eos_token_id"]:
                return
            yield token
            logits = decoder.step([token])

    def transcribe(self, sound: Array, rate: int) -> Iterator[str]:
        """Yields the text of each passage."""
        sound = resampled(sound, rate) if len(sound) * RATE >= rate else sound[:0]
        for start in range(0, len(sound), PASSAGE):
            tokens = list(self.tokens_in(sound[start : start + PASSAGE]))
            yield self.tokenizer.decode(tokens).strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sound", type=argparse.FileType("rb"), help="WAV, FLAC, Ogg or MP3")
    parser.add_argument("--model", default="Xenova/whisper-tiny")
    parser.add_argument("--language", default="en")
    args = parser.parse_args()

    try:
        sound, rate = soundfile.read(args.sound, always_2d=True)
    except soundfile.LibsndfileError as error:
        parser.error(f"cannot read {args.sound.name}: {error.error_string}")
    for text in Whisper(Repository(args.model), args.language).transcribe(sound.mean(1), rate):
        print(text, flush=True)


if __name__ == "__main__":
    main()
