"""Drives Heddle through its command line."""

import contextlib
import dataclasses
import json
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.cases import cache_root
from benchmarks.commands import REPOSITORY, output_of
from benchmarks.tensors import Array, Tensors

DEFAULT_BINARY = REPOSITORY / "bazel-bin/heddle"


@dataclasses.dataclass(frozen=True)
class Program:
    """A compiled file, and the wall time that `heddle compile` took to write it."""

    binary: Path
    file: Path
    compile_seconds: float

    def run(self, inputs: Tensors, threads: int | None = None) -> list[Array]:
        """Returns the outputs in graph order."""
        with tempfile.TemporaryDirectory() as scratch:
            self._invoke("run", inputs, threads, "--output-dir", scratch)
            count = len(list(Path(scratch).glob("output_*.npy")))
            return [np.load(Path(scratch) / f"output_{index}.npy") for index in range(count)]

    def median_ms(self, inputs: Tensors, threads: int | None, runs: int) -> float:
        report = self._invoke("bench", inputs, threads, "--runs", str(runs), "--json")
        return float(json.loads(report)["median_ms"])

    def _invoke(self, verb: str, inputs: Tensors, threads: int | None, *options: str) -> str:
        arguments = [] if threads is None else ["--threads", str(threads)]
        with tempfile.TemporaryDirectory() as scratch:
            for index, (name, array) in enumerate(inputs.items()):
                path = Path(scratch) / f"input_{index}.npy"
                np.save(path, array)
                arguments += ["--input", f"{name}={path}"]
            return output_of(self.binary, verb, self.file, *arguments, *options)


@contextlib.contextmanager
def compiled(binary: Path, model: Path, *options: str) -> Iterator[Program]:
    """Compiles a model to a file that lasts as long as the context."""
    with tempfile.TemporaryDirectory(dir=cache_root(), prefix=".compiled-") as scratch:
        file = Path(scratch) / "model.heddle"
        start = time.perf_counter()
        output_of(binary.absolute(), "compile", model, "-o", file, *options)
        seconds = time.perf_counter() - start
        with file.open("rb") as written:
            os.fsync(written.fileno())  # Or the kernel would write it out while engines are timed.
        yield Program(binary.absolute(), file, seconds)
