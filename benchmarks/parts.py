"""A part of the benchmark. Measuring makes plain records, and reporting reads only those."""

import abc
import argparse
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

Record = dict[str, Any]  # As JSON has it. Those that are reported also have the key "model".


@dataclasses.dataclass(frozen=True)
class Verdict:
    work: str
    target: str
    measured: str
    met: bool


class Part(abc.ABC):
    """Some measurements that make one table, and can be run alone."""

    name: str
    models: Sequence[str]

    @abc.abstractmethod
    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]: ...

    @abc.abstractmethod
    def table(self, records: list[Record]) -> str: ...

    @abc.abstractmethod
    def verdicts(self, records: list[Record]) -> list[Verdict]: ...
