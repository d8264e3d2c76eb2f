"""The six benchmark networks as PyTorch modules, and their export to ONNX."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import timm
import torch
import torchvision
import transformers

from benchmarks import samples
from benchmarks.cases import Tensors

BERT_INPUTS = ("input_ids", "attention_mask", "token_type_ids")
BERT_OUTPUTS = ("last_hidden_state", "pooler_output")


@dataclasses.dataclass(frozen=True)
class Network:
    """A module with the names of its outputs, and inputs to run it on."""

    module: torch.nn.Module
    output_names: Sequence[str]
    data_sets: Sequence[Tensors]
    # The names of each input's axes that may vary.
    dynamic_axes: Mapping[str, Mapping[int, str]] = dataclasses.field(default_factory=dict)

    def export(self, path: Path, *, dynamo: bool) -> None:
        """Writes the network with an exporter's default opset and optimisations."""
        # A text model's last data set is padded, so no exporter can take its mask to be all ones.
        # No dynamic axis of it is 0 or 1, which `dynamo` would take for a constant.
        example = self.data_sets[-1]
        # One entry, since a module with dynamic axes has the one parameter `*tensors`.
        shapes = (tuple(self.dynamic_axes.get(name) for name in example),)
        with torch.no_grad():
            torch.onnx.export(
                self.module.eval(),
                tuple(torch.from_numpy(array) for array in example.values()),
                path,
                input_names=list(example),
                output_names=self.output_names,
                dynamo=dynamo,
                dynamic_shapes=shapes if dynamo and self.dynamic_axes else None,
                dynamic_axes=None if dynamo else self.dynamic_axes,
                verbose=False,
            )


class Positional(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Gives a Transformers model positional inputs and a plain tuple of outputs."""

    def __init__(self, model: torch.nn.Module, inputs: Sequence[str], outputs: Sequence[str]):
        super().__init__()
        self.model = model
        self._inputs = inputs
        self._outputs = outputs

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        result = self.model(**dict(zip(self._inputs, tensors, strict=True)))
        return tuple(result[name] for name in self._outputs)


def calibrate(module: torch.nn.Module, images: torch.Tensor) -> None:
    """Gives an untrained network random batch-norm weights, and the statistics of `images`."""
    # Under the initial statistics the activations vanish, and any engine would match.
    # One training-mode pass at momentum 1 replaces them.
    for layer in module.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            torch.nn.init.uniform_(layer.weight, 0.5, 1.5)
            torch.nn.init.normal_(layer.bias, 0.5, 0.25)
    with torch.no_grad():
        module.train()(images)


def _resnet50() -> Network:
    module = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return Network(module, ["logits"], [{"image": samples.photograph()}])


def _mobilenetv2() -> Network:
    torch.manual_seed(0)
    module = torchvision.models.mobilenet_v2()
    names = ("chelsea", "astronaut", "coffee", "rocket")
    calibrate(module, torch.cat([torch.from_numpy(samples.photograph(name)) for name in names]))
    return Network(module, ["logits"], [{"image": samples.photograph()}])


def _vit() -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    module = Positional(model, ["pixel_values"], ["logits"])
    return Network(module, ["logits"], [{"pixel_values": samples.photograph()}])


def _text_model(repository: str, inputs: Sequence[str], outputs: Sequence[str]) -> Network:
    model = transformers.AutoModel.from_pretrained(repository, use_cache=False)
    passages = [samples.passage(repository), samples.passage(repository, real_tokens=77)]
    data_sets = [{name: passage[name] for name in inputs} for passage in passages]
    return Network(Positional(model, inputs, outputs), outputs, data_sets)


BUILDERS: dict[str, Callable[[], Network]] = {
    "resnet50": _resnet50,
    "mobilenetv2": _mobilenetv2,
    "minilm": functools.partial(
        _text_model, "sentence-transformers/all-MiniLM-L6-v2", BERT_INPUTS, BERT_OUTPUTS
    ),
    "bert": functools.partial(
        _text_model, "google-bert/bert-base-uncased", BERT_INPUTS, BERT_OUTPUTS
    ),
    "vit": _vit,
    "gpt2": functools.partial(
        _text_model, "openai-community/gpt2", ("input_ids", "attention_mask"), ["last_hidden_state"]
    ),
}
