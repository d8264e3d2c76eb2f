"""Checks and times one peer for one round, and prints its median milliseconds."""

import argparse
import statistics
import sys
import time
from pathlib import Path

from benchmarks import peers, tolerance
from benchmarks.cases import Case, Tensors

MIN_RUNS = 3


def warm_up(run: peers.Runner, inputs: Tensors, expected: Tensors) -> float:
    """Checks the outputs, and returns the milliseconds of a second run."""
    tolerance.check(list(run(inputs).values()), list(expected.values()))
    start = time.perf_counter()
    run(inputs)  # ONNX Runtime allocates by its memory plan from the second run on.
    return 1e3 * (time.perf_counter() - start)


def median_ms(run: peers.Runner, inputs: Tensors, seconds: float) -> float:
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < MIN_RUNS or time.perf_counter() < deadline:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engine", choices=list(peers.LOADERS))
    parser.add_argument("folder", type=Path)
    parser.add_argument("threads", type=int)
    parser.add_argument("seconds", type=float)
    args = parser.parse_args()
    case = Case(args.folder)
    run = peers.LOADERS[args.engine](case.model, args.threads)
    try:
        warm_up(run, case.inputs(), case.outputs())
    except tolerance.MismatchError as error:
        sys.exit(f"{args.engine}: {error}")
    print(median_ms(run, case.inputs(), args.seconds))


if __name__ == "__main__":
    main()
