"""Counts the six models' kernels that spill registers, by each GPU's own compiler.

It needs no GPU. The exit status is 1 if any kernel spills.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import heddle_cli, models, report
from benchmarks.commands import REPOSITORY, output_of

_TARGETS = [
    *(f"cuda:arch={arch},libraries=off" for arch in ("sm_80", "sm_90a")),
    *(f"rocm:arch={arch}" for arch in ("gfx90a", "gfx942", "gfx1100")),
]
# Each kernel's name, and then what ptxas or clang says of it.
_NAME = re.compile(r"(?:Function properties for|Function Name:) (kernel\w+)")
_SPILL = re.compile(r"[1-9]\d* bytes spill stores|[SV]GPRs Spill: [1-9]\d*")


def _spills(model: Path, options: list[str], environment: dict[str, str]) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            str(heddle_cli.DEFAULT_BINARY),
            "compile",
            str(model),
            "-o",
            f"{scratch}/m",
            *options,
        ]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    _, *parts = _NAME.split(done.stderr)
    if done.returncode != 0 or not parts:
        sys.exit(f"{model} has no report with {' '.join(options)}:\n{done.stderr[-2000:]}")
    return {name: _SPILL.findall(text) for name, text in zip(parts[::2], parts[1::2], strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run spills", description=__doc__)
    parser.add_argument("--models", nargs="+", default=models.NAMES, help="default: the six")
    parser.add_argument("--targets", nargs="+", default=_TARGETS, help="default: %(default)s")
    parser.add_argument("--precisions", nargs="+", default=["f32", "bf16"], help="default: both")
    args = parser.parse_args()
    ensure, specification = (
        REPOSITORY / "third_party" / name
        for name in ("ensure_environment.sh", "gpu_environment.yml")
    )
    libraries = output_of(ensure, specification).strip() + "/lib"
    environment = {"HEDDLE_GPU_LIBRARY_PATH": libraries, **os.environ, "GLOG_v": "2"}

    rows = []
    for target in args.targets:
        for precision in args.precisions:
            kernels, spilling, longest = 0, 0, 0.0
            for name in args.models:
                model, start = models.get(name).model, time.perf_counter()
                found = _spills(model, ["--target", target, "--precision", precision], environment)
                longest = max(longest, time.perf_counter() - start)
                kernels += len(found)
                for kernel, spills in filter(lambda item: item[1], found.items()):
                    spilling += 1
                    print(
                        f"{target} {precision} {name} {kernel}: {', '.join(spills)}",
                        file=sys.stderr,
                    )
            rows.append([target, precision, str(kernels), str(spilling), f"{longest:.0f}"])
    print(
        report.table(
            ["Target", "Precision", "Kernels", "That spill", "Longest compile, s"], rows, 2
        )
    )
    sys.exit(any(row[3] != "0" for row in rows))


if __name__ == "__main__":
    main()
