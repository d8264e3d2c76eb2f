"""Times Heddle beside ONNX Runtime and OpenVINO, and prints a Markdown table.

Every engine gets the same file, inputs, precision and thread count, and has its outputs checked
before it is timed. The engines take turns, each round in a fresh process.
"""

import argparse
import contextlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import heddle_cli, models, report, timing, tolerance
from benchmarks.cases import Case
from benchmarks.commands import REPOSITORY, CommandError, output_of
from benchmarks.timing import Timer


def _heddle_timer(program: heddle_cli.Program, case: Case, threads: int, seconds: float) -> Timer:
    inputs = case.inputs()
    tolerance.check(program.run(inputs, threads), list(case.outputs().values()))
    return timing.heddle_timer(program, inputs, threads, seconds)


def _peer_timer(engine: str, case: Case, threads: int, seconds: float) -> Timer:
    command = (sys.executable, "-m", "benchmarks.time_peer", engine, case.folder)
    return lambda: float(output_of(*command, threads, str(seconds)))


class _Comparison:
    """Measures models one by one. An engine's failure is reported and does not stop the rest."""

    def __init__(self, args: argparse.Namespace):
        self._args = args
        self.failed = False

    def measure(self, case: Case) -> list[report.Row]:
        with contextlib.ExitStack() as stack:
            program = None
            if "heddle" in self._args.engines:
                with self._reporting(case, "heddle"):
                    program = stack.enter_context(
                        heddle_cli.compiled(self._args.heddle, case.model)
                    )
            return [self._row(case, threads, program) for threads in self._args.threads]

    def _row(self, case: Case, threads: int, program: heddle_cli.Program | None) -> report.Row:
        print(f"Timing {case.name}, threads: {threads}", file=sys.stderr)
        timers: dict[str, Timer] = {}
        for engine in self._args.engines:
            if engine != "heddle":
                timers[engine] = _peer_timer(engine, case, threads, self._args.seconds)
            elif program:
                with self._reporting(case, engine):
                    timers[engine] = _heddle_timer(program, case, threads, self._args.seconds)
        rounds = self._alternate(case, timers)
        return report.Row(case.name, threads, rounds, program.compile_seconds if program else None)

    def _alternate(self, case: Case, timers: dict[str, Timer]) -> dict[str, list[float]]:
        rounds: dict[str, list[float]] = {engine: [] for engine in timers}
        for _ in range(self._args.rounds):
            for engine in list(rounds):
                time.sleep(timing.PAUSE_SECONDS)
                earlier = rounds.pop(engine)  # An engine that fails stays out.
                with self._reporting(case, engine):
                    rounds[engine] = [*earlier, timers[engine]()]
        return rounds

    @contextlib.contextmanager
    def _reporting(self, case: Case, engine: str) -> Iterator[None]:
        try:
            yield
        except (CommandError, tolerance.MismatchError) as error:
            print(f"FAILED {case.name} on {engine}: {error}", file=sys.stderr)
            self.failed = True


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="benchmarks/run",
        description=__doc__,
        epilog="See also `benchmarks/run accuracy`, `dynamic` and `models`.",
    )
    engines = list(report.ENGINE_TITLES)
    add = parser.add_argument
    add("--models", nargs="+", choices=models.NAMES, default=models.NAMES, help="default: all")
    add("--exporter", choices=[*models.EXPORTERS, "both"], default="dynamo", help="default: dynamo")
    add("--engines", nargs="+", choices=engines, default=engines, help="default: all")
    timing.add_arguments(parser)
    add(
        "--fma-peak",
        type=Path,
        default=REPOSITORY / "bazel-bin/benchmarks/fma_peak",
        metavar="PATH",
        help="its binary",
    )
    add("--json", type=Path, metavar="FILE", help="also write the results, with every round, here")
    return parser.parse_args()


def main() -> None:
    args = _parse_arguments()
    try:
        machine = report.measure_machine(args.fma_peak.absolute())
    except CommandError as error:
        sys.exit(str(error))
    exporters = models.EXPORTERS if args.exporter == "both" else [args.exporter]
    cases = [models.get(name, exporter) for name in args.models for exporter in exporters]
    comparison = _Comparison(args)
    rows = [row for case in cases for row in comparison.measure(case)]
    print(report.to_markdown(machine, rows))
    if args.json:
        args.json.write_text(report.to_json(machine, rows) + "\n")
    sys.exit(1 if comparison.failed else 0)


if __name__ == "__main__":
    main()
