"""Rates the inner loops of contractions on CPUs that are not at hand, by llvm-mca.

A loop's share is the cycles that its products would take alone, over those of the whole loop.
llvm-mca knows nothing of caches, so this finds wasted instructions, and is no timing.
"""

import argparse
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks import heddle_cli, report
from benchmarks.commands import REPOSITORY, output_of

# Each CPU's architecture, and its instruction for each precision.
_CPUS = {
    "neoverse-n1": ("aarch64", {"f32": "fmla", "int8": "sdot"}),
    "neoverse-v1": ("aarch64", {"f32": "fmla", "bf16": "bfmmla", "int8": "smmla"}),
    "neoverse-v2": ("aarch64", {"f32": "fmla", "bf16": "bfmmla", "int8": "smmla"}),
    "icelake-server": ("x86_64", {"f32": "vfmadd", "int8": "vpdpbusd"}),
    "alderlake": ("x86_64", {"f32": "vfmadd", "int8": "vpdpbusd"}),
    "znver4": ("x86_64", {"f32": "vfmadd", "bf16": "vdpbf16ps", "int8": "vpdpbusd"}),
}
# An op, the shapes of its input and its weights, and its attributes.
_LAYERS = {
    "Product": ("MatMul", (128, 768), (768, 768), {}),
    "Convolution": (
        "Conv",
        (1, 128, 56, 56),
        (128, 128, 3, 3),
        {"strides": [2, 2], "pads": [1] * 4},
    ),
}
_INSTRUCTION = re.compile(r"^ *([0-9a-f]+): +\t(.*?)(?: *(?:<|# |//).*)?$", re.MULTILINE)
_BRANCH = re.compile(r"(?:j\w+|b\.\w+|cbn?z|tbn?z|b)\t.*?0x([0-9a-f]+)")


def _save(layer: str, path: Path) -> None:
    op, shape, weights_shape, attributes = _LAYERS[layer]
    weights = np.random.default_rng(0).standard_normal(weights_shape, np.float32)
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"], **attributes)],
        layer,
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weights, "w")],
    )
    onnx.save(helper.make_model(graph), path)


def _innermost_loops(listing: str) -> Iterator[list[str]]:
    """The instructions of each loop that has no other branch in it, but for its last."""
    run: dict[int, str] = {}
    for address, instruction in _INSTRUCTION.findall(listing):
        if branch := _BRANCH.match(instruction):
            if (start := int(branch[1], 16)) in run:
                yield [text for place, text in run.items() if place >= start]
            run = {}
        else:
            run[int(address, 16)] = instruction


def _share(model: Path, cpu: str, precision: str, tools: Path) -> float:
    architecture, instructions = _CPUS[cpu]
    options = ["--target", f"llvm:arch={architecture},cpu={cpu}", "--precision", precision]
    code, source = model.with_suffix(".so"), model.with_suffix(".s")
    with heddle_cli.compiled(heddle_cli.DEFAULT_BINARY, model, *options) as program:
        contents = program.file.read_bytes()
    code.write_bytes(contents[contents.index(b"\x7fELF") :])
    listing = output_of(tools / "llvm-objdump", "-d", "--no-show-raw-insn", code)

    def products(loop: list[str]) -> list[str]:
        return [line for line in loop if instructions[precision] in line]

    def cycles(loop: list[str]) -> int:
        source.write_text("\n".join(loop) + "\n")
        flags = [f"-mtriple={architecture}", f"-mcpu={cpu}", "-iterations=500", "-json"]
        result = json.loads(output_of(tools / "llvm-mca", *flags, source))
        return int(result["CodeRegions"][0]["SummaryView"]["TotalCycles"])

    loop = max(_innermost_loops(listing), key=lambda loop: len(products(loop)))
    return cycles(products(loop)) / cycles(loop)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run loops", description=__doc__)
    parser.add_argument(
        "--cpus", nargs="+", choices=_CPUS, default=list(_CPUS), help="default: all"
    )
    args = parser.parse_args()
    third_party = REPOSITORY / "third_party"
    environment = output_of(third_party / "ensure_environment.sh", third_party / "environment.yml")
    tools = Path(environment.strip()) / "bin"
    with tempfile.TemporaryDirectory() as scratch:
        models = [Path(scratch) / f"{layer}.onnx" for layer in _LAYERS]
        for model in models:
            _save(model.stem, model)
        rows = [
            [cpu, precision, f"`{instruction}`"]
            + [f"{_share(model, cpu, precision, tools):.0%}" for model in models]
            for cpu in args.cpus
            for precision, instruction in _CPUS[cpu][1].items()
        ]
    print(report.table(["CPU", "Precision", "Instruction", *_LAYERS], rows, 3))


if __name__ == "__main__":
    main()
