"""Measures Heddle beside other engines, and prints whether it meets each target.

Results are saved as they come, and replace only those of the same part and model. So a part can be
run alone, and what is printed is all that the file holds. An empty --parts only prints. The exit
status is 1 if a model fails to compile, run or match. A missed target is not a failure.
"""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import costs, crowding, report, scaling, speed, timing, tolerance
from benchmarks.cases import cache_root
from benchmarks.commands import REPOSITORY, CommandError
from benchmarks.parts import Part
from benchmarks.results import Results

PARTS: tuple[Part, ...] = (
    *speed.AGAINST_PEERS,
    costs.Compiling(),
    costs.Starting(),
    costs.Idling(),
    scaling.Scaling(),
    crowding.Crowding(),
    speed.Compilers(),
)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description=__doc__,
        epilog="The top of benchmarks/run lists its other forms.",
    )
    parts = [part.name for part in PARTS]
    models = list(dict.fromkeys(model for part in PARTS for model in part.models))
    add = parser.add_argument
    listing = "of %(choices)s; default: all"
    add("--parts", nargs="*", choices=parts, default=parts, metavar="PART", help=listing)
    add("--models", nargs="+", choices=models, default=models, metavar="MODEL", help=listing)
    timing.add_arguments(parser)
    parser.set_defaults(rounds=9, seconds=0.2)
    add("--baseline", type=Path, metavar="PATH", help="another binary, to time in `further` too")
    add(
        "--fma-peak",
        type=Path,
        default=REPOSITORY / "bazel-bin/benchmarks/fma_peak",
        metavar="PATH",
        help="its binary",
    )
    add(
        "--results",
        type=Path,
        default=cache_root() / "results.json",
        metavar="FILE",
        help="default: %(default)s",
    )
    add("--write-docs", action="store_true", help="put the tables and the chart in the docs")
    return parser.parse_args()


def _measure(results: Results, args: argparse.Namespace) -> bool:
    """Returns whether everything ran. One model's failure does not stop the rest."""
    if not results.machine:
        results.set_machine(report.measure_machine(args.fma_peak.absolute()))
    elif results.machine | report.identify_machine() != results.machine:
        raise CommandError(
            f"{args.results} is from another machine or other versions of the engines. "
            "Remove it, or name another file with --results."
        )
    succeeded = True
    for part in (part for part in PARTS if part.name in args.parts):
        for model in (model for model in part.models if model in args.models):
            start, outcome = time.perf_counter(), "done"
            try:
                results.replace(part, model, list(part.measure(model, args)))
            except (CommandError, tolerance.MismatchError) as error:
                succeeded, outcome = False, f"FAILED: {error}"
            seconds = time.perf_counter() - start
            print(f"{part.name}, {model} ({seconds:.0f} s): {outcome}", file=sys.stderr)
    return succeeded


def _write_docs(results: Results) -> None:
    from benchmarks import chart  # Matplotlib takes a second to import.

    report.write_docs({part.name: "Not measured." for part in PARTS} | results.sections(PARTS))
    measured = [
        (part, records) for part in speed.AGAINST_PEERS if (records := results.records(part))
    ]
    if measured:
        chart.draw(measured, report.PAGE.with_suffix(".svg"))


def main() -> None:
    args = _parse_arguments()
    try:
        args.results.parent.mkdir(parents=True, exist_ok=True)
        results = Results(args.results)
    except (OSError, ValueError) as error:
        sys.exit(f"{args.results}: cannot read the results: {error}")
    try:
        succeeded = not args.parts or _measure(results, args)
    except CommandError as error:
        sys.exit(str(error))
    if not results.machine:
        sys.exit(f"{args.results}: there are no results yet")
    for name, text in results.sections(PARTS).items():
        if name != "summary":  # The targets have it all.
            print(f"## {name}\n\n{text}\n")
    if not succeeded:
        sys.exit("What FAILED above keeps any earlier results, and the docs are left as they were.")
    if args.write_docs:
        _write_docs(results)


if __name__ == "__main__":
    main()
