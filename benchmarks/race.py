"""Checks several engines on one model, and times them in turns."""

import argparse
import contextlib
import dataclasses
import sys
import time
from collections.abc import Iterator, Mapping, Sequence

from benchmarks import heddle_cli, timing, tolerance, workers
from benchmarks.cases import Case
from benchmarks.commands import CommandError
from benchmarks.parts import Record
from benchmarks.tensors import Tensors

_SLOW_SECONDS = 5  # An engine whose run takes longer is timed once.


def describe(inputs: Tensors) -> str:
    """The shape of the first input, and of the largest if that is another."""
    arrays = list(inputs.values())
    shapes = dict.fromkeys([arrays[0].shape, max(arrays, key=lambda array: array.size).shape])
    return ", ".join("\N{MULTIPLICATION SIGN}".join(map(str, shape)) for shape in shapes)


@dataclasses.dataclass(frozen=True)
class Race:
    """Heddle against its rivals. Each loads the model once for a thread count."""

    rivals: Sequence[str]
    guests: Sequence[str] = ()  # Engines whose failure is recorded, and stops nothing.
    options: Sequence[str] = ()  # For `heddle compile`.
    environment: Mapping[str, str] = dataclasses.field(default_factory=dict)
    every_data_set: bool = False
    with_baseline: bool = False  # Whether the build that --baseline names takes part.

    def run(self, case: Case, args: argparse.Namespace, threads: Sequence[int]) -> Iterator[Record]:
        """Yields a record for each thread count and data set."""
        with contextlib.ExitStack() as stack:
            program = stack.enter_context(
                heddle_cli.compiled(args.heddle, case.model, *self.options)
            )
            baseline = None
            if self.with_baseline and args.baseline:
                baseline = stack.enter_context(heddle_cli.compiled(args.baseline, case.model))
            for count in threads:
                yield from self._heats(case, args, count, program, baseline)

    def _heats(
        self,
        case: Case,
        args: argparse.Namespace,
        threads: int,
        program: heddle_cli.Program,
        baseline: heddle_cli.Program | None,
    ) -> Iterator[Record]:
        failures: dict[str, str] = {}
        with contextlib.ExitStack() as stack:
            entrants = {}
            for engine in ("heddle", *self.rivals, *self.guests):
                with self._noting(engine, failures):
                    path = workers.source(engine, case, program.file)
                    worker = workers.loaded(engine, path, threads, self.environment)
                    entrants[engine] = stack.enter_context(worker)

            for data_set in case.data_sets() if self.every_data_set else [0]:
                inputs, expected = case.inputs(data_set), list(case.outputs(data_set).values())
                errors, timers, once = {}, {}, {}
                for engine, entrant in entrants.items():
                    with self._noting(engine, failures):
                        start = time.perf_counter()
                        outputs = entrant.run(inputs)
                        seconds = time.perf_counter() - start
                        errors[engine] = tolerance.check(outputs, expected)
                        if engine in self.guests and seconds > _SLOW_SECONDS:
                            once[engine] = [1e3 * seconds]
                        else:
                            timers[engine] = entrant.timer(args.seconds)
                if baseline:
                    tolerance.check(baseline.run(inputs, threads), expected)
                    timers["baseline"] = timing.heddle_timer(
                        baseline, inputs, threads, args.seconds
                    )
                yield {
                    "input": describe(inputs),
                    "threads": threads,
                    "ms": timing.take_turns(timers, args.rounds) | once,
                    "error": errors["heddle"],
                    "compile_seconds": program.compile_seconds,
                    "failures": dict(failures),
                }

    @contextlib.contextmanager
    def _noting(self, engine: str, failures: dict[str, str]) -> Iterator[None]:
        try:
            yield
        except (CommandError, tolerance.MismatchError) as error:
            if engine not in self.guests:
                raise type(error)(f"{engine}: {error}") from error
            print(f"{engine} is left out: {error}", file=sys.stderr)
            failures[engine] = "failed" if isinstance(error, CommandError) else "wrong"
