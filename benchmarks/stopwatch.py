"""The one timing loop of every engine."""

import statistics
import time
from collections.abc import Callable


def repeat(run: Callable[[], object], seconds: float) -> list[float]:
    """Calls `run` until `seconds` have passed, at least once. Returns each call's milliseconds."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(1e3 * (time.perf_counter() - start))
    return times


def median_ms(run: Callable[[], object], seconds: float) -> float:
    return statistics.median(repeat(run, seconds))
