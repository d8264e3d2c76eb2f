"""What the timed comparisons share."""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import heddle_cli
from benchmarks.cases import Tensors
from benchmarks.time_peer import MIN_RUNS

PAUSE_SECONDS = 0.2  # Lets the machine settle after the previous engine.

Timer = Callable[[], float]  # Runs one round and returns its median milliseconds.


def heddle_timer(
    program: heddle_cli.Program,
    inputs: Tensors,
    threads: int,
    seconds: float,
    expected_ms: float | None = None,
) -> Timer:
    """Rounds of about `seconds`. Without `expected_ms`, a first round finds how long a run is."""
    expected_ms = expected_ms or program.median_ms(inputs, threads, runs=1)
    runs = max(MIN_RUNS, math.ceil(1e3 * seconds / expected_ms))
    return functools.partial(program.median_ms, inputs, threads, runs)


def alternate(timers: list[Timer], rounds: int) -> list[float]:
    """Each timer's median over rounds in which they take turns."""
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(rounds):
        for own, timer in zip(times, timers, strict=True):
            time.sleep(PAUSE_SECONDS)
            own.append(timer())
    return [statistics.median(own) for own in times]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", nargs="+", type=_positive_integer, default=[1, 2], help="default: 1 2")
    add("--rounds", type=_positive_integer, default=3, help="turns per engine (default: 3)")
    add("--seconds", type=float, default=0.5, help="timed work per turn (default: %(default)s)")
    add("--heddle", type=Path, default=heddle_cli.DEFAULT_BINARY, metavar="PATH", help="its binary")


def _positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)
