"""The parts that measure what surrounds a run: compiling, starting and waiting."""

import argparse
import functools
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import heddle_cli, models, report, timing, tolerance, workers
from benchmarks.cases import Case, cache_root
from benchmarks.engines import ENGINES, PEERS, SAVED_PEERS
from benchmarks.parts import Part, Record, Verdict
from benchmarks.worker_main import SETTLING_SECONDS

COMPILING_CORES = 2
COMPILATIONS = 3


def compile_cost(heddle: Path, case: Case) -> tuple[float, float]:
    """The seconds and the peak megabytes of `heddle compile`."""
    with (
        tempfile.TemporaryDirectory(dir=cache_root(), prefix=".compiled-") as scratch,
        workers.on_cores(COMPILING_CORES),
        workers.Worker() as worker,
    ):
        command = (heddle.absolute(), "compile", case.model, "-o", Path(scratch) / "model.heddle")
        seconds, megabytes = worker.call("command_cost", *command)
    return seconds, megabytes


def start_cost(engine: str, path: Path, case: Case, threads: int) -> tuple[float, float]:
    """The milliseconds and the peak megabytes of a new process's first result, which is checked."""
    with workers.Worker() as worker:
        outputs, ms, megabytes = worker.call("cold_start", engine, path, threads, case.inputs())
    tolerance.check(outputs, list(case.outputs().values()))
    return ms, megabytes


class Compiling(Part):
    name = "compile"
    models = models.NAMES

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        case = models.get(model)
        costs = [compile_cost(args.heddle, case) for _ in range(min(args.rounds, COMPILATIONS))]
        seconds, megabytes = map(statistics.median, zip(*costs, strict=True))
        yield {"seconds": seconds, "megabytes": megabytes}

    def table(self, records: list[Record]) -> str:
        rows = [[r["model"], f"{r['seconds']:.1f}", f"{r['megabytes']:.0f}"] for r in records]
        return report.table(["Model", "Time, s", "Peak memory, MiB"], rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        longest = max(record["seconds"] for record in records)
        work = f"Compile time on {COMPILING_CORES} cores"
        return [Verdict(work, "at most 5 s", f"at most {longest:.1f} s", longest <= 5)]


class Starting(Part):
    """A new process's first result, from the form that each engine starts from soonest."""

    name = "start"
    models = models.NAMES
    _ENGINES = ("heddle", *SAVED_PEERS)

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        case, threads = models.get(model), max(args.threads)
        with heddle_cli.compiled(args.heddle, case.model) as program:
            paths = {e: workers.source(e, case, program.file) for e in self._ENGINES}
            starts = {e: functools.partial(start_cost, e, paths[e], case, threads) for e in paths}
            timing.take_turns(starts, rounds=1)  # Fills the page cache, and OpenVINO's own.
            costs = timing.take_turns(starts, args.rounds)
        yield {
            "threads": threads,
            "ms": {engine: [ms for ms, _ in own] for engine, own in costs.items()},
            "megabytes": {engine: [size for _, size in own] for engine, own in costs.items()},
        }

    def table(self, records: list[Record]) -> str:
        titles = " / ".join(ENGINES[engine].title for engine in self._ENGINES)
        header = ["Model", "Threads", f"{titles}, ms", "Ratio", "Peak memory, MiB", "Ratio"]
        rows = [[record["model"], str(record["threads"])] for record in records]
        for row, record in zip(rows, records, strict=True):
            for costs in (record["ms"], record["megabytes"]):
                row.append(" / ".join(f"{statistics.median(costs[e]):.0f}" for e in self._ENGINES))
                row.append(f"{self._ratio(costs):.2f}")
        return report.table(header, rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        def verdict(work: str, key: str, most: float) -> Verdict:
            ratios = [self._ratio(record[key]) for record in records]
            measured = f"{min(ratios):.2f} to {max(ratios):.2f}"
            return Verdict(work, f"at most {most:.2f}", measured, max(ratios) <= most)

        return [
            verdict("Time to the first result, over the faster peer's", "ms", 0.5),
            verdict("Peak memory, over the leaner peer's", "megabytes", 1),
        ]

    @staticmethod
    def _ratio(costs: dict[str, list[float]]) -> float:
        return max(timing.median_ratio(costs["heddle"], costs[peer]) for peer in SAVED_PEERS)


class Idling(Part):
    name = "idle"
    models = ("mobilenetv2", "minilm")
    _ENGINES = ("heddle", *PEERS)

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        case, threads = models.get(model), max(args.threads)
        percent = {}
        with heddle_cli.compiled(args.heddle, case.model) as program:
            for engine in self._ENGINES:
                path = workers.source(engine, case, program.file)
                with workers.loaded(engine, path, threads) as worker:
                    worker.run(case.inputs())
                    trials = [worker.call("idle_percent") for _ in range(args.rounds)]
                percent[engine] = statistics.mean(trials)
        yield {"threads": threads, "percent": percent}

    def table(self, records: list[Record]) -> str:
        header = ["Model", "Threads", *(f"{ENGINES[e].title}, %" for e in self._ENGINES)]
        rows = [
            [r["model"], str(r["threads"]), *(f"{r['percent'][e]:.1f}" for e in self._ENGINES)]
            for r in records
        ]
        return report.table(header, rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        most = max(record["percent"]["heddle"] for record in records)
        work = f"CPU use from {1e3 * SETTLING_SECONDS:.0f} ms after a run"
        return [Verdict(work, "under 1%", f"at most {most:.1f}%", most < 1)]
