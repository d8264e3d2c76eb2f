"""The part that makes a model ten times larger in one way at a time."""

import argparse
import contextlib
import functools
import json
import statistics
from collections.abc import Iterator

from benchmarks import costs, heddle_cli, models, report, timing, workers
from benchmarks.commands import output_of
from benchmarks.parts import Part, Record, Verdict

_MOST_GROWTH = 12  # About ten times.

# Each measure's heading and format.
_MEASURES = {
    "run_ms": ("Run, ms", ".1f"),
    "run_megabytes": ("Peak memory, MiB", ".0f"),
    "arena_megabytes": ("Intermediate results, MiB", ".1f"),
    "compile_seconds": ("Compile, s", ".1f"),
    "compile_megabytes": ("Compile, MiB", ".0f"),
}


def _growth(record: Record, measure: str) -> float:
    small, large = record[measure]
    return timing.median_ratio(large, small)


class Scaling(Part):
    name = "scaling"
    models = models.SCALED_NAMES

    def measure(self, model: str, args: argparse.Namespace) -> Iterator[Record]:
        cases = [models.get(model.partition("-")[0]), models.get(model)]
        threads = max(args.threads)
        compilations = timing.take_turns(
            {case: functools.partial(costs.compile_cost, args.heddle, case) for case in cases},
            min(args.rounds, costs.COMPILATIONS),
        )
        record: Record = {measure: [] for measure in _MEASURES}
        with contextlib.ExitStack() as stack:
            timers = {}
            for case in cases:
                seconds, megabytes = zip(*compilations[case], strict=True)
                record["compile_seconds"].append(seconds)
                record["compile_megabytes"].append(megabytes)
                file = stack.enter_context(heddle_cli.compiled(args.heddle, case.model)).file
                record["run_megabytes"].append([costs.start_cost("heddle", file, case, threads)[1]])
                plan = json.loads(output_of(args.heddle.absolute(), "explain", file, "--json"))
                record["arena_megabytes"].append([plan["devices"][0]["arena_bytes"] / 2**20])
                worker = stack.enter_context(workers.loaded("heddle", file, threads))
                worker.run(case.inputs())
                timers[case] = worker.timer(args.seconds)
            record["run_ms"] = list(timing.take_turns(timers, args.rounds).values())
        yield record

    def table(self, records: list[Record]) -> str:
        def cell(record: Record, measure: str, style: str) -> str:
            small, large = (format(statistics.median(x), style) for x in record[measure])
            return f"{small} → {large} ({_growth(record, measure):.1f}×)"

        header = ["Model", "Ten times the", *(title for title, _ in _MEASURES.values())]
        rows = [
            [*r["model"].split("-"), *(cell(r, m, style) for m, (_, style) in _MEASURES.items())]
            for r in records
        ]
        return report.table(header, rows, text_columns=2)

    def verdicts(self, records: list[Record]) -> list[Verdict]:
        growths: dict[str, list[float]] = {}
        for record in records:
            if record["model"].endswith("tokens"):  # Attention's arithmetic is quadratic.
                work = "Memory for ten times the tokens"
                measures = ["run_megabytes", "arena_megabytes"]
            else:
                work = "Time and memory for ten times the batch or the layers"
                measures = list(_MEASURES)
            growths.setdefault(work, []).extend(_growth(record, measure) for measure in measures)
        target = f"at most {_MOST_GROWTH}×"
        return [
            Verdict(work, target, f"at most {max(all_):.1f}×", max(all_) <= _MOST_GROWTH)
            for work, all_ in growths.items()
        ]
