"""The benchmark networks of fixed shapes as PyTorch modules, and their export to ONNX."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers

from benchmarks import samples
from benchmarks.tensors import Array, Tensors

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
T5 = "google-t5/t5-small"
WHISPER = "openai/whisper-tiny"

MINILM_WIDTHS: dict[str, Any] = {"hidden_size": 384, "intermediate_size": 1536}

TEXT_INPUTS = ("input_ids", "attention_mask")
HIDDEN_STATE = ("last_hidden_state",)
BERT_INPUTS = (*TEXT_INPUTS, "token_type_ids")
BERT_OUTPUTS = (*HIDDEN_STATE, "pooler_output")


@dataclasses.dataclass(frozen=True)
class Network:
    """A module with the names of its outputs, and inputs to run it on."""

    module: torch.nn.Module
    output_names: Sequence[str]
    data_sets: Sequence[Tensors]
    # The names of each input's axes that may vary.
    dynamic_axes: Mapping[str, Mapping[int, str]] = dataclasses.field(default_factory=dict)

    def export(self, path: Path, *, dynamo: bool, opset: int | None = None) -> None:
        """Writes the network with an exporter's optimisations, and by default its opset."""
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
                opset_version=opset,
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


def run(module: Callable[..., Any], inputs: Tensors, device: str = "cpu") -> list[Array]:
    """Runs a module, from arrays on the host to arrays on the host."""
    with torch.no_grad():
        outputs = module(*(torch.from_numpy(array).to(device) for array in inputs.values()))
    return [t.cpu().numpy() for t in (outputs if isinstance(outputs, tuple) else [outputs])]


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


def random_text(vocabulary: int, batch: int, tokens: int) -> Tensors:
    """Inputs for any of the text models."""
    ids = np.asarray(torch.randint(vocabulary, (batch, tokens)))
    mask = np.ones_like(ids)
    mask[0, -51:] = 0  # So that no exporter or compiler can take the mask to be all ones.
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def _resnet50(batch: int = 1) -> Network:
    module = timm.create_model("resnet50.a1_in1k", pretrained=True)
    return Network(module, ["logits"], [{"image": samples.photographs(batch)}])


def _untrained(name: str, side: int = 224, **options: Any) -> Network:
    """One of torchvision's architectures, with seeded weights."""
    torch.manual_seed(0)
    module = torchvision.models.get_model(name, **options)
    calibrate(module, torch.from_numpy(samples.photographs(4, (side, side))))
    return Network(module, ["logits"], [{"image": samples.photographs(1, (side, side))}])


def _vit() -> Network:
    model = transformers.AutoModelForImageClassification.from_pretrained(
        "google/vit-base-patch16-224"
    )
    module = Positional(model, ["pixel_values"], ["logits"])
    return Network(module, ["logits"], [{"pixel_values": samples.photograph()}])


def _text_model(model: torch.nn.Module, inputs: Sequence[str], outputs: Sequence[str]) -> Network:
    repository = model.config.name_or_path
    passages = [samples.passage(repository), samples.passage(repository, real_tokens=77)]
    data_sets = [{name: passage[name] for name in inputs} for passage in passages]
    return Network(Positional(model, inputs, outputs), outputs, data_sets)


def _pretrained(repository: str) -> torch.nn.Module:
    return transformers.AutoModel.from_pretrained(repository, use_cache=False)


def _whisper_encoder() -> Network:
    features = samples.spectrograms(WHISPER)[:1]
    module = Positional(_pretrained(WHISPER).get_encoder(), ["input_features"], HIDDEN_STATE)
    return Network(module, HIDDEN_STATE, [{"input_features": features}])


BUILDERS: dict[str, Callable[[], Network]] = {
    "resnet50": _resnet50,
    "mobilenetv2": lambda: _untrained("mobilenet_v2"),
    "minilm": lambda: _text_model(_pretrained(MINILM), BERT_INPUTS, BERT_OUTPUTS),
    "bert": lambda: _text_model(
        _pretrained("google-bert/bert-base-uncased"), BERT_INPUTS, BERT_OUTPUTS
    ),
    "vit": _vit,
    "gpt2": lambda: _text_model(_pretrained("openai-community/gpt2"), TEXT_INPUTS, HIDDEN_STATE),
    "efficientnet-b0": lambda: _untrained("efficientnet_b0"),
    "inception-v3": lambda: _untrained("inception_v3", 299, aux_logits=False, init_weights=True),
    "resnext50": lambda: _untrained("resnext50_32x4d"),
    "regnet-y": lambda: _untrained("regnet_y_800mf"),
    "deeplabv3": lambda: _untrained("deeplabv3_mobilenet_v3_large", 520, weights_backbone=None),
    "whisper-tiny": _whisper_encoder,
    "t5-small": lambda: _text_model(_pretrained(T5).get_encoder(), TEXT_INPUTS, HIDDEN_STATE),
    "resnet50-batch16": lambda: _resnet50(batch=16),
}
