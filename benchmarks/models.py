"""Exports or fetches the benchmark models into the cache, and prints their folders."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import peers
from benchmarks.cases import Case, Tensors, cache_root

NAMES = ("resnet50", "mobilenetv2", "minilm", "bert", "vit", "gpt2")
DYNAMIC_NAMES = (
    "whisper-encoder",
    "whisper-decoder",
    "t5-encoder",
    "t5-decoder",
    "distilgpt2",
    "detr",
    "dinov2",
    "wav2vec2",
    "piper",
    "lstm",
)
EXPORTERS = ("torchscript", "dynamo")
PUBLISHED_MINILM = "Xenova/all-MiniLM-L6-v2"


def get(name: str, exporter: str) -> Case:
    """Returns a cached model, making it on first use.

    MiniLM also has the exporter "published". Piper has no other, whichever is asked for.
    """
    if name == "piper":
        exporter = "published"
    case = Case(cache_root() / f"{name}-{exporter}")
    if case.folder.exists():
        return case
    print(f"Preparing {case.name}", file=sys.stderr)
    cache_root().mkdir(parents=True, exist_ok=True)
    # The folder gets its name only when it is complete, so an interrupted export is redone.
    with tempfile.TemporaryDirectory(dir=cache_root(), prefix=".partial-") as scratch:
        draft = Case(Path(scratch) / case.name)
        draft.folder.mkdir()
        if exporter == "published":
            data_sets = {"minilm": _fetch_minilm, "piper": _fetch_piper}[name](draft.model)
        else:
            data_sets = _export(name, exporter, draft.model)
        reference = peers.load_onnxruntime(draft.model)
        for index, inputs in enumerate(data_sets):
            draft.write(index, inputs, reference(inputs))
        draft.folder.rename(case.folder)
    return case


def _export(name: str, exporter: str, path: Path) -> Sequence[Tensors]:
    # PyTorch takes seconds to import; a cache hit skips it.
    from benchmarks import dynamic_networks, networks

    network = (networks.BUILDERS | dynamic_networks.BUILDERS)[name]()
    network.export(path, dynamo=exporter == "dynamo")
    return network.data_sets


def _fetch_minilm(path: Path) -> Sequence[Tensors]:
    from huggingface_hub import hf_hub_download

    from benchmarks import samples

    shutil.copyfile(hf_hub_download(PUBLISHED_MINILM, "onnx/model.onnx"), path)
    batches = (samples.SENTENCES[:1], samples.SENTENCES[1:3], samples.SENTENCES, [""] * 3)
    return [
        samples.passage(PUBLISHED_MINILM),
        *(samples.sentences(PUBLISHED_MINILM, batch) for batch in batches),
    ]


def _fetch_piper(path: Path) -> Sequence[Tensors]:
    from benchmarks import samples

    shutil.copyfile(samples.voice(), path)
    return [samples.phonemes(phrase) for phrase in samples.PHRASES]


def main() -> None:
    argparse.ArgumentParser(prog="benchmarks/run models", description=__doc__).parse_args()
    print(get("minilm", "published").folder, flush=True)
    for name in NAMES:
        for exporter in EXPORTERS:
            print(get(name, exporter).folder, flush=True)


if __name__ == "__main__":
    main()
