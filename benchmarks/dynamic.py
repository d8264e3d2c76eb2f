"""Checks and times models with dynamic axes beside ONNX Runtime, and prints a Markdown table.

Each model is compiled once and run at several sizes. The exit status is 1 if a model fails to
compile, run or match.
"""

import argparse
import statistics
import sys
from collections.abc import Iterator

from benchmarks import models, report, timing, tolerance
from benchmarks.commands import CommandError
from benchmarks.engines import ENGINES
from benchmarks.race import Race


def _rows(name: str, args: argparse.Namespace) -> Iterator[list[str]]:
    print(f"Timing {name}", file=sys.stderr)
    race = Race(["onnxruntime"], every_data_set=True)
    records = list(race.run(models.get(name, args.exporter), args, args.threads))
    for shape in dict.fromkeys(record["input"] for record in records):
        own = [record for record in records if record["input"] == shape]
        row = [name, shape, f"{max(record['error'] for record in own):.3f}"]
        for record in own:
            ours, theirs = record["ms"]["heddle"], record["ms"]["onnxruntime"]
            row.append(f"{statistics.median(ours):.1f} / {statistics.median(theirs):.1f}")
            row.append(f"{timing.median_ratio(theirs, ours):.2f}")
        yield [*row, f"{own[0]['compile_seconds']:.1f}"]


def _to_markdown(rows: list[list[str]], thread_counts: list[int]) -> str:
    header = ["Model", "Input", "Error"]
    for threads in thread_counts:
        header += [f"{report.count(threads, 'thread')}, ms", "Speed"]
    return "\n".join(
        [
            f"{report.cpu_name()}. ONNX Runtime {ENGINES['onnxruntime'].version}.",
            "Times are medians, Heddle's / ONNX Runtime's. A speed above 1 means that Heddle is",
            "faster. The error is the worst one, as a fraction of the tolerance.",
            "",
            report.table([*header, "Compile, s"], rows, text_columns=2),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run dynamic", description=__doc__)
    add = parser.add_argument
    names = models.DYNAMIC_NAMES
    add("--models", nargs="+", choices=names, default=names, help="default: all")
    add("--exporter", choices=models.EXPORTERS, default="dynamo", help="default: dynamo")
    timing.add_arguments(parser)
    parser.set_defaults(seconds=0.3)
    args = parser.parse_args()
    rows: list[list[str]] = []
    failed = False
    for name in args.models:
        try:
            rows += _rows(name, args)
        except (CommandError, tolerance.MismatchError) as error:
            print(f"FAILED {name}: {error}", file=sys.stderr)
            failed = True
    print(_to_markdown(rows, args.threads))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
