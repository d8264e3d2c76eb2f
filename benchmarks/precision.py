"""Times int8, 4-bit and 16-bit models beside ONNX Runtime and OpenVINO, and prints Markdown tables.

It also measures how far each engine's outputs are from those of the float32 model.
"""

import argparse
import contextlib
import dataclasses
import statistics
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import heddle_cli, models, precision_models, report, timing, workers
from benchmarks.cases import Case
from benchmarks.commands import CommandError
from benchmarks.engines import ENGINES, PEERS
from benchmarks.parts import Record

_COLUMNS = {
    "heddle": "Heddle",
    "onnxruntime": "ONNX Runtime",
    "unsaturated": "The same, unsaturated",
    "openvino": "OpenVINO",
}
_LEAST, _LEAST_MEAN = 1.0, 1.1


@dataclasses.dataclass(frozen=True)
class Entry:
    title: str
    model: str  # One of precision_models.RECIPES, or of models.NAMES if there is a precision.
    precision: str | None = None
    is_int8: bool = False
    has_target: bool = False

    @property
    def original(self) -> str:
        return self.model if self.precision else precision_models.RECIPES[self.model].original

    def case(self) -> Case:
        return models.get(self.model) if self.precision else precision_models.get(self.model)

    def peers(self) -> dict[str, str]:
        """The engine for each column. ONNX Runtime has no option to lower the precision on x86."""
        openvino = f"openvino-{self.precision}" if self.precision else "openvino"
        peers = {"onnxruntime": "onnxruntime", "openvino": openvino}
        return peers | ({"unsaturated": "onnxruntime-unsaturated"} if self.is_int8 else {})


ENTRIES = {
    "resnet50-qdq": Entry("ResNet-50, int8 QDQ", "resnet50-qdq", is_int8=True, has_target=True),
    "minilm-int8-dynamic": Entry(
        "MiniLM, int8 dynamic", "minilm-int8-dynamic", is_int8=True, has_target=True
    ),
    "bert-bf16": Entry("BERT-base, `--precision bf16`", "bert", "bf16", has_target=True),
    "resnet50-bf16": Entry("ResNet-50, `--precision bf16`", "resnet50", "bf16", has_target=True),
    "resnet50-qoperator": Entry("ResNet-50, int8 QOperator", "resnet50-qoperator", is_int8=True),
    "minilm-qdq": Entry("MiniLM, int8 QDQ", "minilm-qdq", is_int8=True),
    "minilm-int4": Entry("MiniLM, 4-bit weights", "minilm-int4"),
    "minilm-f16": Entry("MiniLM, `--precision f16`", "minilm", "f16"),
    "minilm-float16": Entry("MiniLM, float16 model", "minilm-float16"),
    "resnet50-float16": Entry("ResNet-50, float16 model", "resnet50-float16"),
}


def _deviation(worker: workers.Worker, unseen: Case) -> float:
    """The norm of the first output's error over that of its float32 value, without padding."""
    actual, expected = [], []
    for data_set in unseen.data_sets():
        inputs = unseen.inputs(data_set)
        real = inputs["attention_mask"] != 0 if "attention_mask" in inputs else slice(None)
        actual.append(worker.run(inputs)[0][real])
        expected.append(next(iter(unseen.outputs(data_set).values()))[real])
    reference = np.concatenate(expected)
    return float(np.linalg.norm(np.concatenate(actual) - reference) / np.linalg.norm(reference))


def _measure(entry: Entry, args: argparse.Namespace) -> Iterator[Record]:
    print(f"Timing {entry.title}", file=sys.stderr)
    case, unseen = entry.case(), precision_models.unseen(entry.original)
    options = ["--precision", entry.precision] if entry.precision else []
    with heddle_cli.compiled(args.heddle, case.model, *options) as program:
        for threads in args.threads:
            timers, deviations = {}, {}
            with contextlib.ExitStack() as stack:
                for column, engine in {"heddle": "heddle", **entry.peers()}.items():
                    path = workers.source(engine, case, program.file)
                    try:
                        worker = stack.enter_context(workers.loaded(engine, path, threads))
                    except CommandError as error:
                        if engine == "heddle":
                            raise
                        print(f"{engine} is left out: {error}", file=sys.stderr)
                        continue
                    if threads == args.threads[0]:
                        deviations[column] = _deviation(worker, unseen)
                    worker.run(case.inputs())
                    timers[column] = worker.timer(args.seconds)
                times = timing.take_turns(timers, args.rounds)
            yield {"entry": entry, "threads": threads, "ms": times, "deviations": deviations}


def _speed(record: Record) -> float:
    times = record["ms"]
    peers = [times[column] for column in times if column != "heddle"]
    return min(timing.median_ratio(peer, times["heddle"]) for peer in peers)


def _speed_table(records: Sequence[Record]) -> str:
    rows = [
        [
            record["entry"].title,
            str(record["threads"]),
            *(
                f"{statistics.median(record['ms'][column]):.1f}" if column in record["ms"] else ""
                for column in _COLUMNS
            ),
            f"{_speed(record):.2f}",
        ]
        for record in records
    ]
    header = ["Model", "Threads", *(f"{title}, ms" for title in _COLUMNS.values()), "Speed"]
    return report.table(header, rows)


def _verdicts(records: Sequence[Record]) -> Iterator[str]:
    targeted = sum(entry.has_target for entry in ENTRIES.values())
    for threads in dict.fromkeys(record["threads"] for record in records):
        speeds = [_speed(r) for r in records if r["threads"] == threads and r["entry"].has_target]
        if len(speeds) == targeted:
            mean, least = statistics.geometric_mean(speeds), min(speeds)
            verdict = "meets" if mean >= _LEAST_MEAN and least >= _LEAST else "misses"
            yield (
                f"- On {report.count(threads, 'thread')}, the first {targeted} models have a "
                f"geometric mean of {mean:.2f} and a lowest speed of {least:.2f}, which {verdict} "
                f"the target of {_LEAST_MEAN} and {_LEAST}."
            )


def _deviation_table(records: Sequence[Record]) -> str:
    rows = [
        [record["entry"].title, *(f"{own[c]:.1e}" if c in own else "" for c in _COLUMNS)]
        for record in records
        if (own := record["deviations"])
    ]
    return report.table(["Model", *_COLUMNS.values()], rows)


def _describe_machine() -> str:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    extensions = {
        "int8 dot products": {"avx_vnni", "avx512_vnni", "asimddp"},
        "bfloat16 dot products": {"avx512_bf16", "amx_bf16", "bf16"},
        "float16 arithmetic": {"avx512_fp16", "asimdhp"},
    }
    has = ", ".join(name if flags & any_of else f"no {name}" for name, any_of in extensions.items())
    machine = report.identify_machine()
    versions = ", ".join(f"{ENGINES[peer].title} {ENGINES[peer].version}" for peer in PEERS)
    return f"{machine['cpu']}, {machine['vectors']}. {versions}.\nThis CPU has {has}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run precision", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=ENTRIES, default=list(ENTRIES), help="default: all")
    add("--write-docs", action="store_true", help="puts the tables in docs/performance.md")
    timing.add_arguments(parser)
    parser.set_defaults(seconds=0.25)
    args = parser.parse_args()
    if args.write_docs and args.models != list(ENTRIES):
        parser.error("--write-docs needs all the models")
    try:
        records = [record for name in args.models for record in _measure(ENTRIES[name], args)]
    except CommandError as error:
        sys.exit(f"FAILED: {error}")
    sections = {
        "speed": f"{_describe_machine()}\n\n{_speed_table(records)}",
        "deviation": _deviation_table(records),
    }
    print(*sections.values(), *_verdicts(records), sep="\n\n")
    if args.write_docs:
        report.write_docs(sections)


if __name__ == "__main__":
    main()
