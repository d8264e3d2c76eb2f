"""A worker process, which holds one engine. It answers the pickled calls of workers.Worker.

Only NumPy is imported besides, so that what an engine costs can be told from what Python does.
"""

import contextlib
import ctypes
import importlib
import importlib.machinery
import os
import pickle
import resource
import sys
import time
from pathlib import Path

from benchmarks.commands import output_of
from benchmarks.engines import ENGINES
from benchmarks.stopwatch import repeat
from benchmarks.tensors import Array, Runner, Tensors

SETTLING_SECONDS = 0.01  # How long after a run an engine may stay busy.
_IDLE_SECONDS = 0.1


def _megabytes(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def _file_of(module: str) -> str:
    """Finds a module without importing the packages that it lies in."""
    folders = None
    for name in module.split("."):
        spec = importlib.machinery.PathFinder.find_spec(name, folders)
        if spec is None:
            raise ModuleNotFoundError(module)
        folders = spec.submodule_search_locations
    assert spec and spec.origin
    return spec.origin


class Service:
    """What a worker can be asked to do."""

    _runner: Runner
    _inputs: Tensors

    def prepare(self, engine: str, model: Path, folder: Path) -> None:
        prepare = ENGINES[engine].prepare
        assert prepare
        prepare(model, folder)

    def load(self, engine: str, path: Path, threads: int) -> None:
        self._runner = ENGINES[engine].load(path, threads)

    def run(self, inputs: Tensors) -> list[Array]:
        """Runs once, and keeps the inputs for the methods below."""
        self._inputs = inputs
        return self._runner(inputs)

    def repeat(self, seconds: float) -> list[float]:
        return repeat(lambda: self._runner(self._inputs), seconds)

    def idle_percent(self) -> float:
        """The CPU time that the process uses just after a run, as a share of one core's."""
        self._runner(self._inputs)
        time.sleep(SETTLING_SECONDS)
        before = time.process_time()
        time.sleep(_IDLE_SECONDS)
        return 100 * (time.process_time() - before) / _IDLE_SECONDS

    def cold_start(
        self, engine: str, path: Path, threads: int, inputs: Tensors
    ) -> tuple[list[Array], float, float]:
        """Returns the first outputs, with the milliseconds and the peak megabytes that they took.

        Those count what a C program would pay: the engine's libraries, the model and the run. They
        leave out the import of the engine's Python wrapper.
        """
        extension = ENGINES[engine].extension
        library = _file_of(extension)
        before, start = _megabytes("VmRSS"), time.perf_counter()
        ctypes.CDLL(library)
        seconds, megabytes = time.perf_counter() - start, _megabytes("VmRSS") - before

        importlib.import_module(extension)

        before, start = _megabytes("VmRSS"), time.perf_counter()
        self.load(engine, path, threads)
        outputs = self.run(inputs)
        seconds += time.perf_counter() - start
        return outputs, 1e3 * seconds, megabytes + _megabytes("VmHWM") - before

    def command_cost(self, *command: str | Path) -> tuple[float, float]:
        """Returns the seconds and the peak megabytes of a program, once per worker.

        Linux starts a child's peak at its parent's, which here is small.
        """
        start = time.perf_counter()
        output_of(*command)
        seconds = time.perf_counter() - start
        return seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024


def main() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Engines print.
    service = Service()
    reply: tuple[object, str | None]
    with contextlib.suppress(EOFError):
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                reply = getattr(service, method)(*arguments), None
            except Exception as error:
                reply = None, f"{type(error).__name__}: {error}"
            pickle.dump(reply, replies)
            replies.flush()


if __name__ == "__main__":
    main()
