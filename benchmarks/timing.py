"""How the engines take turns, and how their times are compared."""

import argparse
import functools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from benchmarks import heddle_cli
from benchmarks.tensors import Tensors

_PAUSE_SECONDS = 0.2  # Lets the threads of the previous engine stop spinning.

Timer = Callable[[], float]  # Takes one turn and returns its median milliseconds.
_Key = TypeVar("_Key")
_Result = TypeVar("_Result")


def take_turns(
    turns: Mapping[_Key, Callable[[], _Result]], rounds: int, pause: float = 0
) -> dict[_Key, list[_Result]]:
    """Each one's result in each round. The order rotates, so that none is always first."""
    results: dict[_Key, list[_Result]] = {key: [] for key in turns}
    order = list(turns)
    for _ in range(rounds):
        for key in order:
            time.sleep(pause)
            results[key].append(turns[key]())
        order = order[1:] + order[:1]
    return results


def alternate(timers: list[Timer], rounds: int) -> list[float]:
    """Each timer's median over the rounds, for engines that share this process."""
    results = take_turns(dict(enumerate(timers)), rounds, _PAUSE_SECONDS)
    return [statistics.median(times) for times in results.values()]


def ratios(numerators: Sequence[float], denominators: Sequence[float]) -> list[float]:
    """The ratio within each round, from which a drift in the machine's speed largely cancels."""
    return [a / b for a, b in zip(numerators, denominators, strict=False)]


def median_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> float:
    return statistics.median(ratios(numerators, denominators))


def heddle_timer(
    program: heddle_cli.Program, inputs: Tensors, threads: int, seconds: float
) -> Timer:
    """Turns of about `seconds` in `heddle bench`."""
    runs = math.ceil(1e3 * seconds / program.median_ms(inputs, threads, runs=1))
    return functools.partial(program.median_ms, inputs, threads, max(runs, 1))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--threads", nargs="+", type=_positive_integer, default=[1, 2], help="default: 1 2")
    add("--rounds", type=_positive_integer, default=3, help="turns each (default: %(default)s)")
    add("--seconds", type=float, default=0.5, help="timed work per turn (default: %(default)s)")
    add("--heddle", type=Path, default=heddle_cli.DEFAULT_BINARY, metavar="PATH", help="its binary")


def _positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive integer")
    return int(text)
