"""Exports or fetches the benchmark models into the cache, and prints their folders."""

import argparse
import shutil
from collections.abc import Sequence
from pathlib import Path

import onnx

from benchmarks import peers
from benchmarks.cases import Case, cached_folder
from benchmarks.tensors import Tensors

NAMES = ("resnet50", "mobilenetv2", "minilm", "bert", "vit", "gpt2")
FURTHER_NAMES = (
    "efficientnet-b0",
    "inception-v3",
    "resnext50",
    "deeplabv3",
    "whisper-tiny",
    "t5-small",
)
# Each is the network before the hyphen, with ten times what follows it.
SCALED_NAMES = (
    "encoder-batch",
    "encoder-layers",
    "encoder-tokens",
    "convnet-batch",
    "convnet-layers",
)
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


def get(name: str, exporter: str = "dynamo") -> Case:
    """Returns a cached model, making it on first use.

    MiniLM also has the exporter "published". Piper has no other, whichever is asked for.
    """
    if name == "piper":
        exporter = "published"

    def make(folder: Path) -> None:
        case = Case(folder)
        if exporter == "published":
            data_sets = {"minilm": _fetch_minilm, "piper": _fetch_piper}[name](case.model)
        else:
            data_sets = _export(name, exporter, case.model)
        reference = peers.load_onnxruntime(case.model)
        names = [out.name for out in onnx.load(case.model, load_external_data=False).graph.output]
        for index, inputs in enumerate(data_sets):
            case.write(index, inputs, dict(zip(names, reference(inputs), strict=True)))

    return Case(cached_folder(f"{name}-{exporter}", make))


def _export(name: str, exporter: str, path: Path) -> Sequence[Tensors]:
    # PyTorch takes seconds to import; a cache hit skips it.
    from benchmarks import dynamic_networks, networks, scaled_networks

    network = (networks.BUILDERS | dynamic_networks.BUILDERS | scaled_networks.BUILDERS)[name]()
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
    for name in (*FURTHER_NAMES, "minilm-dynamic", "resnet50-batch16"):
        print(get(name).folder, flush=True)


if __name__ == "__main__":
    main()
