"""Stepping a decoder, whichever way its exporter hands on the key-value cache."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heddle._error import Error
from heddle._model import Model

Arrays = Mapping[str, NDArray[Any]]


def run(model: Model, known: Arrays, call: Any = None) -> dict[str, NDArray[Any]]:
    """Gives a model those of the `known` inputs that it takes, and names its outputs."""
    for port in model.inputs:
        if port.name not in known:
            raise Error(f'the model needs "{port.name}". Give it in `inputs`.')
    outputs = (call or model)(*(np.asarray(known[p.name], p.dtype) for p in model.inputs))
    names = [port.name for port in model.outputs]
    return dict(zip(names, outputs if len(names) > 1 else [outputs], strict=True))


def _step_inputs(tokens: Sequence[int], cached: int) -> Arrays:
    positions = np.arange(cached, len(tokens))
    return {
        "input_ids": np.array([tokens[cached:]]),
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": positions[None],
        "cache_position": positions,
        "use_cache_branch": np.array([cached > 0]),
    }


class StatefulDecoder:
    """Its cache is a context's state, and serves any later text that starts alike."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._context = model.context()
        self._cached: list[int] = []

    def logits(self, tokens: list[int], given: Arrays) -> NDArray[Any]:
        """Those of the token that follows `tokens`."""
        if tokens[:-1] != self._cached:
            self._keep(len(os.path.commonprefix([self._cached, tokens[:-1]])))
        known = {**_step_inputs(tokens, len(self._cached)), **given}
        # An interruption may come after the state has grown.
        self._cached, cached = [], self._cached
        if not cached:
            self._context.reset()
        logits: NDArray[Any] = run(self._model, known, self._context)["logits"][0, -1]
        self._cached = tokens.copy()
        return logits

    def forget(self) -> None:
        self._cached = []

    def _keep(self, count: int) -> None:
        cached, self._cached = self._cached, []
        try:
            self._context.rewind(len(cached) - count)
        except Error:  # Such a state starts again.
            return
        self._cached = cached[:count]


class PlainDecoder:
    """Its cache passes through its ports, if it has one. It may have a model for later steps."""

    def __init__(self, first: Model, later: Model) -> None:
        self._first = first
        self._later = later
        self.forget()

    def forget(self) -> None:
        self._cached: list[int] = []
        self._cache = {
            port.name: np.zeros([1, *(d if isinstance(d, int) else 0 for d in port.shape[1:])])
            for port in self._first.inputs
            if port.name.startswith("past") and port.shape
        }

    def logits(self, tokens: list[int], given: Arrays) -> NDArray[Any]:
        if tokens[:-1] != self._cached:
            self.forget()
        cached = len(self._cached)
        known = {**_step_inputs(tokens, cached), **self._cache, **given}
        outputs = run(self._later if cached else self._first, known)
        taken = {port.name for port in self._later.inputs}
        fresh = {
            past: value
            for name, value in outputs.items()
            if (past := name.replace("present", "past_key_values")) in taken
            and past != name
            and not (cached and ".encoder." in name)  # Only the first step computes those.
        }
        self._cache, self._cached = self._cache | fresh, tokens.copy() if fresh else []
        logits: NDArray[Any] = outputs["logits"][0, -1]
        return logits
