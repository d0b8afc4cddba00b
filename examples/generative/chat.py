"""Chats with a language model, and prints each answer as it comes."""

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from convert import DEFAULT_MODEL, converted
from decoder import Decoder
from hub import Repository
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer


class Chat:
    def __init__(self, model: Repository, file: str) -> None:
        self.tokenizer = Tokenizer.from_file(str(model.path("tokenizer.json"))).compile()
        self.settings = model.json("tokenizer_config.json")
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = environment.from_string(self.settings["chat_template"])
        self.ends = np.ravel(model.json("generation_config.json")["eos_token_id"])
        config = model.json("config.json")
        heads = config["num_attention_heads"]
        head_size = config.get("head_dim") or config["hidden_size"] // heads
        self.cache_shape = config.get("num_key_value_heads", heads), head_size
        self.session = model.open(file)
        self.decoder = Decoder(self.session, *self.cache_shape)
        self.messages: list[dict[str, str]] = []
        self.seen: list[int] = []  # the tokens in the decoder's cache

    def read(self, tokens: list[int]) -> int:
        """Returns the likeliest next token."""
        self.seen += tokens
        return int(self.decoder.step(tokens).argmax())

    def answer(self, question: str, most_tokens: int) -> Iterator[str]:
        """Yields a piece of text for each token."""
        self.messages.append({"role": "user", "content": question})
        prompt = self.template.render(
            self.settings, messages=self.messages, add_generation_prompt=True
        )
        tokens = self.tokenizer.encode(prompt, add_special_tokens=False).ids
        if tokens[: len(self.seen)] != self.seen:
            self.decoder, self.seen = Decoder(self.session, *self.cache_shape), []

        token = self.read(tokens[len(self.seen) :])
        text = ""
        while token not in self.ends and len(self.seen) < len(tokens) + most_tokens:
            # A character may take several tokens, and shows as U+FFFD until its last has come.
            longer = self.tokenizer.decode([*self.seen[len(tokens) :], token]).rstrip("\ufffd")
            yield longer[len(text) :]
            text, token = longer, self.read([token])
        self.messages.append({"role": "assistant", "content": text})


def questions() -> Iterator[str]:
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            yield input("> ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", help="without any, it asks you for them")
    parser.add_argument("--model", help="without one, SmolLM2-135M-Instruct is converted")
    parser.add_argument("--file", help="in that model; onnx/model_q4f16.onnx by default")
    parser.add_argument("--tokens", type=int, default=256, help="the most in one answer")
    args = parser.parse_args()

    model, file = args.model or DEFAULT_MODEL, args.file or "onnx/model_q4f16.onnx"
    if not args.model and not args.file:
        model, file = converted()
    chat = Chat(Repository(str(model)), file)
    for question in args.questions or questions():
        start, count = time.perf_counter(), 0
        for piece in chat.answer(question, args.tokens):
            print(piece, end="", flush=True)
            count += 1
        print(flush=True)
        rate = count / (time.perf_counter() - start)
        print(f"[{rate:.0f} tokens a second on {chat.session.get_device_name()}]", file=sys.stderr)


if __name__ == "__main__":
    main()
