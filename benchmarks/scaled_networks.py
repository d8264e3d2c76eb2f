"""Two small networks with seeded weights, and copies that are ten times larger in one way."""

from collections.abc import Callable
from functools import partial

import torch
import torchvision
import transformers

from benchmarks import networks, samples
from benchmarks.networks import BERT_INPUTS, HIDDEN_STATE, Network


def _encoder(batch: int = 1, layers: int = 2, tokens: int = 256) -> Network:
    """MiniLM's layers, with a vocabulary so small that their growth is not hidden behind it."""
    torch.manual_seed(0)
    config = transformers.BertConfig(
        **networks.MINILM_WIDTHS,
        num_hidden_layers=layers,
        max_position_embeddings=tokens,
        vocab_size=256,
        use_cache=False,
    )
    inputs = networks.random_text(config.vocab_size, batch, tokens)
    module = networks.Positional(transformers.BertModel(config), BERT_INPUTS, HIDDEN_STATE)
    return Network(module, HIDDEN_STATE, [inputs])


def _convnet(batch: int = 1, layers: int = 3) -> Network:
    """A stem, and residual blocks like those of ResNet-50's second stage."""
    torch.manual_seed(0)
    blocks = [torchvision.models.resnet.Bottleneck(512, 128) for _ in range(layers)]
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 512, kernel_size=8, stride=8), *blocks)
    networks.calibrate(module, torch.from_numpy(samples.photographs(4)))
    return Network(module, ["features"], [{"image": samples.photographs(batch)}])


BUILDERS: dict[str, Callable[[], Network]] = {
    "encoder": _encoder,
    "encoder-batch": partial(_encoder, batch=10),
    "encoder-layers": partial(_encoder, layers=20),
    "encoder-tokens": partial(_encoder, tokens=2560),
    "convnet": _convnet,
    "convnet-batch": partial(_convnet, batch=10),
    "convnet-layers": partial(_convnet, layers=30),
}
