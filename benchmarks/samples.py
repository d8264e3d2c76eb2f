"""Real inputs for the models: photographs, English text and speech."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.signal
import skimage.data
import transformers
from huggingface_hub import hf_hub_download
from PIL import Image
from timm.data.transforms_factory import create_transform
from tokenizers import Tokenizer

from benchmarks import peers
from benchmarks.tensors import Array, Tensors

TOKENS = 128
SPEECH_RATE = 16_000  # Samples a second.

SENTENCES = (
    "A cat sleeps.",
    "The kitten is taking a nap on the warm windowsill.",
    "Interest rates rose again this quarter, and borrowing will stay dear until inflation falls.",
    "Loans cost more now that the central bank has raised its rate.",
)

_PASSAGE = (
    "A loom holds the warp threads under tension so that the weft can be passed between them. "
    "Each warp thread runs through the eye of a heddle, and the heddles hang in frames which the "
    "weaver lifts by pressing treadles. Lifting some threads and leaving the others opens a gap "
    "called the shed, through which the shuttle flies. The order in which the frames rise decides "
    "whether the cloth is a plain weave, a twill or a satin. Early in the nineteenth century, "
    "punched cards began to control every thread on its own, so that a single worker could weave "
    "pictures as easily as stripes. The same cards later carried numbers and instructions into "
    "the first calculating machines, and for many years programs were stored in much the same way "
    "as patterns for silk had been."
)


# "A loom holds the threads", then "under tension so that the weft can be passed between them".
PHRASES = (
    "ɐ lˈuːm hˈoʊldz ðə θɹˈɛdz.",
    "ɐ lˈuːm hˈoʊldz ðə θɹˈɛdz ˌʌndɚ tˈɛnʃən sˌoʊ ðæt ðə wˈɛft kæn biː pˈæst bᵻtwˈiːn ðˌɛm.",
)

_VOICE = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")


def photograph(name: str = "chelsea", size: tuple[int, int] = (224, 224)) -> Array:
    """One of scikit-image's bundled photographs, prepared as timm does for its ResNet-50."""
    transform = create_transform((3, *size), interpolation="bicubic", crop_pct=0.95)
    image = Image.fromarray(getattr(skimage.data, name)())
    return np.asarray(transform(image)[None])


def photographs(count: int, size: tuple[int, int] = (224, 224)) -> Array:
    """A batch that starts with the cat, and repeats after four."""
    names = itertools.cycle(("chelsea", "astronaut", "coffee", "rocket"))
    return np.concatenate([photograph(name, size) for name in itertools.islice(names, count)])


def sentences(repository: str, texts: Sequence[str]) -> Tensors:
    """Tokenizes a batch with a model's own tokenizer, padding it to its longest text."""
    rows = [_token_ids(repository, text) for text in texts]
    return _batch(rows, max(len(row) for row in rows))


def passage(repository: str, real_tokens: int = TOKENS) -> Tensors:
    """One row of TOKENS tokens, in which those after the first `real_tokens` are padding."""
    return _batch([_token_ids(repository, _PASSAGE)[:real_tokens]], TOKENS)


def token_rows(repository: str, rows: int, length: int) -> Tensors:
    """Pieces of one text, of `length` tokens. Row k has k % 4 tokens of padding."""
    ids = list(itertools.islice(itertools.cycle(_token_ids(repository, _PASSAGE)), length))
    return _batch([ids[row % 4 :] for row in range(rows)], length)


def voice() -> Path:
    """The Piper voice's model, as it is published."""
    return Path(hf_hub_download(*_VOICE))


def phonemes(phrase: str) -> Tensors:
    """The inputs with which the voice says a phrase, without noise and at its usual pace."""
    table = _voice_settings()["phoneme_id_map"]
    ids = [number for symbol in f"^{phrase}" for number in table[symbol] + table["_"]] + table["$"]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def speech(phrase: str) -> Array:
    """The voice's recording of a phrase, at SPEECH_RATE."""
    audio = peers.load_onnxruntime(voice())(phonemes(phrase))[0].ravel()
    rate = _voice_settings()["audio"]["sample_rate"]
    return np.asarray(scipy.signal.resample_poly(audio, SPEECH_RATE, rate), np.float32)


def spectrograms(repository: str) -> Array:
    """The recordings of PHRASES, as a speech model's own feature extractor prepares them."""
    extract = transformers.AutoFeatureExtractor.from_pretrained(repository)
    recordings = [speech(phrase) for phrase in PHRASES]
    features = extract(recordings, sampling_rate=SPEECH_RATE, return_tensors="np")
    return np.asarray(features.input_features)


def _voice_settings() -> dict[str, Any]:
    repository, model = _VOICE
    return dict(json.loads(Path(hf_hub_download(repository, f"{model}.json")).read_bytes()))


def _token_ids(repository: str, text: str) -> list[int]:
    tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return list(tokenizer.encode(text).ids)


def _batch(rows: Sequence[Sequence[int]], length: int) -> Tensors:
    ids = np.zeros((len(rows), length), np.int64)
    mask = np.zeros_like(ids)
    for index, row in enumerate(rows):
        ids[index, : len(row)] = row
        mask[index, : len(row)] = 1
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
