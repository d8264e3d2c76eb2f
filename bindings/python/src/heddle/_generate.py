"""Generating text from a model folder."""

import dataclasses
import pathlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heddle import _decoders
from heddle._compile import compile
from heddle._error import Error
from heddle._model_folder import Messages, ModelFolder
from heddle._options import Path
from heddle._sampling import Sampling

_SAMPLING = [field.name for field in dataclasses.fields(Sampling)]


class Generator:
    """A language model, ready for one text at a time. A text that starts like the last reuses it.

    Args:
        folder: As ONNX Runtime GenAI's builder or Optimum writes it.
        file: The decoder within it, if that is not the usual one, such as "onnx/model_q4.onnx".
        options: Those of `compile`.
    """

    def __init__(self, folder: Path, file: Path | None = None, **options: Any) -> None:
        self._folder = ModelFolder(pathlib.Path(folder))
        self._tokenizer = self._folder.load_tokenizer()
        path = self._folder.path / file if file else self._folder.find_decoder()
        form = path.name.removeprefix("decoder_model").removeprefix("_merged")
        encoder = path.with_name(f"encoder_model{form}")
        self._encoder = compile(encoder, **options) if encoder.is_file() else None
        self._decoder = _compile_decoder(path, form, options | {"last": {"logits": 1}})
        self._given: _decoders.Arrays = {}

    def __call__(
        self,
        prompt: str | Messages,
        *,
        max_new_tokens: int = 256,
        stop: str | Sequence[str] = (),
        seed: int | None = None,
        inputs: Mapping[str, ArrayLike] | None = None,
        **sampling: Any,
    ) -> Iterator[str]:
        """Yields the text that follows, piece by piece. `generate` describes the arguments."""
        settings = self._folder.settings
        defaults = {name: settings[name] for name in _SAMPLING if name in settings}
        defaults["temperature"] = defaults.get("temperature", 1) if settings.get("do_sample") else 0
        if unknown := sampling.keys() - _SAMPLING:
            raise TypeError(
                f"there is no option {min(unknown)}. Sampling has {', '.join(_SAMPLING)}."
            )
        sampler = Sampling(**defaults | sampling)

        text = prompt if isinstance(prompt, str) else self._folder.render(prompt)
        arrays = {name: np.asarray(value) for name, value in (inputs or {}).items()}
        tokens, given = self._start(text, isinstance(prompt, str), arrays)
        if not tokens:
            raise Error("the prompt is empty")
        for limit in ("context_length", "max_position_embeddings", "max_target_positions"):
            if (room := settings.get(limit, sys.maxsize) - len(tokens)) < 1:
                raise Error(
                    f"the prompt has {len(tokens)} tokens, but {limit} is {settings[limit]}"
                )
            max_new_tokens = min(max_new_tokens, room)
        chosen = self._continue(tokens, given, sampler, seed, max_new_tokens)
        return _until([stop] if isinstance(stop, str) else stop, self._spell(tokens.copy(), chosen))

    def _start(
        self, text: str, adds_special: bool, given: _decoders.Arrays
    ) -> tuple[list[int], _decoders.Arrays]:
        """Returns the decoder's first tokens, and its other inputs."""
        if self._encoder is None:
            return self._tokenizer.encode(text, add_special_tokens=adds_special).ids, given
        start = [self._folder.settings["decoder_start_token_id"]]
        if any(port.name == "input_ids" for port in self._encoder.inputs):
            ids = np.array([self._tokenizer.encode(text).ids])
            given = {"encoder_attention_mask": np.ones_like(ids), **given}
            known = {"input_ids": ids, "attention_mask": np.ones_like(ids), **given}
        else:
            start, known = (
                self._tokenizer.encode(text, add_special_tokens=False).ids or start,
                {**given},
            )
        hidden = next(iter(_decoders.run(self._encoder, known).values()))
        return start, {"encoder_hidden_states": hidden, **given}

    def _continue(
        self,
        tokens: list[int],
        given: _decoders.Arrays,
        sampler: Sampling,
        seed: int | None,
        most: int,
    ) -> Iterator[int]:
        settings, random = self._folder.settings, np.random.default_rng(seed)
        ends = np.ravel(settings.get("eos_token_id", ()))
        for step in range(most):
            if given is not self._given and (given or self._given):
                self._decoder.forget()
            self._given = given
            logits = self._decoder.logits(tokens, given).astype(np.float32)
            for name in ("suppress_tokens", "begin_suppress_tokens")[: 1 if step else 2]:
                logits[settings.get(name, [])] = -np.inf
            tokens.append(sampler.choose(logits, tokens, random))
            if tokens[-1] in ends:
                return
            yield tokens[-1]

    def _spell(self, prompt: list[int], tokens: Iterable[int]) -> Iterator[str]:
        from tokenizers.decoders import DecodeStream

        # A character may take several tokens, and a token's space depends on what it follows.
        stream = DecodeStream(ids=prompt[-8:], skip_special_tokens=True)
        for token in tokens:
            yield stream.step(self._tokenizer, token) or ""


def _compile_decoder(
    path: pathlib.Path, form: str, options: dict[str, Any]
) -> _decoders.StatefulDecoder | _decoders.PlainDecoder:
    if not path.name.startswith("decoder_model"):
        try:
            return _decoders.StatefulDecoder(compile(path, state="auto", **options))
        except Error as error:
            if "--state" not in str(error):
                raise
    first = compile(path, **options)
    later = path.with_name(f"decoder_with_past_model{form}")
    has_two = "merged" not in path.name and later.is_file()
    return _decoders.PlainDecoder(first, compile(later, **options) if has_two else first)


def _until(stops: Sequence[str], pieces: Iterable[str]) -> Iterator[str]:
    """Ends ahead of the first of `stops`, and so holds back whatever may be the start of one."""
    held = ""
    for piece in pieces:
        held += piece
        if found := [held.index(stop) for stop in stops if stop in held]:
            held = held[: min(found)]
            break
        starts = (i for i in range(len(held)) if any(stop.startswith(held[i:]) for stop in stops))
        if ready := next(starts, len(held)):
            yield held[:ready]
            held = held[ready:]
    if held:
        yield held


def generate(folder: Path, prompt: str | Messages, **options: Any) -> Iterator[str]:
    """Yields the text that follows a prompt, piece by piece. It needs `tokenizers` and `jinja2`.

    Args:
        folder: As ONNX Runtime GenAI's builder or Optimum writes it.
        prompt: Text, or a chat's messages, each as {"role": ..., "content": ...}.
        max_new_tokens: The most to add, by default 256.
        stop: Texts that end it, and are left out.
        seed: For sampling.
        inputs: Further inputs by name, such as Whisper's "input_features".
        temperature, top_k, top_p, min_p, repetition_penalty: By default, the folder's.
    """
    return Generator(folder)(prompt, **options)
