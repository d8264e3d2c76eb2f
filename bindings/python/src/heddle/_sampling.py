"""Choosing a token by its logits."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from heddle._error import Error


@dataclasses.dataclass(frozen=True, kw_only=True)
class Sampling:
    """The options mean what they do in Transformers. A temperature of 0 takes the likeliest."""

    temperature: float = 0
    top_k: int = 0
    top_p: float = 1
    min_p: float = 0
    repetition_penalty: float = 1

    def __post_init__(self) -> None:
        for name, holds, rule in (
            ("temperature", self.temperature >= 0, "0 or more"),
            ("top_k", self.top_k >= 0, "0 or more"),
            ("top_p", 0 < self.top_p <= 1, "above 0 and at most 1"),
            ("min_p", 0 <= self.min_p <= 1, "from 0 to 1"),
            ("repetition_penalty", self.repetition_penalty > 0, "above 0"),
        ):
            if not holds:
                raise Error(f"{name} is {getattr(self, name)}, but must be {rule}")

    def choose(
        self, logits: NDArray[Any], seen: Sequence[int], random: "np.random.Generator"
    ) -> int:
        if self.repetition_penalty != 1:
            logits, own = logits.copy(), logits[seen]
            logits[seen] = own * self.repetition_penalty ** -np.sign(own)
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise Error(f"the model gave a logit of {logits[best]}")
        if self.temperature == 0:
            return best

        tokens = np.arange(len(logits))
        if 0 < self.top_k < len(logits):
            tokens = np.argpartition(logits, -self.top_k)[-self.top_k :]
        odds = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self.temperature)
        if self.top_p < 1:
            order = np.argsort(-odds)
            ahead = np.cumsum(odds[order]) - odds[order]
            odds[order[ahead >= self.top_p * odds.sum()]] = 0
        odds[odds < self.min_p] = 0
        return int(random.choice(tokens, p=odds / odds.sum()))
