"""Spells keyword arguments as the command line's options, which the library parses."""

import os
from collections.abc import Iterable, Mapping

Path = str | os.PathLike[str]


def spell(**options: object) -> list[tuple[bytes, bytes]]:
    return [
        (name.replace("_", "-").encode(), os.fsencode(text))
        for name, value in options.items()
        for text in _texts(value)
    ]


def spell_size(size: int | tuple[int, int]) -> str:
    """A pair is the least and the most of a range."""
    return "..".join(map(str, size)) if isinstance(size, tuple | list) else str(size)


def _texts(value: object) -> list[Path]:
    if value is None:
        return []
    if isinstance(value, bool):
        return ["on" if value else "off"]
    if isinstance(value, str | os.PathLike):
        return [value]
    if isinstance(value, Mapping):
        return [f"{key}={item}" for key, item in value.items()]
    if isinstance(value, Iterable):
        return [text for item in value for text in _texts(item)]
    return [str(value)]
