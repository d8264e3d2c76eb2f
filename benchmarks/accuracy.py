"""Checks Heddle's outputs against ONNX Runtime's on every export, a photograph and sentences.

Errors are given as a fraction of the tolerance: rtol 1e-3, plus atol 1e-4 times the output's
largest magnitude. The exit status is 1 if anything fails.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timm.data.imagenet_info import ImageNetInfo

from benchmarks import heddle_cli, models, peers, samples, tolerance
from benchmarks.commands import CommandError
from benchmarks.tensors import Array

_HOUSE_CATS = range(281, 286)  # ImageNet's classes from tabby to Egyptian cat.


def _check_export(heddle: Path, name: str, exporter: str) -> str:
    case = models.get(name, exporter)
    with heddle_cli.compiled(heddle, case.model) as program:
        worst = max(
            tolerance.check(program.run(case.inputs(index)), list(case.outputs(index).values()))
            for index in case.data_sets()
        )
    return f"worst error {worst:.3f} of the tolerance, compiled in {program.compile_seconds:.1f} s"


def _name_photograph(heddle: Path) -> str:
    with heddle_cli.compiled(heddle, models.get("resnet50", "dynamo").model) as program:
        logits = program.run({"image": samples.photograph("chelsea")})[0][0]
    probabilities = np.exp(logits - logits.max())
    probabilities /= probabilities.sum()
    best = [int(index) for index in np.argsort(-logits)[:3]]
    labels = ImageNetInfo()
    answer = "; ".join(f"{labels.index_to_description(i)} {probabilities[i]:.1%}" for i in best)
    if best[0] not in _HOUSE_CATS:
        raise tolerance.MismatchError(f"expected a cat, got {answer}")
    return answer


def _embed_sentences(heddle: Path) -> str:
    model = models.get("minilm", "published").model
    reference = peers.load_onnxruntime(model)
    embeddings, lengths, worst = [], [], 0.0
    with heddle_cli.compiled(heddle, model) as program:
        for sentence in samples.SENTENCES:
            inputs = samples.sentences(models.PUBLISHED_MINILM, [sentence])
            outputs = program.run(inputs)
            worst = max(worst, tolerance.check(outputs, reference(inputs)))
            embeddings.append(outputs[0][0].mean(axis=0))
            lengths.append(inputs["input_ids"].size)
    lines = [f"one compilation, worst error {worst:.3f} of the tolerance; cosine similarities:"]
    for row, length, text in zip(_cosines(embeddings), lengths, samples.SENTENCES, strict=True):
        lines.append(f"    {' '.join(f'{x:5.2f}' for x in row)}  {length:2} tokens  {text}")
    return "\n".join(lines)


def _cosines(vectors: list[Array]) -> Array:
    units = np.stack([vector / np.linalg.norm(vector) for vector in vectors])
    return np.asarray(units @ units.T)


def _checks(names: list[str]) -> dict[str, Callable[[Path], str]]:
    exports = [(name, exporter) for name in names for exporter in models.EXPORTERS]
    if "minilm" in names:
        exports.append(("minilm", "published"))
    checks: dict[str, Callable[[Path], str]] = {
        f"{name}-{exporter}": functools.partial(_check_export, name=name, exporter=exporter)
        for name, exporter in exports
    }
    if "resnet50" in names:
        checks["photograph"] = _name_photograph
    if "minilm" in names:
        checks["sentences"] = _embed_sentences
    return checks


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks/run accuracy", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=models.NAMES, default=models.NAMES, help="default: all")
    add("--heddle", type=Path, default=heddle_cli.DEFAULT_BINARY, metavar="PATH", help="its binary")
    args = parser.parse_args()
    checks = _checks(args.models)
    failures = 0
    for title, check in checks.items():
        try:
            print(f"PASS {title}: {check(args.heddle)}", flush=True)
        except (CommandError, tolerance.MismatchError) as error:
            print(f"FAIL {title}: {error}", flush=True)
            failures += 1
    print(f"{len(checks) - failures} passed, {failures} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
