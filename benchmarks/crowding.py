"""The part that runs more threads than there are free cores."""

import argparse
import contextlib
import dataclasses
import functools
import statistics
from collections.abc import Iterator, Sequence

from benchmarks import heddle_cli, models, report, timing, tolerance, workers
from benchmarks.engines import ENGINES, PEERS
from benchmarks.parts import Part, Record, Verdict

_CORES = 2
_ENGINES = ("heddle", *PEERS)
_MOST_EXCESS = 1.5  # A run that slows by more than this, beyond its share, is out of proportion.


@dataclasses.dataclass(frozen=True)
class _Crowd:
    threads: int
    busy_processes: int

    @property
    def fair_slowdown(self) -> float:
        """What follows from a scheduler that treats all threads alike."""
        return (self.threads + self.busy_processes) / self.threads


_ALONE = _Crowd(_CORES, 0)
_CROWDS = (_Crowd(4 * _CORES, 0), _Crowd(_CORES, 1), _Crowd(_CORES, _CORES))


def _turn(worker: workers.Worker, neighbours: Sequence[workers.Stopped], seconds: float) -> float:
    with contextlib.ExitStack() as stack:
        for neighbour in neighbours:
            stack.enter_context(neighbour.running())
        # A median would hide the runs that lose their core.
        return float(statistics.mean(worker.call("repeat", seconds)))


class Crowding(Part):
    name = "crowding"
    models = ("mobilenetv2", "minilm")

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        case = models.get(model)
        with contextlib.ExitStack() as stack:
            enter = stack.enter_context
            program = enter(heddle_cli.compiled(args.heddle, case.model))
            enter(workers.on_cores(_CORES))
            # Each spins for as long as we live.
            spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
            busy = [enter(workers.Stopped("-c", spin)) for _ in range(_CORES)]
            turns = {}
            for engine in _ENGINES:
                for crowd in (_ALONE, *_CROWDS):
                    path = workers.source(engine, case, program.file)
                    worker = enter(workers.loaded(engine, path, crowd.threads))
                    tolerance.check(worker.run(case.inputs()), list(case.outputs().values()))
                    neighbours = busy[: crowd.busy_processes]
                    turns[engine, crowd] = functools.partial(
                        _turn, worker, neighbours, args.seconds
                    )
            times = timing.take_turns(turns, args.rounds)
        for crowd in _CROWDS:
            slowdowns = {
                e: timing.median_ratio(times[e, crowd], times[e, _ALONE]) for e in _ENGINES
            }
            yield dataclasses.asdict(crowd) | {"fair": crowd.fair_slowdown, "slowdown": slowdowns}

    def table(self, records: list[Record]) -> str:
        header = ["Model", "Threads", "Busy processes", "In proportion"]
        rows = [
            [
                record["model"],
                str(record["threads"]),
                str(record["busy_processes"]),
                f"{record['fair']:.2f}",
                *(f"{record['slowdown'][engine]:.2f}" for engine in _ENGINES),
            ]
            for record in records
        ]
        return report.table([*header, *(ENGINES[engine].title for engine in _ENGINES)], rows)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        most = max(record["slowdown"]["heddle"] / record["fair"] for record in records)
        work = "Slowdown on crowded cores, over a proportional one"
        return [
            Verdict(work, f"at most {_MOST_EXCESS}", f"at most {most:.2f}", most <= _MOST_EXCESS)
        ]
