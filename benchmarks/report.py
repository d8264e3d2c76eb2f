"""Markdown tables, and the description of the machine."""

import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.commands import REPOSITORY, output_of
from benchmarks.engines import COMPILERS, ENGINES, PEERS
from benchmarks.parts import Record

PAGE = REPOSITORY / "docs/performance.md"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int = 1) -> str:
    """A Markdown table, whose columns after the first `text_columns` are numbers."""
    rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, rule, *rows])


def write_docs(sections: Mapping[str, str]) -> None:
    """Puts each section between the page's <!-- NAME --> and <!-- end -->."""

    def fill(old: re.Match[str]) -> str:
        name = old[1]
        return (
            f"<!-- {name} -->\n\n{sections[name]}\n\n<!-- end -->" if name in sections else old[0]
        )

    PAGE.write_text(re.sub(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->", fill, PAGE.read_text()))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def cpu_name() -> str:
    fields = _cpu_fields()
    name = fields.get("model name", platform.machine())
    if "cpu family" in fields:  # Virtual machines often leave the generation out of the name.
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def identify_machine(engines: Sequence[str] = (*PEERS, *COMPILERS)) -> Record:
    """What must be the same for two sets of results to stand together."""
    flags = _cpu_fields().get("flags", "").split()
    vectors = {"avx512f": "AVX-512", "avx2": "AVX2"}
    return {
        "cpu": cpu_name(),
        "cores": len(os.sched_getaffinity(0)),
        "vectors": next((vectors[flag] for flag in vectors if flag in flags), platform.machine()),
        "versions": {ENGINES[name].title: ENGINES[name].version for name in engines},
    }


def measure_machine(fma_peak: Path) -> Record:
    return identify_machine() | {"gflops": float(output_of(fma_peak).split()[0])}


def describe_machine(machine: Record) -> str:
    versions = ", ".join(f"{title} {version}" for title, version in machine["versions"].items())
    return (
        f"{machine['cpu']}, {count(machine['cores'], 'core')}, {machine['vectors']}, "
        f"FMA peak {machine['gflops']:.0f} GFLOP/s per core.\n{versions}."
    )


def _cpu_fields() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
