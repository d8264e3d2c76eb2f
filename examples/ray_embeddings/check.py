"""Checks that two nodes shared the work of embed.py, and that one process gets their results."""

import collections
import sys
from pathlib import Path

import heddle
import numpy as np
import pyarrow.parquet

from examples.ray_embeddings.embed import embed, load_tokenizer


def main() -> None:
    folder, output, *files = map(Path, sys.argv[1:])
    rows = pyarrow.parquet.read_table(output).to_pylist()
    lines = [line for file in files for line in file.read_text().splitlines() if line.strip()]
    np.testing.assert_equal(sorted(row["text"] for row in rows), sorted(lines))
    shares = collections.Counter(row["node"] for row in rows)
    np.testing.assert_equal(len(shares), 2, "the number of nodes that did any work")

    # One text at a time, so with no padding, and compiled for this CPU.
    model, tokenizer = heddle.compile(folder / "onnx/model.onnx"), load_tokenizer(folder)
    expected = np.concatenate([embed(model, tokenizer, [row["text"]]) for row in rows])
    actual = np.array([row["embedding"] for row in rows])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)
    worst = np.abs(actual - expected).max()
    print(f"The nodes embedded {sorted(shares.values())} texts, within {worst:.0e} of one process.")


if __name__ == "__main__":
    main()
