"""Checks and times models with dynamic axes beside ONNX Runtime, and prints a Markdown table.

Each model is compiled once and run at several sizes. The exit status is 1 if a model fails to
compile, run or match.
"""

import argparse
import functools
import importlib.metadata
import sys
from collections.abc import Iterator

from benchmarks import heddle_cli, models, peers, report, time_peer, timing, tolerance
from benchmarks.cases import Case, Tensors
from benchmarks.commands import CommandError


def _describe(inputs: Tensors) -> str:
    """The shape of the first input, and of the largest if that is another."""
    arrays = list(inputs.values())
    shapes = dict.fromkeys([arrays[0].shape, max(arrays, key=lambda array: array.size).shape])
    return ", ".join("\N{MULTIPLICATION SIGN}".join(map(str, shape)) for shape in shapes)


def _rows(name: str, case: Case, args: argparse.Namespace) -> Iterator[list[str]]:
    references = {threads: peers.load_onnxruntime(case.model, threads) for threads in args.threads}
    with heddle_cli.compiled(args.heddle, case.model) as program:
        for index in case.data_sets():
            inputs, expected = case.inputs(index), case.outputs(index)
            print(f"Timing {name} at {_describe(inputs)}", file=sys.stderr)
            worst, cells = 0.0, []
            for threads, reference in references.items():
                error = tolerance.check(program.run(inputs, threads), list(expected.values()))
                worst = max(worst, error)
                rough_ms = time_peer.warm_up(reference, inputs, expected)
                timers: list[timing.Timer] = [
                    timing.heddle_timer(program, inputs, threads, args.seconds, rough_ms),
                    functools.partial(time_peer.median_ms, reference, inputs, args.seconds),
                ]
                ours, theirs = timing.alternate(timers, args.rounds)
                cells += [f"{ours:.1f} / {theirs:.1f}", f"{theirs / ours:.2f}"]
            yield [
                name,
                _describe(inputs),
                f"{worst:.3f}",
                *cells,
                f"{program.compile_seconds:.1f}",
            ]


def _to_markdown(rows: list[list[str]], thread_counts: list[int]) -> str:
    header = ["Model", "Input", "Error"]
    for threads in thread_counts:
        header += [f"{threads} thread{'s' * (threads > 1)}, ms", "Speed"]
    return "\n".join(
        [
            f"{report.cpu_name()}. ONNX Runtime {importlib.metadata.version('onnxruntime')}.",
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
    cases = {name: models.get(name, args.exporter) for name in args.models}
    rows: list[list[str]] = []
    failed = False
    for name, case in cases.items():
        try:
            rows += _rows(name, case, args)
        except (CommandError, tolerance.MismatchError) as error:
            print(f"FAILED {name}: {error}", file=sys.stderr)
            failed = True
    print(_to_markdown(rows, args.threads))
    sys.exit(1 if failed else 0)


if __name__ == "__main__":
    main()
