"""Embeds each line of some text files with MiniLM on a Ray cluster, and writes Parquet files."""

import argparse
from pathlib import Path
from typing import Any

import heddle
import numpy as np
import ray
from tokenizers import Tokenizer

MAX_TOKENS = 256  # Longer texts are cut, as the model's publisher does.

Batch = dict[str, Any]


def load_tokenizer(folder: Path) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.enable_padding()  # Only to a batch's longest text: the model takes any length.
    return tokenizer


def embed(model: heddle.Model, tokenizer: Tokenizer, texts: list[str]) -> Any:
    """A unit vector for each text, along the mean of its tokens' states."""
    rows = tokenizer.encode_batch(texts)
    ids = np.array([row.ids for row in rows], np.int64)
    mask = np.array([row.attention_mask for row in rows], np.int64)
    states = model(input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
    sums = states.sum(axis=1, where=mask[:, :, None] == 1)
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


class Worker:
    def __init__(self, shared: Any) -> None:
        self.model, self.tokenizer = ray.get(shared)
        self.node = ray.get_runtime_context().get_node_id()

    def __call__(self, batch: Batch) -> Batch:
        embeddings = embed(self.model, self.tokenizer, list(batch["text"]))
        return batch | {"embedding": embeddings, "node": [self.node] * len(embeddings)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("model", type=Path, help="a folder with onnx/model.onnx and tokenizer.json")
    add("texts", nargs="+", help="text files, or folders of them")
    add("--output", required=True, help="a folder or URL that every node can write to")
    add("--workers", type=int, default=2, help="each has one CPU (default: %(default)s)")
    add("--target", default="llvm:cpu=x86-64-v3", help="the oldest node (default: %(default)s)")
    args = parser.parse_args()

    # A pickle holds machine code, so the model is compiled once, for a CPU that every node has.
    model = heddle.compile(args.model / "onnx/model.onnx", target=args.target, threads=1)
    shared = ray.put((model, load_tokenizer(args.model)))

    ray.data.read_text(args.texts).map_batches(
        Worker,
        fn_constructor_args=[shared],
        compute=ray.data.ActorPoolStrategy(size=args.workers),
        num_cpus=1,
        batch_size=32,
    ).write_parquet(args.output)


if __name__ == "__main__":
    main()
