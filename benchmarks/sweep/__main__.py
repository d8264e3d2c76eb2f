"""Races small models against ONNX Runtime on one thread, and lists the slowest.

The exit status is 1 if a model fails to compile, run or match.
"""

import argparse
import dataclasses
import functools
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import heddle
import onnx

from benchmarks import peers, report, stopwatch, sweep, timing, tolerance
from benchmarks.tensors import Tensors

_SECONDS = 0.004  # Of a turn.


@dataclasses.dataclass(frozen=True)
class Result:
    family: str
    name: str
    ours_ms: float
    theirs_ms: float
    speed: float
    compile_seconds: float


def _race(family: str, name: str, path: Path, inputs: Tensors, args: argparse.Namespace) -> Result:
    theirs = functools.partial(peers.load_onnxruntime(path, 1), inputs)
    start = time.perf_counter()
    model = heddle.compile(path, target=args.target, threads=1, cache=False)
    compile_seconds = time.perf_counter() - start
    ours = functools.partial(model, **inputs)
    outputs = ours()
    tolerance.check(list(outputs) if isinstance(outputs, tuple) else [outputs], theirs())
    turns = {run: functools.partial(stopwatch.median_ms, run, _SECONDS) for run in (ours, theirs)}
    ours_ms, theirs_ms = timing.take_turns(turns, args.rounds).values()
    speed = timing.median_ratio(theirs_ms, ours_ms)
    medians = statistics.median(ours_ms), statistics.median(theirs_ms)
    return Result(family, name, *medians, speed, compile_seconds)


def _results(args: argparse.Namespace, folder: Path) -> Iterator[Result | None]:
    """None stands for a failure."""
    for family, name, case, dynamic in sweep.forms():
        if not re.search(args.only, f"{family}: {name}"):
            continue
        model, inputs = case.build(dynamic)
        stem = re.sub(r"\W+", "_", name) if args.keep else "model"
        onnx.save(model, path := folder / f"{stem}.onnx")
        try:
            yield _race(family, name, path, inputs, args)
        except (heddle.Error, tolerance.MismatchError) as error:
            print(f"FAILED {name}: {error}", file=sys.stderr)
            yield None


def _slowest(results: list[Result], count: int) -> str:
    rows = [
        [
            result.name,
            f"{1e3 * result.ours_ms:.0f}",
            f"{1e3 * result.theirs_ms:.0f}",
            f"{result.speed:.2f}",
            f"{result.compile_seconds:.2f}",
        ]
        for result in sorted(results, key=lambda result: result.speed)[:count]
    ]
    return report.table(["Model", "Heddle, µs", "ONNX Runtime, µs", "Speed", "Compile, s"], rows)


def _summary(results: list[Result]) -> str:
    def row(family: str, speeds: list[float]) -> list[str]:
        share = sum(speed > 0.8 for speed in speeds) / len(speeds)
        mean = statistics.geometric_mean(speeds)
        return [family, str(len(speeds)), f"{mean:.2f}", f"{share:.0%}", f"{min(speeds):.2f}"]

    families = dict.fromkeys(result.family for result in results)
    rows = [row(f, [r.speed for r in results if r.family == f]) for f in families]
    rows.append(row("all", [result.speed for result in results]))
    return report.table(["Family", "Models", "Mean speed", "Above 0.8", "Lowest"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run sweep", description=__doc__)
    add = parser.add_argument
    add("--only", default="", metavar="REGEX", help="searched for in 'FAMILY: MODEL'")
    add("--list", type=int, default=25, metavar="N", help="how many (default: %(default)s)")
    add("--rounds", type=int, default=5, help="turns each (default: %(default)s)")
    add("--target", default="llvm", help="Heddle's (default: %(default)s)")
    add("--keep", type=Path, metavar="FOLDER", help="save the models there")
    add("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = list(_results(args, args.keep or Path(scratch)))
    results = [result for result in outcomes if result]
    if not results:
        sys.exit("No model ran.")
    print(f"{report.cpu_name()}\n\n{_slowest(results, args.list)}\n\n{_summary(results)}")
    if args.write_docs:
        report.write_docs({"sweep": _summary(results)})
    sys.exit(len(results) < len(outcomes))


if __name__ == "__main__":
    main()
