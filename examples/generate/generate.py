"""Answers a question with a chat model, a token at a time. docs/generation.md makes the model."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import heddle
import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

END = "<|im_end|>"


def generate(model: heddle.Model, tokens: list[int]) -> Iterator[int]:
    """Yields the likeliest continuation of `tokens`, without end."""
    context = model.context()  # It holds the key-value cache.
    names = {port.name for port in model.inputs}
    cached = 0
    while True:
        total = cached + len(tokens)
        inputs = {
            "input_ids": np.array([tokens]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(cached, total)[None],
        }
        logits = context(**{name: inputs[name] for name in names})
        cached, tokens = total, [int(logits[0, -1].argmax())]
        yield tokens[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds model.onnx and tokenizer.json")
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=200, help="the most (default: %(default)s)")
    args = parser.parse_args()

    model = heddle.compile(args.folder / "model.onnx", state={"present.*": "past_key_values.*"})
    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    prompt = tokenizer.encode(f"<|im_start|>user\n{args.question}{END}\n<|im_start|>assistant\n")
    stream = DecodeStream(skip_special_tokens=True)  # A character may take several tokens.
    for _, token in zip(range(args.tokens), generate(model, prompt.ids), strict=False):
        if token == tokenizer.token_to_id(END):
            break
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
