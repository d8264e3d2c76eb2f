"""Engines in processes of their own."""

import contextlib
import os
import pickle
import signal
import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.cases import Case, cached_folder
from benchmarks.commands import CommandError
from benchmarks.engines import ENGINES
from benchmarks.tensors import Array, Tensors
from benchmarks.timing import Timer


class Stopped(contextlib.AbstractContextManager[Any]):
    """A Python process that runs only within `running`, so that it cannot disturb the others."""

    def __init__(self, *arguments: str, environment: Mapping[str, str] | None = None):
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **(environment or {})},
            process_group=0,  # If we are killed, Linux ends a stopped group that we leave behind.
        )
        self._process.send_signal(signal.SIGSTOP)

    def __exit__(self, *_: object) -> None:
        with self._process, contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._process.send_signal(signal.SIGCONT)
        yield
        self._process.send_signal(signal.SIGSTOP)


class Worker(Stopped):
    """A process that offers the methods of worker_main.Service."""

    def __init__(self, environment: Mapping[str, str] | None = None):
        # NumPy's own threads would spin for a while after it is imported.
        quiet = {"OPENBLAS_NUM_THREADS": "1", **(environment or {})}
        super().__init__("-m", "benchmarks.worker_main", environment=quiet)

    def call(self, method: str, *arguments: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with self.running():
            try:
                pickle.dump((method, arguments), requests)
                requests.flush()
                result, error = pickle.load(replies)
            except (BrokenPipeError, EOFError):
                result, error = None, f"the process ended with status {self._process.wait()}"
        if error:
            raise CommandError(error)
        return result

    def run(self, inputs: Tensors) -> list[Array]:
        return list(self.call("run", inputs))

    def timer(self, seconds: float) -> Timer:
        """Turns of `seconds` on the inputs of the last run."""
        return lambda: float(statistics.median(self.call("repeat", seconds)))


@contextlib.contextmanager
def loaded(
    engine: str, path: Path, threads: int, environment: Mapping[str, str] | None = None
) -> Iterator[Worker]:
    with Worker(environment) as worker:
        worker.call("load", engine, path, threads)
        yield worker


def source(engine: str, case: Case, heddle_file: Path) -> Path:
    """What an engine loads to run a case. Whatever it must first make of the model is cached."""
    if engine == "heddle":
        return heddle_file
    if not ENGINES[engine].prepare:
        return case.model

    def prepare(folder: Path) -> None:
        with Worker() as worker:
            worker.call("prepare", engine, case.model, folder)

    return cached_folder(f"prepared/{engine}-{ENGINES[engine].version}/{case.name}", prepare)


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Confines the processes that start within it to `count` cores."""
    allowed = os.sched_getaffinity(0)
    if len(allowed) < count:
        raise CommandError(f"this needs {count} cores, but only {len(allowed)} may be used")
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
