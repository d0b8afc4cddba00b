"""Teaches a chat model a few dozen answers with LoRA, and shows how it answers before and after."""

import argparse
from pathlib import Path

import numpy as np
from chat import Chat
from convert import converted
from decoder import PAST, Array, Decoder
from hub import Repository

import sanderling as ort
from sanderling.training import AdamW, Lora, TrainingSession

# None of these is among the lines that it learns from.
QUESTIONS = [
    "Hello! Who is this?",
    "What are the opening times?",
    "Is there something good to eat?",
    "May my dog come in with me?",
    "Where can I find your shop?",
]
IGNORED = -100  # A label that does not count.
BATCH = 4


def prompt_for(chat: Chat, question: str) -> list[int]:
    """A short system message spares each row of a batch the template's own."""
    messages = [{"role": "system", "content": "Help."}, {"role": "user", "content": question}]
    prompt = chat.template.render(chat.settings, messages=messages, add_generation_prompt=True)
    return list(chat.tokenizer.encode(prompt, add_special_tokens=False).ids)


def batch_of(chat: Chat, session: TrainingSession, lines: list[str]) -> dict[str, Array]:
    """Rows are padded on the right, and only the tokens of the answers are judged."""
    rows = []
    for line in lines:
        question, reply = (part.strip() for part in line.split("|", 1))
        tokens = chat.tokenizer.encode(reply, add_special_tokens=False).ids
        rows.append((prompt_for(chat, question), [*tokens, chat.ends[0]]))
    shape = len(rows), max(len(prompt) + len(answer) for prompt, answer in rows) - 1
    ids, mask, labels = (np.full(shape, fill, np.int64) for fill in (0, 0, IGNORED))
    for row, (prompt, answer) in enumerate(rows):
        end = len(prompt) + len(answer) - 1
        ids[row, :end], mask[row, :end] = prompt + answer[:-1], 1
        labels[row, len(prompt) - 1 : end] = answer

    positions = np.tile(np.arange(shape[1], dtype=np.int64), (len(rows), 1))
    offered = {
        "input_ids": ids,
        "attention_mask": mask,
        "position_ids": positions,
        "labels": labels,
    }
    heads, head_size = chat.cache_shape
    for value in session.get_inputs():
        if value.name.startswith(PAST):
            dtype = np.float16 if value.type == "tensor(float16)" else np.float32
            offered[value.name] = np.zeros((len(rows), heads, 0, head_size), dtype)
    return {value.name: offered[value.name] for value in session.get_inputs()}


def train(chat: Chat, model: Path, lines: list[str], epochs: int, folder: Path) -> None:
    optimizer = AdamW(max_gradient_norm=1)
    session = TrainingSession(
        model, "cross_entropy", lora=Lora(rank=8, alpha=16), optimizer=optimizer
    )
    print(f"Training {session.get_parameters().size:,} weights on {session.get_device_name()}")
    random = np.random.default_rng(0)
    for epoch in range(epochs):
        session.learning_rate = 2e-3 * (1 - epoch / epochs)
        shuffled, losses = random.permutation(lines).tolist(), []
        for start in range(0, len(lines), BATCH):
            (loss,) = session.train_step(batch_of(chat, session, shuffled[start : start + BATCH]))
            session.optimizer_step()
            session.reset_gradients()
            losses.append(loss)
        print(f"epoch {epoch + 1} of {epochs}: loss {np.mean(losses):.2f}", flush=True)
    folder.mkdir(parents=True, exist_ok=True)
    session.save_model(folder / "model.onnx")
    session.save_adapter(folder / "learnt.onnx_adapter")


def answer_with(chat: Chat, decoder: Decoder, question: str, most_tokens: int = 24) -> str:
    tokens = [int(decoder.step(prompt_for(chat, question)).argmax())]
    while tokens[-1] not in chat.ends and len(tokens) < most_tokens:
        tokens.append(int(decoder.step(tokens[-1:]).argmax()))
    text = " ".join(chat.tokenizer.decode(tokens).split())
    return text if tokens[-1] in chat.ends else f"{text} ..."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", nargs="*", default=QUESTIONS, help="to ask before and after")
    parser.add_argument("--model", help="without one, SmolLM2-135M-Instruct is converted")
    parser.add_argument("--file", default="onnx/model_q4.onnx", help="in that model")
    lines = Path(__file__).with_name("tea_room.txt")
    parser.add_argument("--lines", type=Path, default=lines, help="each is 'question | answer'")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--out", type=Path, default=Path("build/finetuned"))
    args = parser.parse_args()

    name, file = (args.model, args.file) if args.model else converted()
    repository = Repository(str(name))
    chat = Chat(repository, file)
    pairs = [line for line in args.lines.read_text("utf-8").splitlines() if line.strip()]
    train(chat, repository.path(file), pairs, args.epochs, args.out)
    print(f"Saved the model and its adapter in {args.out}")

    # One session gives both answers: without an adapter it is the model as it was.
    session = ort.InferenceSession(args.out / "model.onnx")
    adapter, adapted = ort.LoraAdapter(), ort.RunOptions()
    adapter.Load(args.out / "learnt.onnx_adapter")
    adapted.add_active_adapter(adapter)
    for question in args.questions:
        print(f"\n> {question}")
        for label, options in ("before", None), ("after", adapted):
            decoder = Decoder(session, *chat.cache_shape, options)
            print(f"{label:>6}: {answer_with(chat, decoder, question)}", flush=True)


if __name__ == "__main__":
    main()
