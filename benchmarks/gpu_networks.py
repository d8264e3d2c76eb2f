"""The six benchmark architectures with seeded weights and inputs, so that nothing is downloaded."""

from collections.abc import Sequence

import numpy as np
import timm
import torch
import torchvision
import transformers

from benchmarks import networks, samples
from benchmarks.tensors import Array

PRODUCT = "product"  # Of two 4096 by 4096 matrices, the second of them weights.
_MINILM = {**networks.MINILM_WIDTHS, "num_hidden_layers": 6}


def build(name: str, batch: int) -> networks.Network:
    """Returns PRODUCT or one of models.NAMES, with one data set of this batch size."""
    torch.manual_seed(0)
    match name:
        case "resnet50":
            return _convolutional(timm.create_model("resnet50"), batch)
        case "mobilenetv2":
            return _convolutional(torchvision.models.mobilenet_v2(), batch)
        case "vit":
            vit = transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))
            module = networks.Positional(vit, ["pixel_values"], ["logits"])
            return networks.Network(module, ["logits"], [{"pixel_values": _images(batch)}])
        case "bert" | "minilm":
            sizes = _MINILM if name == "minilm" else {}
            bert = transformers.BertModel(transformers.BertConfig(use_cache=False, **sizes))
            return _text(bert, networks.BERT_INPUTS, networks.BERT_OUTPUTS, batch)
        case "product":
            layer = torch.nn.Linear(4096, 4096, bias=False)
            return networks.Network(layer, ["y"], [{"x": np.asarray(torch.randn(4096, 4096))}])
        case "gpt2":
            gpt2 = transformers.GPT2Model(transformers.GPT2Config(use_cache=False))
            return _text(gpt2, networks.TEXT_INPUTS, networks.HIDDEN_STATE, batch)
    raise ValueError(f"there is no network {name}")


def _images(batch: int) -> Array:
    return np.asarray(torch.randn(batch, 3, 224, 224))


def _convolutional(module: torch.nn.Module, batch: int) -> networks.Network:
    networks.calibrate(module, torch.from_numpy(_images(4)))
    return networks.Network(module, ["logits"], [{"image": _images(batch)}])


def _text(
    model: transformers.PreTrainedModel, inputs: Sequence[str], outputs: Sequence[str], batch: int
) -> networks.Network:
    tensors = networks.random_text(model.config.vocab_size, batch, samples.TOKENS)
    module = networks.Positional(model, inputs, outputs)
    return networks.Network(module, outputs, [{name: tensors[name] for name in inputs}])
