"""Checks Heddle on a GPU, and then times it beside PyTorch and ONNX Runtime.

Compiling takes nearly all the time, so processes prepare side by side, and are then timed one at a
time. What is not ready at the deadline is reported as such. The exit status is 1 if anything of
Heddle's is wrong, fails or is late.
"""

import argparse
import contextlib
import itertools
import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import torch

from benchmarks import gpu_networks, gpu_trial, heddle_cli, models

_CORES = len(os.sched_getaffinity(0))
_SECONDS_TO_TIME = 3  # For each subject, with room to spare.


def _passes_checks(args: argparse.Namespace) -> bool:
    jobs: list[tuple[str, list[str | Path], dict[str, str]]] = []
    for target in args.targets:
        if args.cases:
            cases = sorted(args.cases.iterdir())
            jobs.append((target, [args.heddle, "check", "--target", target, *cases], {}))
    large = [
        f"{t}{',' if ':' in t else ':'}test_large_tiles=on"
        for t in args.targets
        if t.startswith(("cuda", "rocm"))
    ]
    for target, shard in itertools.product(
        [*args.targets, *large] if args.conformance else [], range(_CORES)
    ):
        only = "*half_*:Quantized/*" if target in large else "*"
        settings = {
            "HEDDLE_CONFORMANCE_TARGET": target,
            "GTEST_TOTAL_SHARDS": str(_CORES),
            "GTEST_SHARD_INDEX": str(shard),
        }
        jobs.append(
            (target, [args.conformance, "--gtest_brief=1", f"--gtest_filter={only}"], settings)
        )

    def failure(target: str, command: list[str | Path], settings: dict[str, str]) -> str | None:
        done = subprocess.run(
            command, env=os.environ | settings, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            print(f"{target}:\n{done.stdout}{done.stderr}", file=sys.stderr)
        return target if done.returncode != 0 else None

    with ThreadPoolExecutor(_CORES) as pool:
        failed = set(pool.map(lambda job: failure(*job), jobs))
    for target in dict.fromkeys(target for target, _, _ in jobs):
        print(f"Checks on {target}: {'FAILED' if target in failed else 'passed'}")
    return failed <= {None}


@contextlib.contextmanager
def _started(args: argparse.Namespace, subject: gpu_trial.Subject) -> Iterator[Connection]:
    spawn = multiprocessing.get_context("spawn")
    ours, theirs = spawn.Pipe()
    process = spawn.Process(target=gpu_trial.serve, args=(args, subject, theirs))
    process.start()
    theirs.close()
    try:
        yield ours
    finally:
        process.kill()
        process.join()


def _rows(
    args: argparse.Namespace, subjects: list[gpu_trial.Subject], deadline: float
) -> Iterator[tuple[gpu_trial.Subject, gpu_trial.Cells | str]]:
    """Each subject's cells, or why it has none."""
    deadline -= _SECONDS_TO_TIME * len(subjects)
    with contextlib.ExitStack() as stack:
        ready = {}
        scopes = [stack.enter_context(contextlib.ExitStack()) for _ in subjects]
        connections = [
            scope.enter_context(_started(args, subject))
            for subject, scope in zip(subjects, scopes, strict=True)
        ]
        for subject, scope, connection in zip(subjects, scopes, connections, strict=True):
            try:
                if connection.poll(max(deadline - time.monotonic(), 0)):
                    ready[subject] = connection
                    connection.recv()
                else:
                    scope.close()
                    yield subject, "late"
            except EOFError:
                del ready[subject]
                yield subject, "failed"
        for subject, connection in ready.items():
            connection.send("time")
            try:
                yield subject, connection.recv()
            except EOFError:
                yield subject, "failed"


def _default_targets() -> list[str]:
    if torch.version.hip:
        return ["rocm"]
    is_hopper = torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0)
    return [
        "cuda",
        "cuda:libraries=off",
        *(["cuda:libraries=off,arch=sm_90a"] if is_hopper else []),
    ]


def _parse_arguments() -> argparse.Namespace:
    peers = ["eager", "compile", "onnxruntime"]
    names = [*models.NAMES, gpu_networks.PRODUCT]
    parser = argparse.ArgumentParser(description=__doc__, epilog=gpu_trial.__doc__)
    add = parser.add_argument
    add("--heddle", type=Path, default=heddle_cli.DEFAULT_BINARY)
    add("--cases", type=Path, help="a folder of test folders to check first")
    add("--conformance", type=Path, help="the conformance suite, to run first")
    add("--skip-checks", action="store_true", help="leave out those two")
    add("--targets", nargs="*", default=_default_targets(), help="default: %(default)s")
    add("--models", nargs="*", choices=names, default=names)
    add("--batches", nargs="+", type=int, default=[1, 32])
    add("--precisions", nargs="+", choices=gpu_trial.PRECISIONS, default=["bf16", "f32"])
    add("--peers", nargs="*", choices=peers, default=peers)
    add("--runs", type=int, default=30)
    add("--device", default="cuda", help="PyTorch's device")
    add("--jobs", type=int, default=_CORES, help="processes at once, each with some GB of the GPU")
    add("--minutes", type=float, default=9.5, help="the deadline (default: %(default)s)")
    args = parser.parse_args()
    if args.device.startswith("cuda") and not torch.cuda.is_available():
        parser.error("PyTorch finds no GPU")
    return args


def main() -> None:
    args = _parse_arguments()
    deadline = time.monotonic() + 60 * args.minutes
    failed = not args.skip_checks and not _passes_checks(args)

    device = torch.cuda.get_device_name(args.device) if args.device.startswith("cuda") else "CPU"
    titles = gpu_trial.titles(args)
    print(f"\n{device}, PyTorch {torch.__version__}\n")
    print(f"| Model | Batch | Precision | {' | '.join(titles)} |")
    print(f"|---|--:|---|{'--:|' * len(titles)}")
    subjects = [
        gpu_trial.Subject(name, batch)
        for name in args.models
        for batch in ([1] if name == gpu_networks.PRODUCT else args.batches)
    ]
    for first in range(0, len(subjects), args.jobs):
        for subject, cells in _rows(args, subjects[first : first + args.jobs], deadline):
            for precision in args.precisions:
                row = [
                    cells if isinstance(cells, str) else cells[precision, title] for title in titles
                ]
                failed |= any(cell.isalpha() for cell in row[: len(args.targets)])
                print(f"| {subject.name} | {subject.batch} | {precision} | {' | '.join(row)} |")
    sys.exit(failed)


if __name__ == "__main__":
    main()
