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

from benchmarks import heddle_cli, models, peers, precision_models, report, timing, workers
from benchmarks.cases import Case
from benchmarks.commands import CommandError
from benchmarks.engines import PEERS
from benchmarks.parts import Record

_COLUMNS = {
    "heddle": "Heddle",
    "onnxruntime": "ONNX Runtime",
    "unsaturated": "The same, unsaturated",
    "openvino": "OpenVINO",
}
_TITLES = {
    "resnet50": "ResNet-50",
    "mobilenetv2": "MobileNetV2",
    "regnet-y": "RegNetY-800MF",
    "inception-v3": "Inception-v3",
    "minilm": "MiniLM",
    "bert": "BERT-base",
    "vit": "ViT-base",
    "gpt2": "GPT-2",
}


@dataclasses.dataclass(frozen=True)
class Entry:
    form: str
    original: str  # One of models.NAMES.
    recipe: str | None = None  # One of precision_models.RECIPES, which the peers run.
    precision: str | None = None  # If set, Heddle makes that of the original.
    group: str | None = None  # Those of a group have a mean.

    @property
    def title(self) -> str:
        return f"{_TITLES[self.original]}, {self.form}"

    def theirs(self) -> Case:
        return precision_models.get(self.recipe) if self.recipe else models.get(self.original)

    def ours(self) -> Case:
        return models.get(self.original) if self.precision else self.theirs()

    def peers(self, avx2: bool) -> dict[str, str]:
        """The engine for each column. ONNX Runtime has no option to lower the precision on x86."""
        engines = {"openvino": "openvino" if self.recipe else f"openvino-{self.precision}"}
        if avx2:
            return engines
        saturates = "int8" in self.form and not _has("int8 dot products")
        unsaturated = {"unsaturated": "onnxruntime-unsaturated"} if saturates else {}
        return {"onnxruntime": "onnxruntime", **unsaturated, **engines}


def _converted(form: str, recipe: str, group: str | None = None) -> dict[str, Entry]:
    return {recipe: Entry(form, precision_models.RECIPES[recipe].original, recipe, group=group)}


def _lowered(
    model: str, precision: str, recipe: str | None = None, group: str | None = None
) -> dict[str, Entry]:
    form = f"`--precision {precision}`"
    return {f"{model}-{precision}": Entry(form, model, recipe, precision, group)}


ENTRIES = {
    **_converted("int8 QDQ", "resnet50-qdq", "int8"),
    **_converted("int8 QDQ", "mobilenetv2-qdq", "int8"),
    **_converted("int8 QDQ", "regnet-y-qdq", "int8"),
    **_converted("int8 QDQ", "inception-v3-qdq", "int8"),
    **_converted("int8 dynamic", "minilm-int8-dynamic", "int8"),
    **_converted("int8 dynamic", "bert-int8-dynamic", "int8"),
    **{
        name: entry
        for model in models.NAMES
        for name, entry in _lowered(model, "bf16", group="bfloat16").items()
    },
    **_lowered("resnet50", "int8", "resnet50-qdq"),
    **_lowered("minilm", "int8", "minilm-int8-dynamic"),
    **_lowered("bert", "int8", "bert-int8-dynamic"),
    **_converted("int8 QOperator", "resnet50-qoperator"),
    **_converted("int8 QDQ", "minilm-qdq"),
    **_converted("4-bit weights", "minilm-int4"),
    **_lowered("minilm", "f16"),
    **_converted("float16 model", "minilm-float16"),
    **_converted("float16 model", "resnet50-float16"),
}
_EXTENSIONS = {
    "int8 dot products": {"avx_vnni", "avx512_vnni", "asimddp"},
    "bfloat16 dot products": {"avx512_bf16", "bf16"},
    "AMX": {"amx_tile"},
}


def _has(extension: str) -> bool:
    return not _EXTENSIONS[extension].isdisjoint(Path("/proc/cpuinfo").read_text().split())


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
    case, unseen = entry.ours(), precision_models.unseen(entry.original)
    options = ["--precision", entry.precision] if entry.precision else []
    options += ["--target", "llvm:cpu=x86-64-v3"] if args.avx2 else []
    environment = peers.AVX2_ENVIRONMENT if args.avx2 else None
    with heddle_cli.compiled(args.heddle, case.model, *options) as program:
        for threads in args.threads:
            timers, deviations = {}, {}
            with contextlib.ExitStack() as stack:
                for column, engine in {"heddle": "heddle", **entry.peers(args.avx2)}.items():
                    path = workers.source(engine, entry.theirs(), program.file)
                    try:
                        worker = stack.enter_context(
                            workers.loaded(engine, path, threads, environment)
                        )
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
    others = [times[column] for column in times if column != "heddle"]
    return min(timing.median_ratio(peer, times["heddle"]) for peer in others)


def _columns(records: Sequence[Record]) -> dict[str, str]:
    return {c: title for c, title in _COLUMNS.items() if any(c in r["ms"] for r in records)}


def _speed_table(records: Sequence[Record]) -> str:
    rows = [
        [
            record["entry"].title,
            str(record["threads"]),
            *(
                f"{statistics.median(record['ms'][column]):.1f}" if column in record["ms"] else ""
                for column in _columns(records)
            ),
            f"{_speed(record):.2f}",
        ]
        for record in records
    ]
    header = [
        "Model",
        "Threads",
        *(f"{title}, ms" for title in _columns(records).values()),
        "Speed",
    ]
    return report.table(header, rows)


def _means_table(records: Sequence[Record]) -> str:
    groups: dict[tuple[str, int], list[float]] = {}
    for record in records:
        if group := record["entry"].group:
            groups.setdefault((group, record["threads"]), []).append(_speed(record))
    rows = [
        [group, str(threads), f"{statistics.geometric_mean(speeds):.2f}", f"{min(speeds):.2f}"]
        for (group, threads), speeds in groups.items()
    ]
    return report.table(["Six models in", "Threads", "Mean speed", "Lowest"], rows)


def _deviation_table(records: Sequence[Record]) -> str:
    columns = _columns(records)
    rows = [
        [record["entry"].title, *(f"{own[c]:.1e}" if c in own else "" for c in columns)]
        for record in records
        if (own := record["deviations"])
    ]
    return report.table(["Model", *columns.values()], rows)


def _describe_machine() -> str:
    has = ", ".join(name if _has(name) else f"no {name}" for name in _EXTENSIONS)
    machine = report.identify_machine(PEERS)
    versions = ", ".join(f"{title} {version}" for title, version in machine["versions"].items())
    return f"{machine['cpu']}, {machine['vectors']}. {versions}.\nThis CPU has {has}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run precision", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=ENTRIES, default=list(ENTRIES), help="default: all")
    add(
        "--avx2", action="store_true", help="holds Heddle and OpenVINO to AVX2, and times only them"
    )
    add("--write-docs", action="store_true", help="puts the tables in docs/performance.md")
    timing.add_arguments(parser)
    parser.set_defaults(seconds=0.25)
    args = parser.parse_args()
    if args.write_docs and (args.avx2 or args.models != list(ENTRIES)):
        parser.error("--write-docs needs all the models, and excludes --avx2")
    try:
        records = [record for name in args.models for record in _measure(ENTRIES[name], args)]
    except CommandError as error:
        sys.exit(f"FAILED: {error}")
    sections = {
        "speed": f"{_describe_machine()}\n\n{_means_table(records)}\n\n{_speed_table(records)}",
        "deviation": _deviation_table(records),
    }
    print(*sections.values(), sep="\n\n")
    if args.write_docs:
        report.write_docs(sections)


if __name__ == "__main__":
    main()
