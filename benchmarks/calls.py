"""Times one call on a model so small that the call is all there is, beside ONNX Runtime's."""

import argparse
import functools
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import heddle
import numpy as np
import onnx
import onnxruntime

from benchmarks import commands, report, timing

_MODEL = """<ir_version: 10, opset_import: ["" : 21]>
    tiny (float[1,4] x) => (float[1,4] y) { y = Relu(x) }"""
_CALLS = 20_000  # In a turn.


def _nanoseconds(call: Callable[[], object]) -> float:
    return 1e9 * timeit.timeit(call, number=_CALLS) / _CALLS


def _time_python(path: Path, rounds: int) -> dict[str, tuple[float, float]]:
    """Heddle's and ONNX Runtime's nanoseconds, for each way to call. All options are defaults."""
    x = np.array([[-1, 2, -3, 4]], np.float32)
    model = heddle.compile(path, cache=False)
    ours, theirs = heddle.InferenceSession(path), onnxruntime.InferenceSession(path)
    calls: list[Callable[[], Any]] = [
        lambda: model(x),
        lambda: ours.run(None, {"x": x})[0],
        lambda: theirs.run(None, {"x": x})[0],
    ]
    for call in calls:
        np.testing.assert_array_equal(call(), [[0, 2, 0, 4]])
    timers: list[timing.Timer] = [functools.partial(_nanoseconds, call) for call in calls]
    direct, session, peer = timing.alternate(timers, rounds)
    return {"Python, `model(x)`": (direct, peer), "Python, `InferenceSession.run`": (session, peer)}


def _time_c(path: Path) -> dict[str, tuple[float, float]]:
    """The same from C, with the shared library of ONNX Runtime's wheel."""
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    output = commands.output_of(
        commands.REPOSITORY / "bazel-bin/benchmarks/call_cost", path, library
    )
    times = {name: float(time) for name, time in map(str.split, output.splitlines())}
    return {
        "C": (times["heddle"], times["onnxruntime"]),
        "C, into a buffer": (times["heddle_into_buffer"], times["onnxruntime_into_buffer"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run calls", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9, help="turns each (default: %(default)s)")
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "tiny.onnx"
        onnx.save(onnx.parser.parse_model(_MODEL), path)
        times = _time_c(path) | _time_python(path, args.rounds)
    rows = [[name, f"{a:.0f}", f"{b:.0f}", f"{a / b:.2f}"] for name, (a, b) in times.items()]
    table = report.table(["From", "Heddle, ns", "ONNX Runtime, ns", "Ratio"], rows)
    print(f"{report.cpu_name()}. ONNX Runtime {onnxruntime.__version__}.\n\n{table}")
    if args.write_docs:
        report.write_docs({"calls": table})


if __name__ == "__main__":
    main()
