"""Hundreds of small models across ONNX's ops, raced against ONNX Runtime to find cliffs."""

from collections.abc import Iterator

from benchmarks.sweep import arithmetic, classical, layers, movement, reductions, sequences
from benchmarks.sweep.case import Case


def forms() -> Iterator[tuple[str, str, Case, bool]]:
    """Each model's family, name and case, and whether it is the dynamic form."""
    for module in (arithmetic, movement, reductions, layers, sequences, classical):
        for case in module.cases():
            for name, dynamic in case.forms():
                yield module.__name__.rpartition(".")[2], name, case, dynamic
