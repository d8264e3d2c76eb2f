"""The parts that time warm runs."""

import argparse
import dataclasses
import statistics
from collections.abc import Iterator, Sequence

from benchmarks import models, peers, report, timing
from benchmarks.engines import COMPILERS, ENGINES, PEERS
from benchmarks.parts import Part, Record, Verdict
from benchmarks.race import Race


def speeds(record: Record, engine: str = "heddle") -> list[float]:
    """An engine's speed in each round, over that of whichever peer is faster in the median."""
    times = record["ms"]
    return min((timing.ratios(times[peer], times[engine]) for peer in PEERS), key=statistics.median)


def _speed(record: Record, engine: str = "heddle") -> float:
    return statistics.median(speeds(record, engine))


def _milliseconds(record: Record, engine: str) -> str:
    return str(record["failures"].get(engine) or f"{statistics.median(record['ms'][engine]):.1f}")


@dataclasses.dataclass
class Speed(Part):
    """Heddle against the faster peer."""

    name: str
    title: str
    models: Sequence[str]
    least_mean: float | None = None
    least: float | None = None
    race: Race = Race(PEERS)

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        return self.race.run(models.get(model), args, args.threads)

    def label(self, record: Record) -> str:
        return str(record["input" if self.race.every_data_set else "model"])

    def table(self, records: list[Record]) -> str:
        engines = ("heddle", *PEERS)
        header = ["Input" if self.race.every_data_set else "Model", "Threads"]
        header += [*(f"{ENGINES[engine].title}, ms" for engine in engines), "Speed"]
        rows = [
            [
                self.label(record),
                str(record["threads"]),
                *(_milliseconds(record, engine) for engine in engines),
                f"{_speed(record):.2f}",
            ]
            for record in records
        ]
        if all("baseline" in record["ms"] for record in records):
            header.append("Baseline's speed")
            for row, record in zip(rows, records, strict=True):
                row.append(f"{_speed(record, 'baseline'):.2f}")
        return report.table(header, rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        verdicts = []
        for threads in dict.fromkeys(record["threads"] for record in records):
            figures = [_speed(record) for record in records if record["threads"] == threads]
            checks = [
                (name, figure, bound)
                for name, figure, bound in (
                    ("mean", statistics.geometric_mean(figures), self.least_mean),
                    ("lowest", min(figures), self.least),
                )
                if bound is not None
            ]
            verdicts.append(
                Verdict(
                    f"{self.title}, {report.count(threads, 'thread')}",
                    ", ".join(f"{name} {bound:.2f}" for name, _, bound in checks),
                    ", ".join(f"{name} {figure:.2f}" for name, figure, _ in checks),
                    all(figure >= bound for _, figure, bound in checks),
                )
            )
        return verdicts


class Compilers(Part):
    """Heddle beside other compilers. They are slow to load, so there is one thread count."""

    name = "compilers"
    models = models.NAMES

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        return Race(rivals=(), guests=COMPILERS).run(models.get(model), args, [max(args.threads)])

    def table(self, records: list[Record]) -> str:
        engines = ("heddle", *COMPILERS)
        header = ["Model", "Threads", *(f"{ENGINES[engine].title}, ms" for engine in engines)]
        rows = [
            [record["model"], str(record["threads"]), *(_milliseconds(record, e) for e in engines)]
            for record in records
        ]
        return report.table(header, rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        return []


_AVX2 = Race(PEERS, options=["--target", "llvm:cpu=x86-64-v3"], environment=peers.AVX2_ENVIRONMENT)

AGAINST_PEERS = (
    Speed("six", "Six models", models.NAMES, least_mean=1.2, least=1.05),
    Speed(
        "further",
        "Six further models",
        models.FURTHER_NAMES,
        least_mean=1.1,
        least=0.95,
        race=Race(PEERS, with_baseline=True),
    ),
    Speed(
        "shapes",
        "MiniLM with dynamic shapes",
        ["minilm-dynamic"],
        least=1.0,
        race=Race(PEERS, every_data_set=True),
    ),
    Speed("batch", "ResNet-50 at batch 16", ["resnet50-batch16"], least=1.2),
    Speed("avx2", "Six models as AVX2 code", models.NAMES, least_mean=1.05, race=_AVX2),
)
