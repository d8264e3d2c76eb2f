"""Speech, text and vision networks with dynamic axes, each with inputs of several sizes."""

from collections.abc import Callable

import numpy as np
import torch
import transformers

from benchmarks import networks, samples
from benchmarks.networks import BERT_INPUTS, BERT_OUTPUTS, MINILM, T5, WHISPER, Network, Positional
from benchmarks.tensors import Tensors

_GPT2 = "distilbert/distilgpt2"
_WAV2VEC2 = "facebook/wav2vec2-base-960h"

_TOKEN_AXES = {0: "batch", 1: "tokens"}
_SOURCE_AXES = {0: "batch", 1: "source"}
_IMAGE_AXES = {0: "batch", 2: "height", 3: "width"}


class _Decoder(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """The decoder and output head of an encoder-decoder model."""

    def __init__(self, model: torch.nn.Module):
        super().__init__()
        self.model = model

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        ids, encoded, *mask = tensors
        return self.model(
            decoder_input_ids=ids,
            decoder_attention_mask=torch.ones_like(ids),  # `torchscript` fails without one.
            encoder_outputs=(encoded,),
            attention_mask=mask[0] if mask else None,
            use_cache=False,
        ).logits


class _Cached(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """A language model that takes and returns each layer's keys and values."""

    def __init__(self, model: torch.nn.Module):
        super().__init__()
        self.model = model

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ids, mask, positions, *past = tensors
        cache = transformers.DynamicCache()
        for index, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
            cache.update(keys, values, index)
        result = self.model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


class _Tagger(torch.nn.Module):  # type: ignore[misc,unused-ignore]
    """Labels each token with a two-layer bidirectional LSTM."""

    def __init__(self, vocabulary: int):
        super().__init__()
        self.embedding = torch.nn.Embedding(vocabulary, 128)
        self.lstm = torch.nn.LSTM(128, 256, num_layers=2, bidirectional=True, batch_first=True)
        self.head = torch.nn.Linear(512, 17)

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(self.embedding(*tensors))[0])


def _minilm() -> Network:
    sizes = [(batch, tokens) for batch in (1, 8) for tokens in (7, 32, 128, 512)]
    data_sets = [samples.token_rows(MINILM, batch, tokens) for batch, tokens in sizes]
    module = Positional(transformers.AutoModel.from_pretrained(MINILM), BERT_INPUTS, BERT_OUTPUTS)
    return Network(module, BERT_OUTPUTS, data_sets, dict.fromkeys(BERT_INPUTS, _TOKEN_AXES))


def _whisper_encoder() -> Network:
    features = samples.spectrograms(WHISPER)
    # The encoder takes exactly 30 seconds, so only the batch can vary.
    data_sets = [{"input_features": features[:batch]} for batch in (1, 2)]
    encoder = transformers.AutoModel.from_pretrained(WHISPER).get_encoder()
    module = Positional(encoder, ["input_features"], ["last_hidden_state"])
    return Network(module, ["last_hidden_state"], data_sets, {"input_features": {0: "batch"}})


def _whisper_decoder() -> Network:
    encoder = _whisper_encoder()
    data_sets = [
        {
            "input_ids": samples.token_rows(WHISPER, batch, tokens)["input_ids"],
            "encoder_hidden_states": networks.run(encoder.module.eval(), inputs)[0],
        }
        for inputs, (batch, tokens) in zip(encoder.data_sets, [(1, 4), (2, 24)], strict=True)
    ]
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(WHISPER)
    axes = {"input_ids": _TOKEN_AXES, "encoder_hidden_states": _SOURCE_AXES}
    return Network(_Decoder(model), ["logits"], data_sets, axes)


def _t5_encoder() -> Network:
    names = ["input_ids", "attention_mask"]
    batches = [samples.token_rows(T5, 1, 17), samples.token_rows(T5, 2, 100)]
    data_sets = [{name: batch[name] for name in names} for batch in batches]
    encoder = transformers.AutoModel.from_pretrained(T5).get_encoder()
    module = Positional(encoder, names, ["last_hidden_state"])
    return Network(module, ["last_hidden_state"], data_sets, dict.fromkeys(names, _TOKEN_AXES))


def _t5_decoder() -> Network:
    encoder = _t5_encoder()
    data_sets = [
        {
            "input_ids": samples.token_rows(T5, batch, tokens)["input_ids"],
            "encoder_hidden_states": networks.run(encoder.module.eval(), inputs)[0],
            "encoder_attention_mask": inputs["attention_mask"],
        }
        for inputs, (batch, tokens) in zip(encoder.data_sets, [(1, 1), (2, 30)], strict=True)
    ]
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(T5)
    axes = dict.fromkeys(data_sets[0], _SOURCE_AXES) | {"input_ids": _TOKEN_AXES}
    return Network(_Decoder(model), ["logits"], data_sets, axes)


def cached_decoder(name: str) -> Network:
    """A language model with the inputs and outputs that Optimum gives it."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    module, config = _Cached(model).eval(), model.config
    layers = range(config.num_hidden_layers)
    entries = [f"{layer}.{kind}" for layer in layers for kind in ("key", "value")]
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    features = config.hidden_size // config.num_attention_heads
    past_names = [f"past_key_values.{entry}" for entry in entries]

    def step(batch: int, past: int, tokens: int) -> Tensors:
        """Inputs for `tokens` more tokens, with the cache that the first `past` ones leave."""
        total = past + tokens
        text = samples.token_rows(name, batch, total)
        empty = np.zeros((batch, heads, 0, features), np.float32)
        cache = networks.run(module, step(batch, 0, past))[1:] if past else [empty] * len(entries)
        return {
            "input_ids": text["input_ids"][:, past:].copy(),
            "attention_mask": text["attention_mask"],
            "position_ids": np.tile(np.arange(past, total), (batch, 1)),
            **dict(zip(past_names, cache, strict=True)),
        }

    axes = {
        "input_ids": _TOKEN_AXES,
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": _TOKEN_AXES,
        **{entry: {0: "batch", 2: "past"} for entry in past_names},
    }
    outputs = ["logits", *(f"present.{entry}" for entry in entries)]
    return Network(module, outputs, [step(1, 0, 64), step(1, 127, 1), step(2, 20, 3)], axes)


def _vision(model: torch.nn.Module, outputs: list[str], *sizes: tuple[int, int]) -> Network:
    """One photograph at the first size, two at the second, and so on."""
    names = ("chelsea", "coffee")
    data_sets = [
        {"pixel_values": np.concatenate([samples.photograph(name, size) for name in names[:count]])}
        for count, size in enumerate(sizes, start=1)
    ]
    module = Positional(model, ["pixel_values"], outputs)
    return Network(module, outputs, data_sets, {"pixel_values": _IMAGE_AXES})


def _detr() -> Network:
    model = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    return _vision(model, ["logits", "pred_boxes"], (480, 640), (250, 333))


def _dinov2() -> Network:
    model = transformers.AutoModel.from_pretrained("facebook/dinov2-small")
    return _vision(model, ["last_hidden_state"], (224, 224), (154, 210))


def _wav2vec2() -> Network:
    extract = transformers.AutoFeatureExtractor.from_pretrained(_WAV2VEC2)
    recordings = [samples.speech(phrase) for phrase in samples.PHRASES]
    batches = [
        extract(batch, sampling_rate=samples.SPEECH_RATE, return_tensors="np").input_values
        for batch in (recordings[1:], [audio[: samples.SPEECH_RATE] for audio in recordings])
    ]
    model = transformers.AutoModelForCTC.from_pretrained(_WAV2VEC2)
    module = Positional(model, ["input_values"], ["logits"])
    data_sets = [{"input_values": batch} for batch in batches]
    return Network(module, ["logits"], data_sets, {"input_values": {0: "batch", 1: "samples"}})


def _lstm() -> Network:
    torch.manual_seed(0)
    batches = [samples.token_rows(T5, 1, 128), samples.token_rows(T5, 8, 40)]
    data_sets = [{"input_ids": batch["input_ids"]} for batch in batches]
    module = _Tagger(transformers.AutoConfig.from_pretrained(T5).vocab_size)
    return Network(module, ["logits"], data_sets, {"input_ids": _TOKEN_AXES})


BUILDERS: dict[str, Callable[[], Network]] = {
    "minilm-dynamic": _minilm,
    "whisper-encoder": _whisper_encoder,
    "whisper-decoder": _whisper_decoder,
    "t5-encoder": _t5_encoder,
    "t5-decoder": _t5_decoder,
    "distilgpt2": lambda: cached_decoder(_GPT2),
    "detr": _detr,
    "dinov2": _dinov2,
    "wav2vec2": _wav2vec2,
    "lstm": _lstm,
}
