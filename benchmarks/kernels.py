"""Times attention, shared buffers and dynamic sizes, each against what bounds it, on one thread."""

import argparse
import functools
import statistics
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import heddle
import numpy as np
import onnx

from benchmarks import commands, models, peers, report, stopwatch, timing, tolerance
from benchmarks.tensors import Array, Tensors

_SECONDS = 0.1  # Of a turn.
_HEADS, _WIDTH = 12, 64
_RANDOM = np.random.default_rng(0)


def _normal(*shape: int) -> Array:
    return _RANDOM.standard_normal(shape, np.float32)


def _checked(graph: str, inputs: Tensors) -> list[Callable[..., object]]:
    """Calls that run a graph in Heddle and in ONNX Runtime, once the two are seen to agree."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        onnx.save(
            onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 23]>' + graph), path
        )
        ours, theirs = heddle.compile(path, threads=1, cache=False), peers.load_onnxruntime(path, 1)
    tolerance.check([ours(**inputs)], theirs(inputs))
    return [functools.partial(ours, **inputs), functools.partial(theirs, inputs)]


def _in_turns(calls: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    timers = {name: functools.partial(stopwatch.median_ms, calls[name], _SECONDS) for name in calls}
    return timing.take_turns(timers, rounds)


def _attention(causal: bool, tokens: int) -> Callable[[], object]:
    operand = f"float[1,{_HEADS},n,{_WIDTH}]"
    graph = f"""g ({operand} q, {operand} k, {operand} v) => ({operand} y) {{
        y = Attention <is_causal = {int(causal)}> (q, k, v) }}"""
    return _checked(graph, {name: _normal(1, _HEADS, tokens, _WIDTH) for name in "qkv"})[0]


def _attention_rows(rounds: int) -> Iterator[list[str]]:
    """The peak is the best of its trials, and so attention's time is the best of its runs."""
    fma_peak = commands.REPOSITORY / "bazel-bin/benchmarks/fma_peak"
    for tokens in (128, 512, 2048, 4096):
        plain, causal = (_attention(causal, tokens) for causal in (False, True))
        turns: dict[str, timing.Timer] = {
            "peak": lambda: float(commands.output_of(fma_peak, "10").split()[0]),
            "plain": functools.partial(_best_ms, plain),
            "causal": functools.partial(_best_ms, causal),
        }
        results = timing.take_turns(turns, 3 * rounds)
        ms = min(results["plain"])
        share = 4e-6 * _HEADS * _WIDTH * tokens**2 / ms / max(results["peak"])
        yield [str(tokens), f"{ms:.2f}", f"{share:.0%}", f"{1 - min(results['causal']) / ms:.0%}"]


def _best_ms(call: Callable[[], object]) -> float:
    return min(stopwatch.repeat(call, _SECONDS))


def _concat(count: int, shape: list[int], axis: int) -> tuple[str, Tensors]:
    inputs = {f"x{i}": _normal(*shape) for i in range(count)}
    params = ", ".join(f"float{shape} {name}" for name in inputs)
    result = f"float[{','.join('?' * len(shape))}] y"
    return (
        f"g ({params}) => ({result}) {{ y = Concat <axis = {axis}> ({', '.join(inputs)}) }}",
        inputs,
    )


def _buffer_rows(rounds: int) -> Iterator[list[str]]:
    graphs = {
        "64 of [4096,1] joined on the last axis": _concat(64, [4096, 1], -1),
        "64 of [1024,16] joined on the last axis": _concat(64, [1024, 16], -1),
        "1,000 of [256,4] joined on the last axis": _concat(1000, [256, 4], -1),
        "8 of [1,32,56,56] joined on the channels": _concat(8, [1, 32, 56, 56], 1),
    }
    for name, (graph, inputs) in graphs.items():
        times = _in_turns(
            dict(zip(("ours", "theirs"), _checked(graph, inputs), strict=True)), rounds
        )
        yield [name, *(f"{1e3 * statistics.median(ms):.0f}" for ms in times.values())]


_UPDATES = """g (float[{rows},1024] x, float[1,1024] row, int64 count) => (float[1,1024] y)
    <bool go = {{1}}, int64[2] one = {{1, 1}}, int64[1] first = {{0}}, int64 few = {{16}}> {{
  all = Loop (count, go, x) <body = b (int64 i, bool c, float[{rows},1024] old)
                                      => (bool d, float[{rows},1024] new) {{
    place = Mod (i, few)
    index = Reshape (place, one)
    new = ScatterND <reduction = "add"> (old, index, row)
    d = Identity (c)
  }}>
  y = Gather (all, first)
}}"""


def _update_row(rounds: int) -> list[str]:
    """One more update costs the difference between a long loop and a short one."""
    inputs = {"x": _normal(65536, 1024), "row": _normal(1, 1024), "count": np.array(2)}
    run = _checked(_UPDATES.format(rows=65536), inputs)[0]
    times = _in_turns(
        {"short": run, "long": functools.partial(run, count=np.array(1_000_002))}, rounds
    )
    short, long = map(statistics.median, times.values())
    return ["One row of 256 MiB updated in a loop", f"{(long - short) / 1e3:.2f}", ""]


def _range_rows(rounds: int) -> Iterator[list[str]]:
    path = models.get("minilm-dynamic").model
    compile_for = functools.partial(heddle.compile, path, threads=1, cache=False)
    batch, length = map(str, compile_for().inputs[0].shape or ())
    dynamic = compile_for(dim={batch: 1, length: (1, 512)})
    for tokens in (1, 2, 3, 7, 16, 33, 64, 100, 128, 256, 512):
        fixed = compile_for(dim={batch: 1, length: tokens})
        ones = [np.ones((1, tokens), np.int64)] * len(fixed.inputs)
        tolerance.check(list(dynamic(*ones)), list(fixed(*ones)))
        calls = {
            "dynamic": functools.partial(dynamic, *ones),
            "fixed": functools.partial(fixed, *ones),
        }
        times = _in_turns(calls, rounds)
        yield [
            str(tokens),
            f"{statistics.median(times['fixed']):.2f}",
            f"{timing.median_ratio(*times.values()):.2f}",
        ]


_TABLES: dict[str, Callable[[int], str]] = {
    "attention": lambda rounds: report.table(
        ["Tokens", "Time, ms", "Of the FMA peak", "Saved by a causal mask"],
        list(_attention_rows(rounds)),
    ),
    "buffers": lambda rounds: report.table(
        ["Work", "Heddle, µs", "ONNX Runtime, µs"], [*_buffer_rows(rounds), _update_row(rounds)]
    ),
    "ranges": lambda rounds: report.table(
        ["Tokens", "Fixed, ms", "Dynamic over fixed"], list(_range_rows(rounds))
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run kernels", description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=_TABLES, default=_TABLES, help="default: all")
    parser.add_argument("--rounds", type=int, default=9, help="turns each (default: %(default)s)")
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    print(report.cpu_name())
    for part in args.parts:
        table = _TABLES[part](args.rounds)
        print(f"\n{table}", flush=True)
        if args.write_docs:
            report.write_docs({part: table})


if __name__ == "__main__":
    main()
