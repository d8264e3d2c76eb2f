"""Times the six models through ONNX Runtime's provider, against Heddle's own interface.

The exit status is 1 if a model does not match, or if ONNX Runtime is left any of its nodes.
"""

import argparse
import functools
import statistics

import heddle
import onnxruntime

from benchmarks import models, report, stopwatch, timing, tolerance
from benchmarks.cases import Case

_PAUSE_SECONDS = 0.01  # Lets the other's threads stop spinning.


def _measure(case: Case, threads: int, args: argparse.Namespace) -> list[str]:
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = (heddle.ort.get_ep_name(), {"threads": threads})
    session = onnxruntime.InferenceSession(case.model, options, [provider], enable_fallback=0)
    model = heddle.compile(case.model, threads=threads)
    inputs = case.inputs()
    tolerance.check(session.run(None, inputs), list(case.outputs().values()))
    calls = (lambda: model(**inputs), lambda: session.run(None, inputs))
    turns = [functools.partial(stopwatch.median_ms, call, args.seconds) for call in calls]
    own, provided = timing.take_turns(dict(enumerate(turns)), args.rounds, _PAUSE_SECONDS).values()
    times = [f"{statistics.median(times):.2f}" for times in (own, provided)]
    return [*times, f"{timing.median_ratio(provided, own):.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run provider", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=models.NAMES, default=models.NAMES, metavar="MODEL")
    add("--threads", type=int, default=2, help="default: %(default)s")
    add("--rounds", type=int, default=41, help="turns each (default: %(default)s)")
    add("--seconds", type=float, default=0.1, help="timed work per turn (default: %(default)s)")
    add("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    onnxruntime.register_execution_provider_library("heddle", heddle.ort.get_library_path())
    rows = [[name, *_measure(models.get(name), args.threads, args)] for name in args.models]
    table = report.table(["Model", "Heddle, ms", "Through the provider, ms", "Ratio"], rows)
    setting = f"{report.cpu_name()}, {report.count(args.threads, 'thread')}"
    text = f"{setting}. ONNX Runtime {onnxruntime.__version__}.\n\n{table}"
    print(text)
    if args.write_docs:
        report.write_docs({"provider": text})


if __name__ == "__main__":
    main()
