"""Timing results, and their Markdown and JSON forms."""

import dataclasses
import importlib.metadata
import json
import platform
import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks import peers
from benchmarks.commands import output_of

ENGINE_TITLES = {"heddle": "Heddle", "onnxruntime": "ONNX Runtime", "openvino": "OpenVINO"}


@dataclasses.dataclass(frozen=True)
class Machine:
    """What the times were measured on."""

    cpu: str
    fma_peak_gflops: float
    peer_versions: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Row:
    """One model at one thread count. An engine that failed or was not chosen has no rounds."""

    model: str
    threads: int
    rounds_ms: dict[str, list[float]]
    compile_seconds: float | None

    @property
    def median_ms(self) -> dict[str, float]:
        return {engine: statistics.median(times) for engine, times in self.rounds_ms.items()}


def measure_machine(fma_peak: Path) -> Machine:
    peak = float(output_of(fma_peak).split()[0])
    versions = {peer: importlib.metadata.version(peer) for peer in peers.LOADERS}
    return Machine(cpu_name(), peak, versions)


def to_markdown(machine: Machine, rows: Sequence[Row]) -> str:
    versions = [f"{ENGINE_TITLES[peer]} {number}" for peer, number in machine.peer_versions.items()]
    header = [
        "Model",
        "Threads",
        *(f"{title}, ms" for title in ENGINE_TITLES.values()),
        *(f"Speed vs {ENGINE_TITLES[peer]}" for peer in peers.LOADERS),
        "Compile, s",
    ]
    return "\n".join(
        [
            f"{machine.cpu}, FMA peak {machine.fma_peak_gflops:.0f} GFLOP/s per core.",
            f"{', '.join(versions)}. Float32, median times.",
            "A speed above 1 means that Heddle is faster.",
            "",
            table(header, [_cells(row) for row in rows]),
        ]
    )


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """A Markdown table, whose columns after the first `text_columns` are numbers."""
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def to_json(machine: Machine, rows: Sequence[Row]) -> str:
    results = [dataclasses.asdict(row) | {"median_ms": row.median_ms} for row in rows]
    return json.dumps(dataclasses.asdict(machine) | {"results": results}, indent=2)


def _cells(row: Row) -> list[str]:
    ms = row.median_ms
    return [
        row.model,
        str(row.threads),
        *(f"{ms[engine]:.1f}" if engine in ms else "-" for engine in ENGINE_TITLES),
        *(
            f"{ms[peer] / ms['heddle']:.2f}" if peer in ms and "heddle" in ms else "-"
            for peer in peers.LOADERS
        ),
        "-" if row.compile_seconds is None else f"{row.compile_seconds:.1f}",
    ]


def cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    fields = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # Virtual machines often leave the generation out of the name.
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name
